"""Whether a test that got worse did so because of the patch, judged from repeats on both sides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from hiro_pipeline.gates.pairing import Pair, found_again, has
from hiro_pipeline.records.runs import TestResult, TestRun

ROUNDS = 5
"""A repeat runs quick tests this often in its one process, which costs next to nothing."""
_REPEATS_IF_STEADY = 2
_REPEATS = 5
_REPEATS_IF_INTERMITTENT = 20

Sides = tuple[TestRun, TestRun]
"""The base's run, then the candidate's."""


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
    def idea_state(self) -> Blame:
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

    return [entered(suspect) if suspect.idea_state is kind else suspect for suspect in suspects]


def _is_steady(test: TestResult | None, run: TestRun) -> bool:
    return test is not None and run.rounds >= ROUNDS and test.id not in run.unsteady


def _misses_on_base(first: TestResult | None, now: TestResult | None, run: TestRun) -> bool:
    # A repeat that broke off before it reached the test says nothing, so it must not acquit the patch.
    if first is None or (now is None and run.fault):
        return False
    return not has("passed", now) if first.outcome == "passed" else has("failed", now)
