"""The limits on what a suite of cases may lose: in all, in each category, and in each invariant."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.verdicts import ROUNDING, Gate, SuiteName


class SuiteGates(NamedTuple):
    score: Gate
    categories: Gate
    invariants: Gate


GATES: dict[SuiteName, SuiteGates] = {
    "public": SuiteGates(Gate.PUBLIC_SCORE, Gate.PUBLIC_CATEGORIES, Gate.PUBLIC_INVARIANTS),
    "held_out": SuiteGates(Gate.HELD_OUT_SCORE, Gate.HELD_OUT_CATEGORIES, Gate.HELD_OUT_INVARIANTS),
}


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

    gate: Gate
    name: str
    members: tuple[int, ...]
    """Positions in the suite."""
    limit: float

    def drop(self, tallies: Sequence[Tally]) -> float:
        return weighted_drop([tallies[member] for member in self.members])

    def is_breached(self, tallies: Sequence[Tally]) -> bool:
        return self.drop(tallies) > self.limit + ROUNDING


def groups_of(suite: SuiteName, tallies: Sequence[Tally], category_drop: float) -> list[Group]:
    score, categories, invariants = GATES[suite]
    cases = [tally.case for tally in tallies]
    # The heaviest case of all would let many light ones go. One of those that dropped is the allowance.
    fallen = [tally.case.weight for tally in tallies if tally.drop > 0]
    one_case = max(fallen, default=min(case.weight for case in cases)) / sum(case.weight for case in cases)
    return [
        Group(score, "the score", tuple(range(len(cases))), one_case),
        *(Group(categories, name, tuple(rows), category_drop) for name, rows in by_category(cases).items()),
        *(Group(invariants, case.id, (row,), 0) for row, case in enumerate(cases) if case.invariant),
    ]


def by_category(cases: Sequence[Case]) -> dict[str, list[int]]:
    rows: defaultdict[str, list[int]] = defaultdict(list)
    for row, case in enumerate(cases):
        rows[case.category].append(row)
    return dict(sorted(rows.items()))


def weighted_drop(tallies: Sequence[Tally]) -> float:
    return sum(tally.case.weight * tally.drop for tally in tallies) / sum(t.case.weight for t in tallies)
