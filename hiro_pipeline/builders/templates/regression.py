"""What the target's own tests tell the search."""

import json
from contextlib import suppress
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from hiro_pipeline.builders.templates.source import Edit
from hiro_pipeline.builders.templates.suspects import Place
from hiro_pipeline.builders.templates.trials import Trials
from hiro_pipeline.domain.runs import TestRun
from hiro_pipeline.execution.pytest_runs import Selection, run_tests
from hiro_pipeline.execution.sandbox import Room

# Slow tests must leave time for the search itself.
_SHARE_OF_TIME = 1 / 4


@dataclass(frozen=True)
class Regression:
    trials: Trials
    passing: frozenset[str]
    runs_of_line: dict[Place, int]

    @classmethod
    def survey(cls, trials: Trials, paths: set[str]) -> "Regression":
        """Run the tests on the base, and count those that pass through each line of these files."""
        rows: list[tuple[str, int, int]] = []
        with trials.workshop.lab.sandbox.room(trials.workshop.base) as room:
            (room.folder / "watched.json").write_text(json.dumps(sorted(paths)))
            run = _run(trials, room, ["-p", "hiro_inside.footprints_plugin"], _SHARE_OF_TIME)
            with suppress(ValidationError):
                rows = TypeAdapter(list[tuple[str, int, int]]).validate_json(room.read("line_counts.json"))
        return cls(trials, _passed(run), {(path, line): tests for path, line, tests in rows})

    def survives(self, edit: Edit) -> bool:
        if not self.passing:
            return True
        workshop = self.trials.workshop
        with workshop.lab.sandbox.room(workshop.base.changed([edit.change()])) as room:
            return self.passing <= _passed(_run(self.trials, room, [], 1, only=sorted(self.passing)))


def _run(
    trials: Trials, room: Room, options: list[str], share: float, only: list[str] | None = None
) -> TestRun:
    lab = trials.workshop.lab
    selection = Selection([*options, *lab.policy.regression], only, hang_seconds=lab.policy.hang_seconds)
    return run_tests(room, lab.layout, selection, trials.seconds_left * share)


def _passed(run: TestRun) -> frozenset[str]:
    return frozenset(test.id for test in run.having("passed"))
