"""Hiro's request to this process, and the receipt that answers it, with the probes and errors in it."""

from __future__ import annotations

import json
import mmap
import os
import re
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from json import dumps
from os import stat, utime, write
from pathlib import Path
from types import TracebackType
from typing import Any

RUN_FOLDER = Path(__file__).resolve().parents[2]
PROBES_FILE = ".hiro-probes"
DATA_PROBES_FILE = ".hiro-data-probes"
_SHOWN_FRAMES = 8
_PRINTED_FRAME = re.compile(r'File "([^"]+)", line (\d+), in (\S+)')


class Job:
    def __init__(self) -> None:
        request = RUN_FOLDER / "job.json"
        self.request: dict[str, Any] = json.loads(request.read_bytes())
        request.unlink()
        self.tree = f"{self.request['tree']}{os.sep}"
        self.probes = Probes(self.tree)
        self._production = set(self.request["production"])
        # A bare descriptor: a file object left open is a warning, which some projects make an error.
        self._receipt = os.open(RUN_FOLDER / "receipt.jsonl", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._pid = os.getpid()

    def report(self, **line: object) -> None:
        if os.getpid() == self._pid:
            write(self._receipt, f"{dumps(line)}\n".encode())

    def path_in_tree(self, filename: str) -> str | None:
        path = os.path.normpath(filename)
        return path[len(self.tree) :] if path.startswith(self.tree) else None

    def is_production(self, filename: str) -> bool:
        return self.path_in_tree(filename) in self._production

    def foreign_modules(self) -> list[str]:
        """The target's modules that were loaded from anywhere but the tree under test."""
        names = {
            name for name, unless in self.request["modules"].items() if sys.modules.keys().isdisjoint(unless)
        }
        origins = {
            name: getattr(module, "__dict__", {}).get("__file__")
            for name, module in list(sys.modules.items())
            if name in names or name.partition(".")[0] in names
        }
        return sorted(
            f"{name} from {origin}"
            for name, origin in origins.items()
            if isinstance(origin, str) and self._is_foreign(name, origin)
        )

    def _is_foreign(self, name: str, origin: str) -> bool:
        if self.path_in_tree(str(Path(origin).absolute())) is not None:
            return False
        # A package may pass another module off as its own, as `six.moves` does.
        return name.rpartition(".")[2] in (Path(origin).name.partition(".")[0], Path(origin).parent.name)


class Probes:
    """One byte for each watched function, which that function sets as it runs.

    The bytes are a file that every process maps, so threads, forks and child processes all show in it.
    A data file cannot set a byte, so its access time tells whether it was read.
    """

    def __init__(self, tree: str) -> None:
        self._bytes: mmap.mmap | None = None
        self._kept: list[int] = []
        self._data: dict[int, Path] = {}
        self._keeps_times = True
        if (listing := Path(tree, DATA_PROBES_FILE)).is_file():
            _was_read(listing)
            self._data = {number: Path(tree, path) for number, path in json.loads(listing.read_bytes())}
            self._keeps_times = _was_read(listing)
            for data in self._data.values():
                _was_read(data)
        if Path(tree, PROBES_FILE).is_file():
            with Path(tree, PROBES_FILE).open("r+b") as file:
                self._bytes = mmap.mmap(file.fileno(), 0)

    def take(self) -> list[int]:
        """Those that were hit since the last time, and those that are kept."""
        if self._bytes is None:
            return []
        hit = [number for number, byte in enumerate(self._bytes[:]) if byte]
        for number in hit:
            self._bytes[number] = 0
        read = [number for number, file in self._data.items() if _was_read(file) or not self._keeps_times]
        return sorted({*self._kept, *hit, *read})

    def keep(self) -> None:
        """For what runs only once, at import, and serves every call after it."""
        self._kept = self.take()


def _was_read(file: Path) -> bool:
    """Since this was last asked."""
    try:
        status = stat(file)  # noqa: PTH116 (a test may have replaced what pathlib calls)
        utime(file, ns=(0, status.st_mtime_ns))
    except OSError:
        return True
    return bool(status.st_atime)


class Hang(BaseException):
    """Not an `Exception`, so that the code that hangs is unlikely to catch it."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    def interrupt(*_: object) -> None:
        raise Hang(f"no result after {seconds:g} s")

    previous = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def describe(job: Job, error: BaseException, printed: str = "") -> dict[str, Any]:
    """`printed` is what went to standard error meanwhile, where a child process leaves its traceback."""
    frames = _frames(error.__traceback__) + _frames_elsewhere(error, printed)
    in_tree = [(path, *rest) for name, *rest in frames if (path := job.path_in_tree(name))]
    places = [f"{path}:{line} in {function}" for path, line, function in in_tree]
    return {
        "lineage": ["timeout"]
        if isinstance(error, Hang)
        else [kind.__name__ for kind in type(error).__mro__],
        "message": _message(error).replace(job.tree, ""),
        "raised_at": places[-1] if places else "",
        "through_production": any(job.is_production(name) for name, _, _ in frames),
        "traceback": "\n".join(places[-_SHOWN_FRAMES:]),
        "on_a_closed_object": _is_on_a_closed_object(job, error),
    }


def _is_on_a_closed_object(job: Job, error: BaseException) -> bool:
    """Python names the object from 3.10 on."""
    if type(error) is not AttributeError or getattr(error, "name", None) is None:
        return False
    classes = type(error.obj).__mro__
    files = (getattr(sys.modules.get(one.__module__), "__file__", None) for one in classes)
    is_open = any(name in vars(one) for one in classes for name in ("__dict__", "__getattr__"))
    return not (is_open or any(map(job.path_in_tree, filter(None, files))))


def _frames(start: TracebackType | None) -> list[tuple[str, int, str]]:
    return [
        (frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in traceback.walk_tb(start)
    ]


def _frames_elsewhere(error: BaseException, printed: str, depth: int = 5) -> list[tuple[str, int, str]]:
    """Those of what it stands for: the members of a group, its cause, or a crash in another process."""
    kinds = {kind.__name__ for kind in type(error).__mro__}
    inner = [error.__cause__, *(getattr(error, "exceptions", ()) if "BaseExceptionGroup" in kinds else ())]
    text = _message(error, 20_000) if kinds & {"RemoteTraceback", "_RemoteTraceback"} else ""
    if "CalledProcessError" in kinds:
        outputs = (getattr(error, "stderr", None), getattr(error, "output", None), printed)
        text = "".join(map(os.fsdecode, filter(None, outputs)))
    frames = [(name, int(line), function) for name, line, function in _PRINTED_FRAME.findall(text)]
    for one in filter(None, inner) if depth else ():
        frames += _frames(one.__traceback__) + _frames_elsewhere(one, printed, depth - 1)
    return frames


def _message(error: BaseException, limit: int = 2000) -> str:
    try:
        return str(error)[:limit].encode(errors="backslashreplace").decode()
    except Exception:
        return "(its message cannot be shown)"
