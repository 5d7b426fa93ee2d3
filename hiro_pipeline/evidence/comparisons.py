"""Running one suite of tests on the base and on a candidate, and repeating what got worse."""

from collections.abc import Callable
from dataclasses import dataclass

from hiro_pipeline.domain.errors import Outage, Snag
from hiro_pipeline.domain.runs import TestResult, TestRun
from hiro_pipeline.evidence.baselines import Baselines
from hiro_pipeline.execution.lab import Lab
from hiro_pipeline.execution.pytest_runs import Selection
from hiro_pipeline.execution.trees import Tree
from hiro_pipeline.gates.paired.blame import ROUNDS, Sides, Standing, Suspect, after_repeat
from hiro_pipeline.gates.paired.regressions import Comparison
from hiro_pipeline.gates.pairing import Pair, pair_up


@dataclass(frozen=True)
class Matchup:
    lab: Lab
    base: Tree
    candidate: Tree
    arguments: tuple[str, ...]

    def run(self, baselines: Baselines) -> Sides:
        return self.lab.side_by_side(
            lambda: baselines.outcomes(self.lab, self.base, self.arguments),
            lambda: self.lab.tests(self.candidate, Selection(self.arguments)),
        )

    def compare(self, first: Sides, counts: Callable[[Pair], bool]) -> Comparison:
        """`counts` picks the tests that the patch may be blamed for."""
        baseline, candidate = first = self._undisturbed(*first)
        if baseline.fault or candidate.fault:
            return Comparison(baseline, candidate)
        suspects = [Suspect(pair) for pair in pair_up(baseline.tests, candidate.tests) if counts(pair)]
        for kind in (Standing.REPEAT_ALONE, Standing.REPEAT_IN_THE_SUITE):
            while waiting := _standing(suspects, kind):
                again = self._repeat(waiting if kind is Standing.REPEAT_ALONE else None)
                suspects = after_repeat(suspects, kind, first, again)
        flaky = tuple(pair.test.id for pair in _standing(suspects, Standing.FLAKY))
        return Comparison(baseline, candidate, _standing(suspects, Standing.BLAMED), flaky)

    def _undisturbed(self, baseline: TestRun, candidate: TestRun) -> Sides:
        """If the base's run broke off, those beside it may have starved it, and each other too."""
        if not baseline.broke_off:
            return baseline, candidate
        self.lab.wait_for_early_runs()
        if (baseline := self._run(self.base, None)).broke_off:
            raise self._base_breaks_off(baseline)
        return baseline, self._run(self.candidate, None) if candidate.broke_off else candidate

    def _base_breaks_off(self, baseline: TestRun) -> Outage:
        policy = self.lab.policy
        if self.arguments in (policy.regression, policy.suites.security, policy.canary_tests(None)):
            return Outage(f"no patch can be judged while the base's own tests break off: {baseline.fault}")
        return Snag(f"its tests under canary.mechanisms break off on the base: {baseline.fault}")

    def _repeat(self, only: tuple[Pair, ...] | None) -> Sides:
        on_base = None if only is None else [pair.before for pair in only if pair.before]
        with_patch = None if only is None else [pair.after or pair.test for pair in only]
        return self.lab.side_by_side(
            lambda: self._run(self.base, on_base), lambda: self._run(self.candidate, with_patch)
        )

    def _run(self, tree: Tree, only: list[TestResult] | None) -> TestRun:
        if only is None:
            return self.lab.tests(tree, Selection(self.arguments))
        ids = [test.id for test in only]
        files = sorted({name.partition("::")[0] or "." for name in ids})
        selection = Selection(self.arguments, files=files, only=ids, rounds=ROUNDS)
        return self.lab.tests(tree, selection) if only else TestRun()


def _standing(suspects: list[Suspect], standing: Standing) -> tuple[Pair, ...]:
    return tuple(suspect.pair for suspect in suspects if suspect.standing is standing)
