"""Which production lines run, and what the names around them hold."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Number
from types import FrameType
from typing import Any

_LOOKS_PER_LINE = 4
_KINDS: tuple[tuple[Any, str], ...] = (
    (type(None), "none"),
    (bool, "bool"),
    (Number, "number"),
    ((str, bytes), "text"),
    ((list, tuple, deque), "list"),
    ((set, frozenset), "set"),
    (dict, "dict"),
    (type(sys), "module"),
    (Callable, "function"),
)


class LineCoverage:
    def __init__(self, is_watched: Callable[[str], bool], *, with_names: bool) -> None:
        self._is_watched = is_watched
        self._with_names = with_names
        self._looks: Counter[tuple[int, int]] = Counter()
        self.lines: dict[tuple[str, int], set[tuple[str, str]]] = defaultdict(set)
        """For each file and line, the names in scope and the kinds of their values."""

    @contextmanager
    def watching(self) -> Iterator[None]:
        previous = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(previous)

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        return self._on_line if self._is_watched(frame.f_code.co_filename) else None

    def _on_line(self, frame: FrameType, event: str, _: object) -> Any:
        spot = (id(frame.f_code), frame.f_lineno)
        if event == "line" and self._looks[spot] < _LOOKS_PER_LINE:
            self._looks[spot] += 1
            in_scope = _in_scope(frame) if self._with_names else {}
            names = {(name, _kind(value)) for name, value in in_scope.items()}
            self.lines[frame.f_code.co_filename, frame.f_lineno] |= names
        return self._on_line


def _in_scope(frame: FrameType) -> dict[str, Any]:
    names = {
        name: value
        for name, value in frame.f_globals.items()
        if name.isupper() or name in frame.f_code.co_names
    }
    for name, value in dict(frame.f_locals).items():
        if name.isidentifier():
            names[name] = value
            names.update({f"{name}.{field}": held for field, held in _fields(value).items()})
    return names


def _fields(value: object) -> dict[str, Any]:
    """Read past `__getattr__`, so that looking runs none of the target's code."""
    try:
        return {} if callable(value) else dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        return {}


def _kind(value: object) -> str:
    return next((kind for types, kind in _KINDS if issubclass(type(value), types)), type(value).__name__)
