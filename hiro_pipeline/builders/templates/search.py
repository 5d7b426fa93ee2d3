"""The search: edits in order of likelihood, sieved through the known cases."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress

from hiro_pipeline.builders.templates.baseline import Baseline
from hiro_pipeline.builders.templates.catalogue import edits_for
from hiro_pipeline.builders.templates.competing_edits import behaviours_of
from hiro_pipeline.builders.templates.edit_runner import EditRunner
from hiro_pipeline.builders.templates.regression import Regression
from hiro_pipeline.builders.templates.source import Mutation
from hiro_pipeline.builders.templates.suspects import rank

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
