"""Running many edits in one sandboxed child, and judging what they gave outside it."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError

from hiro_pipeline.builders.interface import BuildFolder
from hiro_pipeline.builders.templates.source import Mutation
from hiro_pipeline.records.cases import Call, Case
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.runs import HANG, Observation, Raised
from hiro_pipeline.sandbox.runs import write_job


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
