"""One suite of cases, run on both sides in turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

from hiro_pipeline.gates.paired.scores import Tally, by_category
from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.runs import CaseResult, CaseRun
from hiro_pipeline.records.verdicts import Aggregate, Measurement, Side, SuiteName, SuiteRun

ORDER: tuple[Side, ...] = ("baseline", "candidate", "candidate", "baseline", "baseline", "candidate")
"""Neither side always goes first, so a machine that warms up or slows down favours neither."""


@dataclass(frozen=True)
class SuiteRuns:
    suite: SuiteName
    cases: Sequence[Case]
    runs: Sequence[CaseRun]
    """In the `ORDER`."""

    def of(self, side: Side) -> list[CaseRun]:
        return [run for turn, run in zip(ORDER, self.runs, strict=True) if turn == side]

    @cached_property
    def tallies(self) -> list[Tally]:
        return tally(self.cases, self.of("baseline"), self.of("candidate"))

    @property
    def is_noisy(self) -> bool:
        """Whether any case gave two answers on one side."""
        within_a_run = any(0 < result.passes < result.calls for run in self.runs for result in run.results)
        return within_a_run or any(0 < held < t.runs for t in self.tallies for held in (t.base, t.candidate))

    @cached_property
    def timed(self) -> list[int]:
        """Only cases that always held are timed: a crash is quick, and its fix is no slowdown."""
        return [row for row, t in enumerate(self.tallies) if t.base == t.candidate == t.runs]

    def p95_ms(self, runs: Sequence[CaseRun]) -> float:
        """Each case counts with its best time in these runs, since a busy machine only ever adds time."""
        times = sorted(min(run.results[row].seconds for run in runs) for row in self.timed)
        return 1000 * times[ceil(0.95 * len(times)) - 1] if times else 0

    def measurement(self) -> Measurement:
        everything = range(len(self.cases))
        return Measurement(
            suite=self.suite,
            cases=len(self.cases),
            runs=tuple(
                SuiteRun(
                    id=run.id, side=side, score=self._score([run], everything), p95_ms=self.p95_ms([run])
                )
                for side, run in zip(ORDER, self.runs, strict=True)
            ),
            baseline=self._aggregate(self.of("baseline")),
            candidate=self._aggregate(self.of("candidate")),
        )

    def _aggregate(self, runs: Sequence[CaseRun]) -> Aggregate:
        return Aggregate(
            score=self._score(runs, range(len(self.cases))),
            categories={name: self._score(runs, rows) for name, rows in by_category(self.cases).items()},
            p95_ms=self.p95_ms(runs),
        )

    def _score(self, runs: Sequence[CaseRun], rows: Sequence[int]) -> float:
        held = sum(self.cases[row].weight for run in runs for row in rows if run.results[row].held)
        return held / (len(runs) * sum(self.cases[row].weight for row in rows))

    def first_miss(self, row: int) -> CaseResult | None:
        return next((run.results[row] for run in self.of("candidate") if not run.results[row].held), None)


def tally(cases: Sequence[Case], base: Sequence[CaseRun], candidate: Sequence[CaseRun]) -> list[Tally]:
    def held(runs: Sequence[CaseRun], row: int) -> int:
        return sum(run.results[row].held for run in runs)

    return [Tally(case, len(base), held(base, row), held(candidate, row)) for row, case in enumerate(cases)]
