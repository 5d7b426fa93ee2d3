"""What the target's own tests tell the search."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from hiro_pipeline.builders.templates.edit_runner import EditRunner
from hiro_pipeline.builders.templates.sites import Mutation
from hiro_pipeline.builders.templates.suspects import Place
from hiro_pipeline.records.runs import TestRun
from hiro_pipeline.sandbox.runs import Selection, run_tests
from hiro_pipeline.sandbox.sandbox import RunFolder

# Slow tests must leave time for the search itself.
_SHARE_OF_TIME = 1 / 4


@dataclass(frozen=True)
class Regression:
    edit_runner: EditRunner
    passing: frozenset[str]
    runs_of_line: dict[Place, int]

    @classmethod
    def survey(cls, edit_runner: EditRunner, paths: set[str]) -> "Regression":
        """Run the tests on the base, and count those that pass through each line of these files."""
        rows: list[tuple[str, int, int]] = []
        with edit_runner.build_folder.runner.sandbox.run_folder(edit_runner.build_folder.base) as run_folder:
            (run_folder.folder / "watched.json").write_text(json.dumps(sorted(paths)))
            run = _run(edit_runner, run_folder, ["-p", "hiro_inside.coverage_plugin"], _SHARE_OF_TIME)
            with suppress(ValidationError):
                rows = TypeAdapter(list[tuple[str, int, int]]).validate_json(
                    run_folder.read("line_counts.json")
                )
        counts: Counter[Place] = Counter()
        for path, line, tests in rows:
            counts[path, line] += tests
        return cls(edit_runner, _passed(run), dict(counts))

    def survives(self, edit: Mutation) -> bool:
        if not self.passing:
            return True
        build_folder = self.edit_runner.build_folder
        with build_folder.runner.sandbox.run_folder(build_folder.base.changed([edit.change()])) as run_folder:
            return self.passing <= _passed(
                _run(self.edit_runner, run_folder, [], 1, only=sorted(self.passing))
            )


def _run(
    edit_runner: EditRunner,
    run_folder: RunFolder,
    options: list[str],
    share: float,
    only: list[str] | None = None,
) -> TestRun:
    runner = edit_runner.build_folder.runner
    selection = Selection(
        [*options, *runner.policy.regression], only, hang_seconds=runner.policy.hang_seconds
    )
    return run_tests(run_folder, runner.layout, selection, edit_runner.seconds_left * share)


def _passed(run: TestRun) -> frozenset[str]:
    return frozenset(test.id for test in run.having("passed"))
