"""The gates that compare one suite of tests on the base and with a patch."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from hiro_pipeline.gates.failures import account_of
from hiro_pipeline.gates.pairing import Pair, has, pair_up
from hiro_pipeline.records.runs import TestRun
from hiro_pipeline.records.text import clip, count, name_some
from hiro_pipeline.records.verdicts import Gate, GateResult, Outcome

_SHOWN_IN_FULL = 5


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


def judge_tests(gate: Gate, comparison: Comparison, *, may_be_empty: bool = False) -> GateResult:
    baseline, candidate = comparison.baseline, comparison.candidate
    if baseline.fault:
        return gate.answer(Outcome.ERROR, f"on the base, {baseline.fault}", baseline.output)
    if candidate.fault:
        # A failed security gate ends an idea for good, which takes a test that was seen to fail.
        outcome = Outcome.INCONCLUSIVE if gate is Gate.SECURITY else Outcome.FAIL
        return gate.answer(
            outcome, f"with the patch, {candidate.fault}; {comparison.counts}", candidate.output
        )
    if gate is Gate.SECURITY and comparison.blamed and all(p.passes_unexpectedly for p in comparison.blamed):
        tests = name_some(pair.test.id for pair in comparison.blamed)
        return gate.answer(
            Outcome.INCONCLUSIVE, f"now passing, but still marked as expected to fail: {tests}"
        )
    if comparison.blamed:
        return _blame(gate, comparison)
    passed = candidate.having("passed")
    if not passed and not may_be_empty:
        reason = f"no test passed with the patch, and an empty suite is no evidence; {comparison.counts}"
        return gate.answer(Outcome.INCONCLUSIVE, reason, candidate.output)
    notes = [f"{count(len(passed), 'test')} passed, with no new failure", comparison.counts]
    if red := [test.id for test in baseline.having("failed")]:
        notes.append(f"already failing on the base: {name_some(red)}")
    if comparison.flaky:
        notes.append(f"flaky, so not blamed: {name_some(comparison.flaky)}")
    return gate.within(0, 0, "; ".join(notes))


def _blame(gate: Gate, comparison: Comparison) -> GateResult:
    # A file that cannot be collected explains the tests that vanish with it, so failures come first.
    pairs = sorted(comparison.blamed, key=lambda pair: not has("failed", pair.after))
    summary = name_some(f"{pair.test.id} {_fate(pair)}" for pair in pairs)
    detail = [_account(pair) for pair in pairs[:_SHOWN_IN_FULL]]
    detail += [f"{pair.test.id} {_fate(pair)}" for pair in pairs[_SHOWN_IN_FULL:]]
    return gate.within(
        len(pairs),
        0,
        f"{count(len(pairs), 'new failure')}: {summary}; {comparison.counts}",
        "\n".join(detail),
    )


def _fate(pair: Pair) -> str:
    if pair.after is None:
        return "no longer runs"
    return f"fails ({clip(str(pair.after.errors[0]), 120)})" if pair.after.errors else "is now skipped"


def _account(pair: Pair) -> str:
    if pair.after and pair.after.errors:
        return clip(account_of(pair.after), 700) + "\n"
    return f"{pair.test.id} {_fate(pair)}"
