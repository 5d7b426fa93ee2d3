"""Functions whose source is copied into the replay's test file, where a case needs them."""

import asyncio
import contextlib
import copy
import inspect
from collections.abc import Callable
from typing import Any
from unittest import mock

import pytest


def ask(judge: Callable[..., Any], *arguments: Any) -> Any:
    """A judge's ruling. It gets only as many of the arguments as it takes."""
    ruling = judge(*arguments[: len(inspect.signature(judge).parameters)])
    return asyncio.run(ruling) if inspect.iscoroutine(ruling) else ruling


def holds(check: Callable[[], None]) -> bool:
    """Whether one sample meets the expectation."""
    try:
        check()
    except (Exception, pytest.fail.Exception):
        return False
    return True


def restoring(items: Any) -> Any:
    """A context that leaves a mapping or a sequence as it found it."""
    if hasattr(items, "keys"):
        return mock.patch.dict(items)
    context = contextlib.ExitStack()
    context.callback(items.__setitem__, slice(None), copy.copy(items))
    return context
