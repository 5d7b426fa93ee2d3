"""Running many edits in one sandboxed child, and judging what they gave outside it."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError

from hiro_pipeline.builders.interface import Workshop
from hiro_pipeline.builders.templates.source import Edit
from hiro_pipeline.domain.cases import Call, Case
from hiro_pipeline.domain.record import Record
from hiro_pipeline.domain.runs import HANG, Observation, Raised
from hiro_pipeline.execution.receipts import write_job


class Footprint(Record):
    path: str
    line: int
    names: tuple[tuple[str, str], ...]
    """The names in scope, each with a kind of value that it held."""


class Result(Record):
    mutant: int
    index: int
    observation: Observation
    cpu_seconds: float
    footprints: tuple[Footprint, ...]

    @property
    def hung(self) -> bool:
        return self.observation.raised is not None and self.observation.raised.name == HANG


_NO_RESULT = Result(
    mutant=-1,
    index=-1,
    observation=Observation(raised=Raised(lineage=("ProcessDied",)), ran=False),
    cpu_seconds=0,
    footprints=(),
)


@dataclass(frozen=True)
class Trials:
    workshop: Workshop
    deadline: float

    @property
    def seconds_left(self) -> float:
        return max(0, self.deadline - time.monotonic())

    def run(
        self,
        edits: Sequence[Edit | None],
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
        lab = self.workshop.lab
        request = {
            "sources": {edit.source.path: edit.source.text for edit in edits if edit},
            "edits": [edit and (edit.source.path, *edit.splice) for edit in edits],
            "calls": [{**call.model_dump(), "cpu_seconds": seconds} for call, seconds in calls],
            "hang_seconds": lab.policy.hang_seconds,
            "trace": trace,
            "stop_at_hang": stop_at_hang,
            "edits_per_fork": edits_per_fork,
        }
        with lab.sandbox.room(self.workshop.base) as room:
            write_job(room, lab.layout, request)
            room.run_python(["-m", "hiro_inside.mutant_runner"], self.seconds_left)
            for line in room.read("mutants.jsonl").splitlines():
                with suppress(ValidationError, IndexError):
                    result = Result.model_validate_json(line)
                    rows[result.mutant][result.index] = result
        return rows

    def judge(self, cases: Sequence[Case], rows: Sequence[Sequence[Result]]) -> list[list[bool]]:
        """Whether each case held, in the shape of `rows`."""
        seen = [[row[index].observation for row in rows] for index in range(len(cases))]
        complaints, fault = self.workshop.lab.complaints(self.workshop.base, cases, seen)
        return [[not (fault or of_case[index]) for of_case in complaints] for index in range(len(rows))]
