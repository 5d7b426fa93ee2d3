"""Results as JSON data. These functions are also copied into the tests that the harness writes."""

from __future__ import annotations

import dataclasses
import inspect
import json
from collections.abc import Iterable, Mapping
from typing import Any


def as_data(result: Any) -> Any:
    """The result as JSON would carry it: tuples and generators become lists, and so on."""

    def convert(value: Any) -> Any:
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, (set, frozenset)):
            return sorted(value, key=lambda item: (0, item) if type(item) in (int, float) else (1, str(item)))
        if isinstance(value, bytes):
            return value.decode(errors="backslashreplace")
        return list(value) if isinstance(value, Iterable) else str(value)

    return json.loads(json.dumps(result, default=convert))


async def awaited(result: Any) -> Any:
    """What a coroutine returns, or all that an asynchronous generator yields."""
    return [item async for item in result] if inspect.isasyncgen(result) else await result
