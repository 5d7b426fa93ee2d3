"""One suite of tests on the base and on a candidate: pairing the tests, and repeating what got worse."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from operator import attrgetter

from hiro_pipeline.records.errors import RetryLater, RetryOrSetAside
from hiro_pipeline.records.runs import TestResult, TestRun
from hiro_pipeline.sandbox.baselines import Baselines
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner
from hiro_pipeline.sandbox.runs import Selection

Likeness = Callable[[TestResult], Hashable]

_UNEXPECTED_PASS = re.compile(r"^(\[XPASS\(strict\)\]|Unexpected success)", re.MULTILINE)
_SURER_FIRST: tuple[Likeness, ...] = (
    lambda test: (test.id, test.row),
    lambda test: (test.function, test.row or test.id),
    lambda test: test.id,
)
# Parameters that come from production code or from the clock change both the id and the row.
_ANY_ROW: Likeness = attrgetter("function")


ROUNDS = 5
"""A repeat runs quick tests this often in its one process, which costs next to nothing."""
_REPEATS_IF_STEADY = 2
_REPEATS = 5
_REPEATS_IF_INTERMITTENT = 20

Sides = tuple[TestRun, TestRun]
"""The base's run, then the candidate's."""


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


@dataclass(frozen=True)
class Comparison:
    baseline: TestRun
    candidate: TestRun
    blamed: tuple[Pair, ...] = ()
    flaky: tuple[str, ...] = ()

    @cached_property
    def idle(self) -> list[Pair]:
        """The tests that pass on neither side, and so say nothing of the patch."""
        pairs = pair_up(self.baseline.tests, self.candidate.tests)
        return [
            p for p in pairs if p.before and p.after and "passed" not in (p.before.outcome, p.after.outcome)
        ]

    @property
    def skipped(self) -> int:
        """A run that broke off has not reached all its skips."""
        return len((self.baseline if self.candidate.fault else self.candidate).having("skipped"))

    @property
    def already_red(self) -> int:
        return len(self.baseline.having("failed"))

    @property
    def counts(self) -> str:
        return f"{self.skipped} skipped, {self.already_red} already red"

    def excusing(self, ids: Collection[str]) -> "Comparison":
        excused = set(ids)
        return replace(self, blamed=tuple(pair for pair in self.blamed if pair.test.id not in excused))


class Blame(Enum):
    REPEAT_ALONE = auto()
    REPEAT_IN_THE_SUITE = auto()
    BLAMED = auto()
    FLAKY = auto()


@dataclass(frozen=True)
class Misses:
    """Where a test fell short in one repeat."""

    base: bool
    candidate: bool
    steady: bool = False
    """It came out the same in all the rounds, on each side."""


@dataclass(frozen=True)
class WorsenedTest:
    pair: Pair
    alone: tuple[Misses, ...] = ()
    in_the_suite: Misses | None = None

    @property
    def standing(self) -> Blame:
        """The patch is blamed if the test fails twice with it, and never without it."""
        if whole := self.in_the_suite:
            return Blame.BLAMED if whole.candidate and not whole.base else Blame.FLAKY
        repeats = len(self.alone)
        base, candidate = sum(m.base for m in self.alone), sum(m.candidate for m in self.alone)
        if 0 < base < repeats:
            return Blame.FLAKY
        is_plain = not base and candidate == repeats and all(m.steady for m in self.alone)
        if repeats < (_REPEATS_IF_STEADY if is_plain else _REPEATS):
            return Blame.REPEAT_ALONE
        # Always missing on the base, or never with the patch: it may depend on the tests before it.
        if base or not candidate:
            return Blame.REPEAT_IN_THE_SUITE
        # A test that fails only now and then gets more chances to do the same on the base.
        if candidate < repeats < _REPEATS_IF_INTERMITTENT:
            return Blame.REPEAT_ALONE
        return Blame.BLAMED


def after_repeat(
    suspects: Sequence[WorsenedTest], kind: Blame, first: Sides, again: Sides
) -> list[WorsenedTest]:
    """Enter a repeat for each suspect that was waiting for one of this kind."""
    on_base = found_again(first[0].tests, again[0], any_row=True)
    with_patch = found_again(first[1].tests, again[1], any_row=True)
    returned = found_again(first[0].tests, again[1], any_row=True)

    def entered(suspect: WorsenedTest) -> WorsenedTest:
        pair = suspect.pair
        now = with_patch[pair.after.id] if pair.after else returned[pair.test.id]
        then = on_base.get(pair.test.id) if pair.before else None
        misses = Misses(
            base=_misses_on_base(pair.before, then, again[0]),
            candidate=has("failed", now) if pair.test.phase == "collect" else not has("passed", now),
            steady=_is_steady(now, again[1]) and (not pair.before or _is_steady(then, again[0])),
        )
        if kind is Blame.REPEAT_ALONE:
            return replace(suspect, alone=(*suspect.alone, misses))
        return replace(suspect, in_the_suite=misses)

    return [entered(suspect) if suspect.standing is kind else suspect for suspect in suspects]


def _is_steady(test: TestResult | None, run: TestRun) -> bool:
    return test is not None and run.rounds >= ROUNDS and test.id not in run.unsteady


def _misses_on_base(first: TestResult | None, now: TestResult | None, run: TestRun) -> bool:
    # A repeat that broke off before it reached the test says nothing, so it must not acquit the patch.
    if first is None or (now is None and run.fault):
        return False
    return not has("passed", now) if first.outcome == "passed" else has("failed", now)


@dataclass(frozen=True)
class Matchup:
    runner: Runner
    base: Tree
    candidate: Tree
    arguments: tuple[str, ...]

    def run(self, baselines: Baselines) -> Sides:
        return self.runner.side_by_side(
            lambda: baselines.outcomes(self.runner, self.base, self.arguments),
            lambda: self.runner.tests(self.candidate, Selection(self.arguments)),
        )

    def compare(self, first: Sides, counts: Callable[[Pair], bool]) -> Comparison:
        """`counts` picks the tests that the patch may be blamed for."""
        baseline, candidate = first = self._undisturbed(*first)
        if baseline.fault or candidate.fault:
            return Comparison(baseline, candidate)
        suspects = [WorsenedTest(pair) for pair in pair_up(baseline.tests, candidate.tests) if counts(pair)]
        for kind in (Blame.REPEAT_ALONE, Blame.REPEAT_IN_THE_SUITE):
            while waiting := _judged_as(suspects, kind):
                again = self._repeat(waiting if kind is Blame.REPEAT_ALONE else None)
                suspects = after_repeat(suspects, kind, first, again)
        flaky = tuple(pair.test.id for pair in _judged_as(suspects, Blame.FLAKY))
        return Comparison(baseline, candidate, _judged_as(suspects, Blame.BLAMED), flaky)

    def _undisturbed(self, baseline: TestRun, candidate: TestRun) -> Sides:
        """If the base's run broke off, those beside it may have starved it, and each other too."""
        if not baseline.broke_off:
            return baseline, candidate
        self.runner.wait_for_early_runs()
        if (baseline := self._run(self.base, None)).broke_off:
            raise self._base_breaks_off(baseline)
        return baseline, self._run(self.candidate, None) if candidate.broke_off else candidate

    def _base_breaks_off(self, baseline: TestRun) -> RetryLater:
        policy = self.runner.policy
        if self.arguments in (policy.regression, policy.suites.security, policy.canary_tests(None)):
            return RetryLater(
                f"no patch can be judged while the base's own tests break off: {baseline.fault}"
            )
        return RetryOrSetAside(f"its tests under canary.mechanisms break off on the base: {baseline.fault}")

    def _repeat(self, only: tuple[Pair, ...] | None) -> Sides:
        on_base = None if only is None else [pair.before for pair in only if pair.before]
        with_patch = None if only is None else [pair.after or pair.test for pair in only]
        return self.runner.side_by_side(
            lambda: self._run(self.base, on_base), lambda: self._run(self.candidate, with_patch)
        )

    def _run(self, tree: Tree, only: list[TestResult] | None) -> TestRun:
        if only is None:
            return self.runner.tests(tree, Selection(self.arguments))
        ids = [test.id for test in only]
        files = sorted({name.partition("::")[0] or "." for name in ids})
        selection = Selection(self.arguments, files=files, only=ids, rounds=ROUNDS)
        return self.runner.tests(tree, selection) if only else TestRun()


def _judged_as(suspects: list[WorsenedTest], standing: Blame) -> tuple[Pair, ...]:
    return tuple(suspect.pair for suspect in suspects if suspect.standing is standing)
