"""Finding each test of one run in another, although ids shift when parameters do."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from hiro_pipeline.records.runs import TestResult, TestRun

Likeness = Callable[[TestResult], Hashable]

_UNEXPECTED_PASS = re.compile(r"^(\[XPASS\(strict\)\]|Unexpected success)", re.MULTILINE)
_SURER_FIRST: tuple[Likeness, ...] = (
    lambda test: (test.id, test.row),
    lambda test: (test.function, test.row or test.id),
    lambda test: test.id,
)
# Parameters that come from production code or from the clock change both the id and the row.
_ANY_ROW: Likeness = attrgetter("function")


@dataclass(frozen=True)
class Pair:
    """One test in two runs. It is None in a run that does not have it."""

    before: TestResult | None
    after: TestResult | None

    @property
    def test(self) -> TestResult:
        test = self.before or self.after
        assert test
        return test

    @property
    def stops_passing(self) -> bool:
        return has("passed", self.before) and not has("passed", self.after)

    @property
    def starts_failing(self) -> bool:
        return has("failed", self.after) and not has("failed", self.before)

    @property
    def passes_unexpectedly(self) -> bool:
        """A known bug that is marked as a strict expected failure starts to fail once it is fixed."""
        errors = self.after.errors if self.after and has("skipped", self.before) else ()
        return bool(errors) and all(e.name == "Failed" and _UNEXPECTED_PASS.search(e.message) for e in errors)

    @property
    def worsens(self) -> bool:
        return self.stops_passing or self.starts_failing


def has(outcome: str, test: TestResult | None) -> bool:
    return test is not None and test.outcome == outcome


def pair_up(before: Sequence[TestResult], after: Sequence[TestResult], *, any_row: bool = True) -> list[Pair]:
    """With `any_row`, rows of one function that are left over on both sides stand for each other."""
    partners: dict[int, TestResult] = {}
    free = dict(enumerate(after))
    for key in (*_SURER_FIRST, _ANY_ROW) if any_row else _SURER_FIRST:
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for position, test in free.items():
            waiting[key(test)].append(position)
        for position, test in enumerate(before):
            if position not in partners and (matches := waiting.get(key(test))):
                partners[position] = free.pop(matches.popleft())
    old = [Pair(test, partners.get(position)) for position, test in enumerate(before)]
    return old + [Pair(None, test) for test in free.values()]


def found_again(tests: Sequence[TestResult], run: TestRun, *, any_row: bool) -> dict[str, TestResult | None]:
    """What each of these tests, by its id, did in another run."""
    return {pair.before.id: pair.after for pair in pair_up(tests, run.tests, any_row=any_row) if pair.before}
