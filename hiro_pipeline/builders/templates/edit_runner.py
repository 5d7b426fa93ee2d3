"""Running the known cases under many edits in one sandboxed child, and judging them outside it."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError

from hiro_pipeline.builders.interface import BuildFolder
from hiro_pipeline.builders.templates.sites import Mutation
from hiro_pipeline.records.building import BuildTask
from hiro_pipeline.records.cases import Call, Case
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.runs import HANG, Observation, Raised
from hiro_pipeline.sandbox.runs import write_job

_TRACED_SECONDS = 1.0


class CoveredLine(Record):
    path: str
    line: int
    names: tuple[tuple[str, str], ...]
    """The names in scope, each with a kind of value that it held."""


class Result(Record):
    mutant: int
    index: int
    observation: Observation
    cpu_seconds: float
    coverage: tuple[CoveredLine, ...]

    @property
    def hung(self) -> bool:
        return self.observation.raised is not None and self.observation.raised.name == HANG


_NO_RESULT = Result(
    mutant=-1,
    index=-1,
    observation=Observation(raised=Raised(lineage=("ProcessDied",)), ran=False),
    cpu_seconds=0,
    coverage=(),
)


@dataclass(frozen=True)
class EditRunner:
    build_folder: BuildFolder
    deadline: float

    @property
    def seconds_left(self) -> float:
        return max(0, self.deadline - time.monotonic())

    def run(
        self,
        edits: Sequence[Mutation | None],
        calls: Sequence[tuple[Call, float]],
        *,
        trace: bool = False,
        stop_at_hang: bool = False,
        edits_per_fork: int = 1,
    ) -> list[list[Result]]:
        """A row for each edit, None being the base. Each call comes with its seconds of processor time."""
        rows = [[_NO_RESULT] * len(calls) for _ in edits]
        if not (edits and calls and self.seconds_left):
            return rows
        runner = self.build_folder.runner
        request = {
            "sources": {edit.source.path: edit.source.text for edit in edits if edit},
            "edits": [edit and (edit.source.path, *edit.splice) for edit in edits],
            "calls": [{**call.model_dump(), "cpu_seconds": seconds} for call, seconds in calls],
            "hang_seconds": runner.policy.hang_seconds,
            "trace": trace,
            "stop_at_hang": stop_at_hang,
            "edits_per_fork": edits_per_fork,
        }
        with runner.sandbox.run_folder(self.build_folder.base) as run_folder:
            write_job(run_folder, runner.layout, request)
            run_folder.run_python(["-m", "hiro_inside.mutant_runner"], self.seconds_left)
            for line in run_folder.read("mutants.jsonl").splitlines():
                with suppress(ValidationError, IndexError):
                    result = Result.model_validate_json(line)
                    rows[result.mutant][result.index] = result
        return rows

    def judge(self, cases: Sequence[Case], rows: Sequence[Sequence[Result]]) -> list[list[bool]]:
        """Whether each case held, in the shape of `rows`."""
        seen = [[row[index].observation for row in rows] for index in range(len(cases))]
        complaints, fault = self.build_folder.runner.complaints(self.build_folder.base, cases, seen)
        return [[not (fault or of_case[index]) for of_case in complaints] for index in range(len(rows))]


@dataclass(frozen=True)
class BaseResult:
    case: Case
    result: Result
    held: bool

    def within(self, seconds: float) -> tuple[Call, float]:
        """Its call, with that much processor time beyond what it took under the tracer."""
        return self.case.inputs(), seconds + (0 if self.result.hung else self.result.cpu_seconds)


@dataclass(frozen=True)
class Baseline:
    failing: list[BaseResult]
    """The replay's failing cases, the quickest first."""
    passing: list[BaseResult]
    also_failing: list[BaseResult]
    """Public cases that fail too. They may be other bugs, so no edit has to mend them."""

    @classmethod
    def measure(cls, edit_runner: EditRunner, task: BuildTask) -> "Baseline":
        # A sampled case may miss by chance, which would throw out a good edit.
        cases = [*task.replay, *(case for case in task.public if not case.samples)]
        rows = edit_runner.run([None], [(case.inputs(), _TRACED_SECONDS) for case in cases], trace=True)
        known = list(map(BaseResult, cases, rows[0], edit_runner.judge(cases, rows)[0]))
        replay, public = known[: len(task.replay)], known[len(task.replay) :]
        return cls(
            failing=_quickest_first([one for one in replay if not one.held]),
            passing=_quickest_first([one for one in known if one.held]),
            also_failing=[one for one in public if not one.held],
        )


def _quickest_first(known: Sequence[BaseResult]) -> list[BaseResult]:
    return sorted(known, key=lambda one: (one.result.hung, one.result.cpu_seconds))
