"""Watching what a test does with production code."""

from __future__ import annotations

import dis
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FrameType, ModuleType
from typing import Any

from .equality import equals_anything
from .job import Job, describe

_KEPT, _KEPT_RETURNS, _TRACED_LINES = 20, 100, 20_000
_CO_NEWLOCALS = 0x2
_STARTS = {"subprocess.Popen": 1, "os.posix_spawn": 1, "os.system": 0}
"""The audit events that start a program, and which of their arguments is its command."""
_SHOWS_SOURCE = re.compile(r"importlib\._bootstrap|/(warnings|traceback|doctest)\.py$|/hypothesis/")
# Any installed package but pytest. The standard library only ever reads a file.
_FRAMEWORK = re.compile(r"/(site|dist)-packages/(?!_?pytest|pluggy/|py/)")
_INSPECTS = re.compile(r"\b(hasattr|getsource|find_spec|__doc__|__code__|__file__)\b")
_ASKS_NOTHING_OF_THE_MACHINE = re.compile(
    r"(_?pytest|unittest|importlib|_frozen_importlib\w*|abc|collections|contextlib|copy|dataclasses|decimal"
    r"|enum|fractions|functools|json|re|statistics|string|textwrap|typing|_hiro_probes)\b"
)
# What these answer from C, or through an inherited method, leaves no call to be seen.
_MACHINE = {"os", "posix", "time", "socket", "_socket", "pwd", "grp", "locale", "_locale", "resource"}
_MACHINE_MODULES = {*_MACHINE, "select", "timeit", "signal", "threading", "calendar", "platform"}
"""With those whose names are too common to count where they are only spelt."""
_ASKING = {"environ", "now", "utcnow", "today"}
_REFUSALS = (OSError, ImportError, RuntimeError)


class Tracer:
    def __init__(self, job: Job, changed_lines: dict[str, list[int]]) -> None:
        self._job = job
        self._changed = {path: set(lines) for path, lines in changed_lines.items()}
        self._places: dict[str, tuple[str | None, bool]] = {}
        self._asks: dict[CodeType, bool] = {}
        self._watching, self._is_collecting = False, True
        self._rewriting: set[int] = set()
        """The threads that are not traced just now."""
        self._at_import: tuple[set[str], bool] = set(), False
        self.reset()
        # A plugin or a warning filter may import the target before it can be watched. Such a module is
        # taken to have run its changed lines, as one that builds a table or a pattern would.
        files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
        paths = (job.path_in_tree(file) for file in files if isinstance(file, str))
        self.touches_change = any(self._changed.get(path or "") for path in paths)
        sys.addaudithook(self._on_audit)

    def reset(self) -> None:
        self.calls_production = False
        self.touches_change = False
        self.reads_source = False
        self._steps = 0
        self._in_libraries = 0
        """How many calls from the project into a library are under way."""
        self._unseen: dict[int, tuple[set[int], CodeType]] = {}
        self._results: dict[type, Any] = {}
        self._returned: set[tuple[str, str]] = set()
        self._handled: dict[int, BaseException] = {}
        self._reached, self._looks_outside = set(self._at_import[0]), self._at_import[1]

    def keep_for_every_test(self) -> None:
        self._at_import, self._is_collecting = (self._reached, self._looks_outside), False

    def activity(self) -> dict[str, Any]:
        handled = [error for error in self._handled.values() if not self._ended_in_production(error)]
        return {
            "calls_production": self.calls_production,
            "touches_change": self.touches_change,
            "reads_source": self.reads_source,
            "equals_anything": any(map(equals_anything, self._results.values())),
            "returned": sorted(self._returned),
            "handled": [describe(self._job, error) for error in handled],
            "reached": sorted(self._reached),
            "looks_outside": self._looks_outside,
        }

    def _ended_in_production(self, error: BaseException) -> bool:
        """As when a test's callback raises, and the code under test deals with it."""
        return error.__traceback__ is not None and self._place(error.__traceback__.tb_frame)[1]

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

    def _place(self, frame: FrameType) -> tuple[str | None, bool]:
        """The frame's path in the tree, and whether that is production code."""
        filename = frame.f_code.co_filename
        if filename not in self._places:
            self._places[filename] = self._job.path_in_tree(filename), self._job.is_production(filename)
        return self._places[filename]

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        path, is_production = self._places.get(frame.f_code.co_filename) or self._place(frame)
        if path is None:
            return self._in_a_library(frame)
        self._looks_outside = self._looks_outside or self._asks_the_machine(frame)
        if not is_production:
            frame.f_trace_lines = False
            return self._in_test
        self.calls_production |= bool(frame.f_code.co_flags & _CO_NEWLOCALS)
        if path in self._changed:
            self._reached.update((path, f"{path}:{frame.f_code.co_firstlineno}:{frame.f_code.co_name}"))
        frame.f_trace_lines = bool(path in self._changed and self._still_to_see(frame.f_code, path))
        return self._in_production if frame.f_trace_lines or self._returns_to_test(frame) else None

    def _asks_the_machine(self, frame: FrameType) -> bool:
        if frame.f_code not in self._asks:
            self._asks[frame.f_code] = _names_the_machine(frame)
        return self._asks[frame.f_code]

    def _in_a_library(self, frame: FrameType) -> Any:
        code = frame.f_code
        # No audit event tells of a process that `multiprocessing` spawns, or asks its server for.
        if code.co_name == "_launch" and "multiprocessing" in code.co_filename:
            self.calls_production = self.touches_change = True
        # Traced, it would be most of a short run. It runs none of the target's code, and ends by compiling.
        if code.co_name == "rewrite_asserts" and "_pytest" in code.co_filename:
            self._rewriting.add(threading.get_ident())
            sys.settrace(None)
        is_entered = frame.f_back is not None and self._place(frame.f_back)[0] is not None
        if self._looks_outside or not (is_entered or self._in_libraries) or _asks_nothing(frame):
            return None
        self._looks_outside = self._asks_the_machine(frame)
        if not is_entered:
            return None
        self._in_libraries += 1
        frame.f_trace_lines = False
        return self._in_a_library_call

    def _in_a_library_call(self, _: FrameType, event: str, value: Any) -> Any:
        if event == "return":
            self._in_libraries = max(self._in_libraries - 1, 0)
        # A driver that is written in C asks unseen, but it raises when it is refused.
        elif event == "exception" and (value[0].__module__ != "builtins" or issubclass(value[0], _REFUSALS)):
            self._looks_outside = True
        return self._in_a_library_call

    def _still_to_see(self, code: CodeType, path: str) -> set[int]:
        """Lines are traced only in a function that has changed ones, and only until each has run."""
        if id(code) not in self._unseen:
            lines = self._changed[path] & {line for _, line in dis.findlinestarts(code)}
            # Hashing code is slow. Keeping it stops its id from being used again.
            self._unseen[id(code)] = lines, code
        # A busy test is not slowed for a line that it may never reach: probes look for those later.
        return set() if self.touches_change and self._steps > _TRACED_LINES else self._unseen[id(code)][0]

    def _in_production(self, frame: FrameType, event: str, value: Any) -> Any:
        if event == "line":
            self._steps += 1
            path = self._place(frame)[0] or ""
            if frame.f_lineno in (unseen := self._still_to_see(frame.f_code, path)):
                self.touches_change = True
                self._reached.add(f"{path}:{frame.f_lineno}")
                unseen.discard(frame.f_lineno)
            frame.f_trace_lines = bool(unseen)
        elif event == "return" and self._returns_to_test(frame):
            if len(self._results) < _KEPT:
                self._results[type(value)] = value
            if len(self._returned) < _KEPT_RETURNS:
                self._returned.add((frame.f_code.co_name, type(value).__name__))
        return self._in_production

    def _returns_to_test(self, frame: FrameType) -> bool:
        return frame.f_back is not None and not self._place(frame.f_back)[1]

    def _in_test(self, frame: FrameType, event: str, value: Any) -> Any:
        # Loops and `await` end by these, which tells nothing.
        is_error = event == "exception" and value[0] not in (StopIteration, StopAsyncIteration, GeneratorExit)
        if is_error and len(self._handled) < _KEPT:
            self._handled[id(value[1])] = value[1]
        return self._in_test

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._watching:
            return
        # A plugin that measures coverage takes the trace for itself, just before a conftest.py is imported.
        if event == "exec" and self._is_collecting and sys.gettrace():
            sys.settrace(self._on_call)
        if event == "compile" and threading.get_ident() in self._rewriting:
            self._rewriting.remove(threading.get_ident())
            sys.settrace(self._on_call)
        if event.startswith(("open", "os.", "socket.", "sqlite3.", "ctypes.")):
            caller = sys._getframe(1)
            if self._place(caller)[0] or (self._in_libraries and not _asks_nothing(caller)):
                self._looks_outside = True
        if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
            self._on_open(os.path.abspath(arguments[0]))  # noqa: PTH100 (audits must stay cheap)
        elif event == "os.fork" or (event in _STARTS and self._runs_the_target(arguments[_STARTS[event]])):
            # Another process cannot be traced, so it is taken at its word.
            self.calls_production = self.touches_change = True

    def _on_open(self, filename: str) -> None:
        path = self._job.path_in_tree(filename)
        if path is None or path not in self._changed:
            return
        callers = list(_stack(sys._getframe(1)))
        # Only what the test itself called can excuse it, and not the doctest or Hypothesis that runs it.
        called = list(takewhile(self._is_a_library, callers))
        # A framework that loads a template or a schema runs it, as Python runs a module.
        is_run = any(map(_FRAMEWORK.search, called)) and not path.endswith((".py", ".md", ".rst"))
        if is_run or any(map(self._job.is_production, callers)):
            if not path.endswith(".py"):
                self.calls_production = self.touches_change = True
                self._reached.add(path)
        elif not any(map(_SHOWS_SOURCE.search, called)):
            self.reads_source = True

    def _is_a_library(self, filename: str) -> bool:
        return self._job.path_in_tree(filename) is None and not filename.startswith("<doctest")

    def _runs_the_target(self, command: Any) -> bool:
        """Python, a console script or a script in the tree does; `grep` does not."""
        line = " ".join(map(os.fsdecode, [command] if isinstance(command, (str, bytes)) else command))
        program = Path(line.removeprefix("/bin/sh -c ").partition(" ")[0])
        is_script = sys.prefix != sys.base_prefix and Path(sys.prefix, "bin", program.name).exists()
        is_own = is_script or self._job.is_production(str(program.absolute()))
        return (is_own or "python" in line) and not _INSPECTS.search(line)


@contextmanager
def untraced() -> Iterator[None]:
    """For pytest's own heavy work, which runs none of the target's code and would take twice as long."""
    tracer = sys.gettrace()
    sys.settrace(None)
    try:
        yield
    finally:
        sys.settrace(tracer)


def _asks_nothing(frame: FrameType) -> bool:
    return bool(_ASKS_NOTHING_OF_THE_MACHINE.match(str(frame.f_globals.get("__name__"))))


def _names_the_machine(frame: FrameType) -> bool:
    names = frame.f_code.co_names
    if frame.f_globals.get("__name__") in _MACHINE_MODULES:
        return True
    if not _ASKING.isdisjoint(names) or (
        frame.f_code.co_flags & _CO_NEWLOCALS and not _MACHINE.isdisjoint(names)
    ):
        return True
    # Exact types, since asking a lazy object anything would run the target's code.
    return any(
        (type(value) is ModuleType and value.__dict__.get("__name__") in _MACHINE_MODULES)
        or (type(value) is BuiltinFunctionType and value.__module__ in _MACHINE_MODULES)
        for value in map(frame.f_globals.get, names)
    )


def _stack(frame: FrameType | None) -> Iterator[str]:
    while frame is not None:
        yield frame.f_code.co_filename
        frame = frame.f_back
