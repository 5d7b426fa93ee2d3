"""Run small programs a statement at a time, in forks, and say what each gave. Nothing here compares."""

from __future__ import annotations

import ast
import dis
import gc
import inspect
import io
import json
import mmap
import os
import random
import re
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import cache
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from time import monotonic, tzset
from types import CodeType, FrameType, ModuleType
from typing import Any

from .views import Viewer, Visited, shown, spelt, steady

RUN_FOLDER = Path(__file__).resolve().parents[2]
TREE = f"{RUN_FOLDER / 'tree'}{os.sep}"
VALUE = "\0"
"""Stands for a statement's own value in the expression of a view."""

_LONGEST_TEXT, _TRACED_STEPS, _IMPORT_SECONDS = 2000, 30_000, 30
_RECORDED_CALLS, _RECORDED_TEXTS = 12, 20
_PROGRAM = "<program>"
_PROLOGUE_BYTES = 16
"""A call that starts further into its code is a generator that resumes."""
_WAYS_TO_SAY_NO = {
    "__getitem__": LookupError,
    "__delitem__": LookupError,
    "__getattr__": AttributeError,
    "__next__": StopIteration,
}
_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_CHANGES_FILES = re.compile(
    r"os\.(remove|rmdir|rename|mkdir|chmod|chown|link|symlink|truncate|utime)$|shutil\.(rmtree|move)|sqlite3\.connect$"
)
_LEAVES_THE_PROCESS = re.compile(
    r"socket\.(connect|bind|send|get)|subprocess\.|os\.(system|exec|fork|kill|posix_spawn|spawn)|webbrowser\."
)


class Interrupted(BaseException):
    """Not an `Exception`, so that the target is unlikely to catch it."""


class SideEffectGuard:
    """A varied path, address or command could name anything, so programs keep to their temporary folder.

    This stops accidents, and keeps the tree as it was for the next program. The sandbox stops attacks.
    """

    def __init__(self, folder: str, kept: Iterable[int]) -> None:
        self._folder, self._kept = folder + os.sep, list(kept)
        self.refused = False
        sys.addaudithook(self._on_audit)

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not _is_risky(event):
            return
        paths = arguments[: 2 if event.endswith(("rename", "link", "move")) else 1]
        # Opening a number takes over a descriptor, and would close one of our own.
        is_refused = bool(_LEAVES_THE_PROCESS.match(event)) or (event == "open" and paths[0] in self._kept)
        if event == "open" and not arguments[2] & _WRITES:
            paths = ()
        names = [os.fsdecode(path) for path in paths if isinstance(path, (str, bytes, os.PathLike))]
        outside = [name for name in names if not self._is_allowed(name)]
        if is_refused or outside:
            self.refused |= not any("__pycache__" in name for name in outside)
            raise PermissionError(f"{event} is not allowed while old and new are compared")

    def _is_allowed(self, name: str) -> bool:
        path = os.path.realpath(name)
        is_bytecode = path.startswith(TREE) and "__pycache__" in path
        return is_bytecode or path.startswith(self._folder) or name in (os.devnull, ":memory:")


@cache
def _is_risky(event: str) -> bool:
    return event == "open" or bool(_CHANGES_FILES.match(event) or _LEAVES_THE_PROCESS.match(event))


class Target:
    """What is known of the tree before any program runs."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.production = {TREE + path for path in request["production"]}
        self.watched = {name: (path, set(lines)) for name, path, lines in request["watched"]}
        self.viewer = Viewer(self.is_production)
        self.folder = os.path.realpath(tempfile.mkdtemp())
        self._temporary = re.compile(re.escape(self.folder) + r"(/tmp\w{8})*")
        tempfile.tempdir = self.folder

    def is_production(self, filename: str) -> bool:
        return os.path.abspath(filename) in self.production  # noqa: PTH100 (called for each frame)

    def text(self, text: str) -> str:
        text = steady(text)
        if "/" in text:
            text = self._temporary.sub("<tmp>", text).replace(TREE, "").replace(TREE[:-1], ".")
        if not text.isascii():
            text = text.encode(errors="backslashreplace").decode()
        if len(text) > _LONGEST_TEXT:
            return (
                f"{text[:_LONGEST_TEXT]}… ({len(text)} characters, {sha256(text.encode()).hexdigest()[:8]})"
            )
        return text


@cache
def _compiled(statement: str) -> tuple[CodeType, bool, str | None]:
    """Its code, whether it is an expression, and the one name that it assigns."""
    module = ast.parse(statement)
    node, flags = module.body[0], ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    if len(module.body) == 1 and isinstance(node, ast.Expr):
        return compile(ast.Expression(node.value), _PROGRAM, "eval", flags, dont_inherit=True), True, None
    name = getattr(node.targets[0], "id", None) if isinstance(node, ast.Assign) else None
    return compile(module, _PROGRAM, "exec", flags, dont_inherit=True), False, name


def _awaits(statement: str) -> bool:
    try:
        is_possible = "await" in statement or "async" in statement
        return is_possible and bool(_compiled(statement)[0].co_flags & inspect.CO_COROUTINE)
    except (SyntaxError, ValueError, IndexError, RecursionError):
        return False


async def _awaited(code: CodeType, names: dict[str, Any]) -> Any:
    value = eval(code, names)
    return await value if code.co_flags & inspect.CO_COROUTINE else value


def _seconds_used() -> float:
    """`time.process_time` only moves with the kernel's tick while a timer is set on it."""
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime


def _undo_mocks(names: dict[str, Any]) -> None:
    """A program has no tear-down, and may be cut short inside a block. The next one must not notice."""
    for value in reversed(list(names.values())):
        with suppress(Exception):
            if type(value) is ExitStack:
                value.close()
            elif type(value).__name__ == "MonkeyPatch":
                value.undo()
    if mock := sys.modules.get("unittest.mock"):
        with suppress(Exception):
            mock.patch.stopall()


def _restore(environment: dict[str, str]) -> None:
    with suppress(Exception):
        if os.environ != environment:
            os.environ.clear()
            os.environ.update(environment)
        tzset()


class ProgramRun:
    def __init__(self, target: Target, guard: SideEffectGuard, request: dict[str, Any]) -> None:
        self._target, self._guard, self._request = target, guard, request
        self._seen: dict[str, str] = {}
        self._raised: dict[str, dict[str, Any]] = {}
        self._objects: dict[str, list[str]] = {}
        self._lines: dict[str, set[int]] = {}
        self._reaching: set[int] = set()
        self._calls: dict[str, None] = {}
        self._texts: dict[str, None] = {}
        self._made: dict[int, tuple[object, str]] = {}
        self._plain: dict[str, str] = {}
        self._index = self._steps = 0
        self._loop: Any = None

    def run(self, program: list[str]) -> dict[str, Any]:
        module = sys.modules["__main__"] = ModuleType("__main__")
        seconds, started = self._request["seconds"], _seconds_used()
        if any(map(_awaits, program)):
            # Most programs never need it, and it is slow to import.
            self._loop = import_module("asyncio").new_event_loop()
        self._guard.refused = False
        random.seed(self._request["seed"])
        environment = os.environ.copy()
        # The first is processor time, so that a busy machine makes no hang. The last has no handler.
        timers = {signal.ITIMER_PROF: seconds, signal.ITIMER_REAL: 1 + 4 * seconds}
        timers[signal.ITIMER_VIRTUAL] = 2 * seconds + 0.3
        try:
            for timer, limit in timers.items():
                signal.setitimer(timer, limit, 0.2)
            self._statements(program, vars(module))
            _undo_mocks(vars(module))
        except (Interrupted, MemoryError):
            self._raised[f"{self._index} {VALUE}"] = {"name": "timeout"}
            self._seen[f"{self._index} {VALUE}"] = "does not finish"
        finally:
            sys.settrace(None)
            for timer in timers:
                signal.setitimer(timer, 0)
            if self._loop and not self._loop.is_running():
                self._loop.close()
            _restore(environment)
        return {
            "seen": self._seen,
            "raised": self._raised,
            "objects": self._objects,
            "lines": {path: sorted(lines) for path, lines in self._lines.items()},
            "reaching": sorted(self._reaching),
            # Only this side has the files that they name.
            "calls": [call for call in self._calls if self._target.folder not in call],
            "texts": list(self._texts),
            "plain": self._plain,
            "seconds": _seconds_used() - started,
            "steps": self._steps,
            "refused": self._guard.refused,
        }

    def _statements(self, program: list[str], names: dict[str, Any]) -> None:
        explores, imported = self._request["explore"], set(names)
        for self._index, statement in enumerate(program):
            if statement.startswith(("import ", "from ")):
                known = set(names)
                self._look(VALUE, lambda: exec(_compiled(statement)[0], names))  # noqa: B023
                imported.update(names.keys() - known)
                continue
            sys.stdout, sys.stderr = printed, _ = io.StringIO(), io.StringIO()
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                value = self._look(VALUE, lambda: self._execute(statement, names))  # noqa: B023
            if explores:
                self._look("printed", printed.getvalue)
                kinds = {one.category.__name__ for one in caught} - {"ResourceWarning"}
                self._seen[f"{self._index} warned"] = repr(sorted(kinds))
                self._explore_result(statement, value, names)
        self._index = len(program)
        visited = Visited()
        for name, value in list(names.items()) if explores else ():
            if name not in imported and name != "__builtins__":
                self._look(name, lambda: value)  # noqa: B023
                if self._request["record"]:
                    with suppress(Exception):
                        self._plain[name] = spelt(value)[:_LONGEST_TEXT]
                with suppress(Exception):
                    self._objects.update(self._target.viewer.explore(name, value, self._look, visited))

    def _explore_result(self, statement: str, value: Any, names: dict[str, Any]) -> None:
        _, is_expression, assigned = _compiled(statement)
        if isinstance(value, (list, dict, set)) or self._target.viewer.own_classes(type(value)):
            for name, other in list(names.items()):
                if type(other) is type(value) and name not in ("__builtins__", assigned):
                    self._seen[f"{self._index} {VALUE} is {name}"] = repr(value is other)
        # What is assigned is explored at the end, since looking uses up an iterator.
        if is_expression:
            with suppress(Exception):
                self._target.viewer.explore(VALUE, value, self._look, Visited())

    def _execute(self, statement: str, names: dict[str, Any]) -> Any:
        code, _, name = _compiled(statement)
        if (self._request["explore"] or self._request["record"]) and self._steps < _TRACED_STEPS:
            sys.settrace(self._on_call)
        try:
            value = self._loop.run_until_complete(_awaited(code, names)) if self._loop else eval(code, names)
        finally:
            sys.settrace(None)
        return names[name] if name else value

    def _look(self, view: str, function: Callable[[], Any]) -> Any:
        key = f"{self._index} {view}"
        try:
            value = function()
            self._seen[key] = (
                repr(value) if value is None or type(value) is bool else self._target.text(shown(value))
            )
        except (Interrupted, MemoryError):
            raise
        except BaseException as error:
            self._note(key, error)
            return None
        return value

    def _note(self, key: str, error: BaseException) -> None:
        message, last = "", error.__traceback__
        with suppress(Exception):
            message = str(error).strip()
        while last and last.tb_next:
            last = last.tb_next
        codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
        own = [code for code in codes if self._target.is_production(code.co_filename)]
        is_raise = last is not None and dis.opname[codes[-1].co_code[last.tb_lasti]] == "RAISE_VARARGS"
        is_own = is_raise and codes[-1] in own and not isinstance(error, AssertionError)
        is_own |= bool(own) and isinstance(error, _WAYS_TO_SAY_NO.get(own[0].co_name, ()))
        name = next(kind.__name__ for kind in type(error).__mro__ if not kind.__name__.startswith("_"))
        self._seen[key] = self._target.text(f"raises {name}: {message}" if message else f"raises {name}")
        self._raised[key] = {
            "name": name,
            "place": f"{own[-1].co_name} in {os.path.relpath(own[-1].co_filename, TREE)}" if own else "",
            "on_purpose": is_own or bool(self._target.viewer.own_classes(type(error))),
            "passed_on": is_raise and codes[-1].co_filename == _PROGRAM,
        }

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        self._steps += 1
        if self._steps > _TRACED_STEPS:
            sys.settrace(None)
        # Reading `f_code` is audited, which would cost more than all the rest.
        watched = self._target.watched.get(frame.f_globals.get("__name__"))
        if watched is None:
            return None
        if self._request["record"] and len(self._calls) < _RECORDED_CALLS and self._steps < 3000:
            with suppress(Exception):
                self._record(frame, is_changed=frame.f_lineno in watched[1])
        if frame.f_lineno not in watched[1]:
            return None
        self._reaching.add(self._index)
        lines = self._lines.setdefault(watched[0], set())

        def on_line(frame: FrameType, event: str, _: object) -> Any:
            self._steps += 1
            lines.add(frame.f_lineno)
            if event == "return" and self._request["record"] and len(self._texts) < _RECORDED_TEXTS:
                texts = (value for value in frame.f_locals.values() if type(value) is str)
                self._texts.update((text, None) for text in texts if len(text) < 400 and text.isascii())
            frame.f_trace_lines = self._steps < _TRACED_STEPS
            return frame.f_trace

        return on_line

    def _record(self, frame: FrameType, *, is_changed: bool) -> None:
        """A call with plain data can be made again, also on an object that was made of plain data."""
        code = frame.f_code
        name, wait = code.co_name, "await " if code.co_flags & inspect.CO_COROUTINE else ""
        if (name.startswith(("_", "<")) and name != "__init__") or frame.f_lasti > _PROLOGUE_BYTES:
            return
        if code.co_varnames[:1] != ("self",):
            if is_changed and name in frame.f_globals:
                self._calls[f"{_import_of(name, frame)}\n{wait}{name}({_arguments(frame, 0)})"] = None
            return
        subject = frame.f_locals["self"]
        kind = type(subject).__name__
        if name != "__init__":
            self._calls[f"{self._made[id(subject)][1]}\n{wait}subject.{name}({_arguments(frame, 1)})"] = None
        elif frame.f_globals[kind].__init__.__code__ is code:
            origin, call = _import_of(kind, frame), f"{kind}({_arguments(frame, 1)})"
            # Kept alive, so that no other object takes its id.
            self._made[id(subject)] = subject, f"{origin}\nsubject = {call}"
            if is_changed:
                self._calls[f"{origin}\n{call}"] = None


def _import_of(name: str, frame: FrameType) -> str:
    """From the outermost package that offers it."""
    module, thing = frame.f_globals["__name__"], frame.f_globals[name]
    while getattr(sys.modules.get(module.rpartition(".")[0]), name, None) is thing:
        module = module.rpartition(".")[0]
    return f"from {module} import {name}"


def _arguments(frame: FrameType, skipped: int) -> str:
    names, rest, keywords, given = inspect.getargvalues(frame)
    count = frame.f_code.co_argcount
    positional = [*(given[name] for name in names[skipped:count]), *(given[rest] if rest else ())]
    named = {**{name: given[name] for name in names[count:]}, **(given[keywords] if keywords else {})}
    return ", ".join([*map(spelt, positional), *(f"{name}={spelt(value)}" for name, value in named.items())])


def _interrupt(*_: object) -> None:
    raise Interrupted


def _answer(descriptor: int, **line: object) -> None:
    # The first line end closes whatever a killed fork left half written.
    data = f"\n{json.dumps(line)}\n".encode()
    while data:
        data = data[os.write(descriptor, data) :]


def _run_in_turn(target: Target, request: dict[str, Any], start: int, begun: Any, answers: int) -> None:
    signal.signal(signal.SIGPROF, _interrupt)
    signal.signal(signal.SIGALRM, _interrupt)
    guard = SideEffectGuard(target.folder, range(answers + 2))
    # A collection would run finalisers at another moment on each side.
    gc.disable()
    for index in range(start, len(request["programs"])):
        begun[:] = index.to_bytes(4, "big")
        os.chdir(TREE)
        result = ProgramRun(target, guard, request).run(request["programs"][index])
        _answer(answers, index=index, result=result)
        # A hang is interrupted at any point, and may leave a lock held.
        hung = any(error["name"] == "timeout" for error in result["raised"].values())
        if request["apart"] or hung or monotonic() > request["until"]:
            return


def _in_forks(target: Target, request: dict[str, Any], answers: int) -> None:
    # Shared with the forks, so that one that dies costs only the program that it had begun.
    begun, start = mmap.mmap(-1, 4), 0
    request["until"] = monotonic() + request["within"]
    while start < len(request["programs"]) and monotonic() < request["until"]:
        begun[:] = start.to_bytes(4, "big")
        if child := os.fork():
            status = os.waitpid(child, 0)[1]
            start = int.from_bytes(begun[:], "big") + 1
            if status:
                _answer(answers, index=start - 1, died=os.waitstatus_to_exitcode(status))
            continue
        with suppress(BaseException):
            _run_in_turn(target, request, start, begun, answers)
        os._exit(0)


def _load(statements: list[str]) -> None:
    signal.signal(signal.SIGALRM, _interrupt)
    for statement in statements:
        with suppress(BaseException):
            signal.alarm(_IMPORT_SECONDS)
            exec(statement, {})
        signal.alarm(0)
    gc.freeze()


def main() -> None:
    # The tree is this process's own copy, so no bytecode in it can be stale.
    sys.dont_write_bytecode = False
    if sys.argv[1] != os.environ.get("PYTHONHASHSEED"):
        command = [sys.executable, "-m", __spec__.name, sys.argv[1]]
        os.execve(sys.executable, command, {**os.environ, "PYTHONHASHSEED": sys.argv[1]})
    answers = os.open(RUN_FOLDER / "answers", os.O_WRONLY)
    with (RUN_FOLDER / "requests").open("rb") as requests:
        for descriptor in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        target = Target(json.loads(requests.readline()))
        _answer(answers, done=True)
        for line in requests:
            request = json.loads(line)
            if "stop" in request:
                os._exit(0)
            if "load" in request:
                _load(request["load"])
            else:
                _in_forks(target, request, answers)
            _answer(answers, done=True)


if __name__ == "__main__":
    main()
