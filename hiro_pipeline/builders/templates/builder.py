"""The built-in search: edits in order of likelihood, sieved through the known cases."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path

from hiro_pipeline.builders.interface import Builder, BuildFolder
from hiro_pipeline.builders.templates.catalogue import edits_for
from hiro_pipeline.builders.templates.competing_edits import behaviours_of
from hiro_pipeline.builders.templates.edit_runner import Baseline, EditRunner
from hiro_pipeline.builders.templates.regression import Regression
from hiro_pipeline.builders.templates.sites import Mutation
from hiro_pipeline.builders.templates.suspects import rank
from hiro_pipeline.gates.statements import edit_digest
from hiro_pipeline.records.building import BuildTask, Proposal
from hiro_pipeline.records.policy import BuilderPolicy
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.text import count
from hiro_pipeline.records.verdicts import Obstacle

_QUICK_SECONDS = 60
_BATCH = 200
_COMPETING_BITS = 4
_MOST_COMPETING = 40
# Most edits are wrong and many hang, so the first case is given little time and the rest more.
_FIRST_SECONDS, _LATER_SECONDS = 0.015, 0.3
_SECOND_CHANCES = 20
# A fork costs more than a call, so the first sieve shares them. What passes it gets a fork of its own.
_EDITS_PER_FORK = 25


class Search:
    def __init__(self, edit_runner: EditRunner, baseline: Baseline) -> None:
        self._edit_runner, self._baseline = edit_runner, baseline
        failing = [known.result.coverage for known in baseline.failing]
        self.regression = Regression.survey(edit_runner, {step.path for steps in failing for step in steps})
        passing = Counter(
            (step.path, step.line) for known in baseline.passing for step in known.result.coverage
        )
        passing.update(self.regression.runs_of_line)
        self.edits = edits_for(rank(edit_runner.build_folder.folder, failing, passing))
        self.tried = 0
        self._hung: list[Mutation] = []

    def fitting_edits(self) -> Iterator[Mutation]:
        """The likeliest first. Each waits until the edits that are nearly as likely have been tried."""
        fitting: list[Mutation] = []
        while self.tried < len(self.edits) and self._edit_runner.seconds_left:
            fitting += self._sieve(self.edits[self.tried : self.tried + _BATCH])
            self.tried = min(self.tried + _BATCH, len(self.edits))
            if fitting and self.edits[self.tried - 1].cost > fitting[0].cost + _COMPETING_BITS:
                yield from self._compare(fitting)
                fitting = []
        fitting = fitting or self._passing_all(self._hung[:_SECOND_CHANCES])
        if fitting:
            yield from self._compare(fitting)

    def _compare(self, fitting: Sequence[Mutation]) -> Iterator[Mutation]:
        for behaviour in behaviours_of(fitting[:_MOST_COMPETING], self._baseline, self._edit_runner):
            yield from behaviour.edits

    def _sieve(self, edits: Sequence[Mutation]) -> list[Mutation]:
        first = self._baseline.failing[0]
        rows = self._edit_runner.run(edits, [first.within(_FIRST_SECONDS)], edits_per_fork=_EDITS_PER_FORK)
        self._hung += compress(edits, (row[0].hung for row in rows))
        return self._passing_all(list(compress(edits, map(all, self._edit_runner.judge([first.case], rows)))))

    def _passing_all(self, edits: Sequence[Mutation]) -> list[Mutation]:
        known = self._baseline.failing + self._baseline.passing
        rows = self._edit_runner.run(edits, [one.within(_LATER_SECONDS) for one in known], stop_at_hang=True)
        return list(compress(edits, map(all, self._edit_runner.judge([one.case for one in known], rows))))


class TemplatesBuilder(Builder):
    def __init__(self, policy: BuilderPolicy) -> None:
        """The search reads its limits from the runner."""

    def check(self, root: Path) -> str:
        return "the built-in search needs no model"

    def propose(self, task: BuildTask, build_folder: BuildFolder) -> Proposal:
        if reason := _why_not_to_search(task):
            return Proposal(summary=reason, obstacle=Obstacle.GAVE_UP)
        inputs = _digest_of_inputs(task, build_folder)
        for earlier in task.reflections:
            if earlier.searched == inputs:
                summary = (
                    f"nothing has changed since attempt {earlier.attempt}, when {earlier.failure.reason}"
                )
                return Proposal(summary=summary, obstacle=earlier.failure.obstacle)
        return _search(inputs, task, build_folder, build_folder.runner.policy.builder.timeout_seconds)


def quick_search(task: BuildTask, build_folder: BuildFolder) -> Proposal | None:
    """Before a model is asked. None where there is nothing to search."""
    if _why_not_to_search(task):
        return None
    inputs = _digest_of_inputs(task, build_folder)
    if any(earlier.searched == inputs for earlier in task.reflections):
        return Proposal(summary="searched before", obstacle=Obstacle.GAVE_UP, searched=inputs)
    seconds = min(build_folder.runner.policy.builder.timeout_seconds, _QUICK_SECONDS)
    return _search(inputs, task, build_folder, seconds).model_copy(update={"searched": inputs})


def _search(inputs: str, task: BuildTask, build_folder: BuildFolder, seconds: float) -> Proposal:
    edit_runner = EditRunner(build_folder, time.monotonic() + seconds)
    baseline = Baseline.measure(edit_runner, task)
    if not any(known.result.coverage for known in baseline.failing):
        return _fruitless(
            inputs, edit_runner, "saw no failing case of the replay run a line that may be edited"
        )
    search = Search(edit_runner, baseline)
    spent = task.spent_meanings | {earlier.meaning for earlier in task.tries if earlier.meaning}
    for edit in search.fitting_edits():
        if edit_digest([edit.change()]) not in spent and search.regression.survives(edit):
            (build_folder.folder / edit.source.path).write_bytes(edit.change().after or b"")
            return Proposal(summary=edit.in_words())
    return _fruitless(inputs, edit_runner, f"found no fix among {count(search.tried, 'small edit')}")


def _fruitless(inputs: str, edit_runner: EditRunner, finding: str) -> Proposal:
    obstacle = Obstacle.GAVE_UP
    if not edit_runner.seconds_left:
        obstacle, finding = Obstacle.BUILDER_TIMEOUT, "found no fix within builder.timeout_seconds"
    return Proposal(summary=f"the built-in search {finding}", obstacle=obstacle, searched=inputs)


def _why_not_to_search(task: BuildTask) -> str | None:
    if task.repair:
        return "the built-in search cannot write a builder kit"
    if not task.replay:
        return "the built-in search needs a replay: it cannot work from words alone"
    return None


def _digest_of_inputs(task: BuildTask, build_folder: BuildFolder) -> str:
    """Searches with equal inputs try the same edits on the same cases. The policy is one of the files."""
    files = [
        f"{path!r} {sha256(content)}" for path, content in build_folder.base.read(lambda _: True).items()
    ]
    cases = [case.digest() for case in (*task.replay, *task.public)]
    return sha256(" ".join(files + cases))[:8]
