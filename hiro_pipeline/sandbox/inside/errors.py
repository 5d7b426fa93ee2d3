"""Describing exceptions, and turning a hang into one."""

from __future__ import annotations

import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Any

from .job import Job

_SHOWN_FRAMES = 8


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


def describe(job: Job, error: BaseException) -> dict[str, Any]:
    frames = _frames(error.__traceback__)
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
    }


def _frames(start: TracebackType | None) -> list[tuple[str, int, str]]:
    return [
        (frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in traceback.walk_tb(start)
    ]


def _message(error: BaseException) -> str:
    try:
        return str(error)[:2000].encode(errors="backslashreplace").decode()
    except Exception:
        return "(its message cannot be shown)"
