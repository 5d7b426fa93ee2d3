"""Results as JSON data. These functions are also copied into the replay's test file."""

from __future__ import annotations

import dataclasses
import inspect
import json
from collections.abc import Iterable, Mapping
from typing import Any


def as_data(result: Any) -> Any:
    """The result as JSON would carry it: tuples and generators become lists, and so on."""

    def convert(value: Any, within: tuple[int, ...]) -> Any:
        if value is None or isinstance(value, (str, int, float)):
            return value
        if id(value) in within:
            return "..."
        within = (*within, id(value))
        if isinstance(value, bytes):
            return value.decode(errors="backslashreplace")
        if hasattr(type(value), "tolist"):
            return convert(value.tolist(), within)
        if dataclasses.is_dataclass(type(value)):
            value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, Mapping):
            return {as_key(key): convert(item, within) for key, item in value.items()}
        if isinstance(value, (set, frozenset)):
            value = sorted(value, key=lambda x: (0, x) if type(x) in (int, float) else (1, str(x)))
        return [convert(item, within) for item in value] if isinstance(value, Iterable) else str(value)

    def as_key(key: Any) -> Any:
        return key if key is None or isinstance(key, (str, int, float)) else str(key)

    return json.loads(json.dumps(convert(result, ())))


async def awaited(result: Any) -> Any:
    """What a coroutine returns, or all that an asynchronous generator yields."""
    return [item async for item in result] if inspect.isasyncgen(result) else await result
