"""One suite of cases, run on both sides in turn: its tallies, its limits, and what chance explains."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, sqrt
from statistics import NormalDist, quantiles
from typing import Literal

from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.runs import CaseResult, CaseRun
from hiro_pipeline.records.verdicts import ROUNDING, Aggregate, Measurement, Side, SuiteName, SuiteRun

Measure = Literal["score", "categories", "invariants"]


ORDER: tuple[Side, ...] = ("baseline", "candidate", "candidate", "baseline", "baseline", "candidate")
"""Neither side always goes first, so a machine that warms up or slows down favours neither."""


_FALSE_ALARMS = 0.02
"""The chance that a harmless patch fails any confirmed limit of one suite."""
_RESAMPLES = 2000


@dataclass(frozen=True)
class Tally:
    """How often one case held on each side, in the same number of runs."""

    case: Case
    runs: int
    base: int
    candidate: int

    @property
    def drop(self) -> float:
        return (self.base - self.candidate) / self.runs


@dataclass(frozen=True)
class Group:
    """Cases whose weighted pass rate may fall only so far."""

    measure: Measure
    name: str
    members: tuple[int, ...]
    """Positions in the suite."""
    limit: float

    def drop(self, tallies: Sequence[Tally]) -> float:
        return weighted_drop([tallies[member] for member in self.members])

    def is_breached(self, tallies: Sequence[Tally]) -> bool:
        return self.drop(tallies) > self.limit + ROUNDING


def groups_of(tallies: Sequence[Tally], category_drop: float) -> list[Group]:
    cases = [tally.case for tally in tallies]
    # The heaviest case of all would let many light ones go. One of those that dropped is the allowance.
    fallen = [tally.case.weight for tally in tallies if tally.drop > 0]
    one_case = max(fallen, default=min(case.weight for case in cases)) / sum(case.weight for case in cases)
    return [
        Group("score", "the score", tuple(range(len(cases))), one_case),
        *(Group("categories", name, tuple(rows), category_drop) for name, rows in by_category(cases).items()),
        *(Group("invariants", case.id, (row,), 0) for row, case in enumerate(cases) if case.invariant),
    ]


def by_category(cases: Sequence[Case]) -> dict[str, list[int]]:
    rows: defaultdict[str, list[int]] = defaultdict(list)
    for row, case in enumerate(cases):
        rows[case.category].append(row)
    return dict(sorted(rows.items()))


def weighted_drop(tallies: Sequence[Tally]) -> float:
    return sum(tally.case.weight * tally.drop for tally in tallies) / sum(t.case.weight for t in tallies)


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


def is_beyond_chance(fresh: Sequence[Tally], comparisons: int) -> bool:
    """A one-sided test of the weighted drop, with the risk shared out among the comparisons (Bonferroni).

    The samples must be fresh: those that drew attention to these cases are unlucky by selection.
    """
    drop = sum(tally.case.weight * tally.drop for tally in fresh)
    variance = 0.0
    for tally in fresh:
        pooled = (tally.base + tally.candidate) / (2 * tally.runs)
        variance += tally.case.weight**2 * 2 * pooled * (1 - pooled) / tally.runs
    return drop > NormalDist().inv_cdf(1 - _FALSE_ALARMS / comparisons) * sqrt(variance)


def gain_interval(tallies: Sequence[Tally]) -> tuple[float, float]:
    """The 95% paired bootstrap interval of the weighted gain. The seed is fixed, so a verdict repeats."""
    draw = random.Random(0)
    # As complex numbers, a case's weighted gain and its weight are drawn and summed in one step.
    cases = [complex(-tally.drop * tally.case.weight, tally.case.weight) for tally in tallies]
    totals = (sum(draw.choices(cases, k=len(cases))) for _ in range(_RESAMPLES))
    low, *_, high = quantiles((total.real / total.imag for total in totals), n=40, method="inclusive")
    return low, high
