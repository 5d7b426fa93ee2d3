"""A sandboxed child that stays, and runs small programs on one tree as they are asked for."""

import json
import math
import os
import select
import signal
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from pydantic import Field, ValidationError

from hiro_pipeline.records.layout import Role
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.runs import HANG
from hiro_pipeline.sandbox.children import Child
from hiro_pipeline.sandbox.folders import Tree, files_in
from hiro_pipeline.sandbox.runner import Runner, in_the_background

Program = tuple[str, ...]
"""Top-level statements. One that raises does not stop the next."""

VALUE = "\0"
"""Stands for a statement's own value in the expression of a view."""
QUICK_SECONDS = 0.25
_LARGEST_ANSWER_BYTES = 64 * 2**20


class ProgramError(Record):
    name: str
    place: str = ""
    """The innermost production function on its way, if any."""
    on_purpose: bool = False
    """Production code has a `raise` for it, its class is the target's own, or a protocol asks for it."""
    passed_on: bool = False
    """It comes from a `raise` in the program, as in a callback or a fake."""

    @property
    def kind(self) -> tuple[str, str]:
        """A function that passes on one of its caller's errors is meant to pass on the others."""
        return "" if self.passed_on else self.name, self.place


class ProgramResult(Record):
    seen: dict[str, str] = Field(default_factory=dict)
    """By the number of a statement and the expression of a view. One number more is the program's end."""
    raised: dict[str, ProgramError] = Field(default_factory=dict)
    objects: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Expressions for the target's objects at the end, each with the names of its classes."""
    lines: dict[str, tuple[int, ...]] = Field(default_factory=dict)
    reaching: tuple[int, ...] = ()
    """The statements that entered a watched function."""
    calls: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    """What the variables of the watched functions held."""
    plain: dict[str, str] = Field(default_factory=dict)
    """Source for the names that end as plain data."""
    seconds: float = 0
    steps: int = 0
    """Calls and lines: a cost that, unlike time, is the same in every run."""
    refused: bool = False
    """It tried to reach outside its process and folder, or gave no answer, so it shows nothing."""

    @property
    def hung(self) -> bool:
        return any(error.name == HANG for error in self.raised.values())


class _AnswerLine(Record):
    index: int = -1
    result: ProgramResult | None = None
    died: int | None = None
    done: bool = False


class ChildGone(Exception):
    """The child ended, or ran out of time."""


@dataclass(frozen=True)
class ProgramRunner:
    requests: int
    answers: int
    child: Future[Child]

    def load(self, imports: Sequence[str]) -> None:
        """Import once what each fork would otherwise import for itself."""
        self.ask({"load": imports})

    def run(
        self,
        programs: Sequence[Program],
        *,
        explore: bool = False,
        record: bool = False,
        apart: bool = False,
        seed: int = 0,
        seconds: float = QUICK_SECONDS,
        within: float = math.inf,
    ) -> list[ProgramResult]:
        """They share a process, unless `apart`. Those not begun `within` so many seconds show nothing."""
        how = {"explore": explore, "record": record, "apart": apart, "within": within}
        results = [ProgramResult(refused=True)] * len(programs)
        for line in (
            self.ask({**how, "programs": programs, "seed": seed, "seconds": seconds}) if programs else ()
        ):
            if 0 <= line.index < len(programs):
                results[line.index] = line.result or _ended(programs[line.index], line.died)
        return results

    def ask(self, request: Mapping[str, object]) -> list[_AnswerLine]:
        unsent, received = f"{json.dumps(request)}\n".encode(), bytearray()
        while not received.endswith(b'{"done": true}\n'):
            readable, writable, _ = select.select([self.answers], [self.requests] if unsent else [], [], 0.05)
            if writable:
                unsent = unsent[os.write(self.requests, unsent) :]
            if readable:
                received += os.read(self.answers, 2**20)
            elif self.child.done():
                raise ChildGone(self.child.result().ending)
            if len(received) > _LARGEST_ANSWER_BYTES:
                raise ChildGone("answered at too great a length")
        lines = []
        for text in filter(None, received.splitlines()):
            with suppress(ValidationError):
                lines.append(_AnswerLine.model_validate_json(text))
        return lines


def module_name(path: str, import_paths: Sequence[str]) -> str:
    file = PurePosixPath(path).with_suffix("")
    routes = [file.relative_to(root).parts for root in import_paths if file.is_relative_to(root)]
    shortest = min(routes or [file.parts], key=len)
    return ".".join(shortest).removesuffix(".__init__")


def _ended(program: Program, status: int | None) -> ProgramResult:
    """Which statement ended the process is unknown, so it is put down to the last."""
    key = f"{len(program) - 1} {VALUE}"
    if status == -signal.SIGVTALRM:
        return ProgramResult(seen={key: "does not finish"}, raised={key: ProgramError(name=HANG)})
    died = ProgramError(name="ProcessDied", place="the interpreter")
    return ProgramResult(seen={key: f"ends the process with status {status}"}, raised={key: died})


@contextmanager
def program_runner(
    runner: Runner, tree: Tree, watched: Mapping[str, Collection[int]], deadline: float, hash_seed: int = 0
) -> Iterator[ProgramRunner]:
    """Functions on the `watched` lines are traced. Made-up inputs never get the network. The build may."""
    offline = runner.sandbox.policy.model_copy(update={"network": False, "hosts": ()})
    sandbox = replace(runner.sandbox, policy=offline)
    with sandbox.run_folder(tree, runner.sandbox.built(tree)) as folder, ExitStack() as stack:
        pipes = []
        for name in ("requests", "answers"):
            os.mkfifo(folder.folder / name)
            # Open at both ends, so that neither side waits for the other to open it.
            pipes.append(os.open(folder.folder / name, os.O_RDWR | os.O_NONBLOCK))
            stack.callback(os.close, pipes[-1])
        files = files_in(folder.tree)
        production = [path for path in files if runner.layout.role_in(folder.tree, path) is Role.PRODUCTION]
        arguments = ["-m", "hiro_inside.program_runner", str(hash_seed)]
        child = in_the_background(lambda: folder.run_python(arguments, deadline - time.monotonic()))
        stack.callback(wait, [child])
        stack.callback(sandbox.closed.set)
        programs = ProgramRunner(pipes[0], pipes[1], child)
        modules = [(module_name(path, sandbox.import_paths), path, sorted(watched[path])) for path in watched]
        programs.ask({"production": production, "watched": modules})
        yield programs
        # A child that ends by itself is waited for, so its processor time is counted.
        with suppress(ChildGone):
            programs.ask({"stop": True})
