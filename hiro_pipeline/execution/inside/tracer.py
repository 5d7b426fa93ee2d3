"""Watching what a test does with production code."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from .equality import equals_anything
from .errors import describe
from .job import Job

_KEPT = 20
_CO_NEWLOCALS = 0x2


class Tracer:
    def __init__(self, job: Job, changed_lines: dict[str, list[int]]) -> None:
        self._job = job
        self._changed = {path: set(lines) for path, lines in changed_lines.items()}
        self._paths: dict[str, str | None] = {}
        self._watching = False
        self.reset()
        sys.addaudithook(self._on_audit)

    def reset(self) -> None:
        self.calls_production = False
        self.touches_change = False
        self.reads_source = False
        self._results: dict[type, Any] = {}
        self._handled: dict[int, BaseException] = {}

    def activity(self) -> dict[str, Any]:
        return {
            "calls_production": self.calls_production,
            "touches_change": self.touches_change,
            "reads_source": self.reads_source,
            "equals_anything": any(map(equals_anything, self._results.values())),
            "handled": [describe(self._job, error, causes=0) for error in self._handled.values()],
        }

    @contextmanager
    def watching(self) -> Iterator[None]:
        previous = sys.gettrace()
        self._watching = True
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(previous)
            threading.settrace(None)  # type: ignore[arg-type, unused-ignore]
            self._watching = False

    def _path(self, frame: FrameType) -> str | None:
        filename = frame.f_code.co_filename
        if filename not in self._paths:
            self._paths[filename] = self._job.path_in_tree(filename)
        return self._paths[filename]

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        path = self._path(frame)
        if path is None:
            return None
        if not self._job.is_production(frame.f_code.co_filename):
            frame.f_trace_lines = False
            return self._in_test
        self.calls_production |= bool(frame.f_code.co_flags & _CO_NEWLOCALS)
        frame.f_trace_lines = path in self._changed and not self.touches_change
        return self._in_production

    def _in_production(self, frame: FrameType, event: str, value: Any) -> Any:
        if event == "line" and frame.f_lineno in self._changed.get(self._path(frame) or "", ()):
            self.touches_change = True
            frame.f_trace_lines = False
        elif event == "return" and len(self._results) < _KEPT and self._returns_to_test(frame):
            self._results[type(value)] = value
        return self._in_production

    def _returns_to_test(self, frame: FrameType) -> bool:
        caller = frame.f_back
        return caller is not None and not self._job.is_production(caller.f_code.co_filename)

    def _in_test(self, frame: FrameType, event: str, value: Any) -> Any:
        if event == "exception" and len(self._handled) < _KEPT:
            self._handled[id(value[1])] = value[1]
        return self._in_test

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._watching or event != "open" or not isinstance(arguments[0], (str, os.PathLike)):
            return
        path = self._job.path_in_tree(os.path.abspath(arguments[0]))  # noqa: PTH100 (audits must stay cheap)
        if path not in self._changed:
            return
        callers = list(_stack(sys._getframe(1)))
        if any(self._job.is_production(name) for name in callers):
            self.touches_change |= not str(path).endswith(".py")
        elif not any("importlib._bootstrap" in name or name.endswith("warnings.py") for name in callers):
            self.reads_source = True


def _stack(frame: FrameType | None) -> Iterator[str]:
    while frame is not None:
        yield frame.f_code.co_filename
        frame = frame.f_back
