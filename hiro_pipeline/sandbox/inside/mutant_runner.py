"""Make the same calls under many small edits, in forks. No expectation reaches this process."""

from __future__ import annotations

import json
import mmap
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from importlib import import_module
from importlib.machinery import SourceFileLoader
from time import process_time
from types import CodeType
from typing import Any

from .case_runner import observe
from .coverage import LineCoverage
from .job import RUN_FOLDER, Hang, Job, describe

_FEWEST_IMPORT_SECONDS = 0.5


class Loader:
    """Compiles each file once, before the forks, and lays one edit over one of them."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._edited: dict[str, CodeType] = {}
        load = SourceFileLoader.get_code
        compiled = cache(lambda name, path: load(SourceFileLoader(name, path), name))

        def get_code(loader: SourceFileLoader, name: str) -> Any:
            return self._edited.get(os.path.normpath(loader.path)) or compiled(name, loader.path)

        SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]

    def lay_over(self, edit: tuple[str, int, int, str] | None) -> None:
        """It takes the place of the edit before. None is the base."""
        self._edited.clear()
        if edit is None:
            return
        path, start, end, text = edit
        source = self._job.request["sources"][path].encode()
        filename = self._job.tree + path
        edited = (source[:start] + text.encode() + source[end:]).decode()
        self._edited[filename] = compile(edited, filename, "exec", dont_inherit=True)


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Processor time, so that a busy machine does not turn good edits into hangs."""

    def interrupt(*_: object) -> None:
        raise Hang("out of processor time")

    signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    # This signal has no handler, so it also ends a hang that Python cannot interrupt.
    signal.setitimer(signal.ITIMER_VIRTUAL, 2 * seconds + 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def warm_up(job: Job) -> list[str]:
    """Load what the calls need, and name the tree's own modules among it."""
    for call in job.request["calls"]:
        module = (call["call"] or "").partition(":")[0]
        loading = f"__import__({module!r})" if module else "None"
        observe(job, {**call, "call": None, "expression": f"{loading} and None"}, job.request["hang_seconds"])
    return own_modules(job, sys.modules)


def own_modules(job: Job, names: Iterable[str]) -> list[str]:
    return [name for name in list(names) if _is_in_tree(job, sys.modules[name])]


def _is_in_tree(job: Job, module: object) -> bool:
    attributes = getattr(module, "__dict__", {})
    places = [attributes["__file__"]] if attributes.get("__file__") else attributes.get("__path__", ())
    return any(job.path_in_tree(str(place)) for place in list(places))


def make_calls(job: Job) -> Iterator[dict[str, Any]]:
    is_production = cache(job.is_production)
    for call in job.request["calls"]:
        coverage = LineCoverage(is_production, with_names=True)
        started = process_time()
        try:
            with (
                cpu_limit(call["cpu_seconds"]),
                coverage.watching() if job.request["trace"] else nullcontext(),
            ):
                seen = observe(job, call, job.request["hang_seconds"])
        except Hang as hang:
            seen = {"raised": describe(job, hang)}
        lines = [
            {"path": job.path_in_tree(filename), "line": line, "names": sorted(names)}
            for (filename, line), names in coverage.lines.items()
        ]
        yield {"observation": seen, "cpu_seconds": process_time() - started, "coverage": lines}
        if job.request["stop_at_hang"] and _hung(seen):
            return


def _hung(observation: dict[str, Any]) -> bool:
    return bool(observation.get("raised", {}).get("lineage") == ["timeout"])


class MutantRunner:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._loader = Loader(job)
        self._results = os.open(RUN_FOLDER / "mutants.jsonl", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._modules = warm_up(job)
        self._libraries = sys.modules.keys() - self._modules
        self._import_seconds = _FEWEST_IMPORT_SECONDS + 2 * process_time()

    def run(self) -> None:
        waiting = range(len(self._job.request["edits"]))
        # Shared with the forks, so that one that dies costs only the edit that it had begun.
        begun = mmap.mmap(-1, 1)
        while waiting:
            begun[0] = 1
            if child := os.fork():
                os.waitpid(child, 0)
                waiting = waiting[begun[0] :]
                continue
            with suppress(BaseException):
                os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
                for number, mutant in enumerate(waiting[: self._job.request["edits_per_fork"]], 1):
                    begun[0] = number
                    # A hang is interrupted at any point, and may leave a lock held.
                    if any(map(_hung, self._try(mutant))):
                        break
            os._exit(0)

    def _try(self, mutant: int) -> list[dict[str, Any]]:
        for name in own_modules(self._job, sys.modules.keys() - self._libraries):
            del sys.modules[name]
        with cpu_limit(self._import_seconds):
            self._loader.lay_over(self._job.request["edits"][mutant])
            for name in self._modules:
                import_module(name)
        observations = []
        for index, result in enumerate(make_calls(self._job)):
            os.write(self._results, f"{json.dumps({'mutant': mutant, 'index': index, **result})}\n".encode())
            observations.append(result["observation"])
        return observations


def main() -> None:
    job = Job()
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    MutantRunner(job).run()


if __name__ == "__main__":
    main()
