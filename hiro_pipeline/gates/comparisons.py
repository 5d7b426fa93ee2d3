"""Running one suite of tests on the base and on a candidate, and repeating what got worse."""

from collections.abc import Callable
from dataclasses import dataclass

from hiro_pipeline.gates.paired.blame import ROUNDS, Blame, Sides, WorsenedTest, after_repeat
from hiro_pipeline.gates.paired.regressions import Comparison
from hiro_pipeline.gates.pairing import Pair, pair_up
from hiro_pipeline.records.errors import RetryLater, RetryOrSetAside
from hiro_pipeline.records.runs import TestResult, TestRun
from hiro_pipeline.sandbox.baselines import Baselines
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner
from hiro_pipeline.sandbox.runs import Selection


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
            while waiting := _standing(suspects, kind):
                again = self._repeat(waiting if kind is Blame.REPEAT_ALONE else None)
                suspects = after_repeat(suspects, kind, first, again)
        flaky = tuple(pair.test.id for pair in _standing(suspects, Blame.FLAKY))
        return Comparison(baseline, candidate, _standing(suspects, Blame.BLAMED), flaky)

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


def _standing(suspects: list[WorsenedTest], idea_state: Blame) -> tuple[Pair, ...]:
    return tuple(suspect.pair for suspect in suspects if suspect.idea_state is idea_state)
