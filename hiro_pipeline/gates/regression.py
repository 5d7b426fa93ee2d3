"""The gates that ask the target's own tests whether a patch breaks anything."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.contrast.failures import account_of, files_of
from hiro_pipeline.gates.idle_tests import ensure_some_ran
from hiro_pipeline.gates.paired_tests import Comparison, Matchup, Pair, has, pair_up
from hiro_pipeline.gates.promises.suite_source import SuiteSource
from hiro_pipeline.gates.versions import Versions
from hiro_pipeline.records.layout import Role
from hiro_pipeline.records.runs import TestRun
from hiro_pipeline.records.text import clip, count, name_some
from hiro_pipeline.records.verdicts import Judgement, Outcome
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner
from hiro_pipeline.sandbox.runs import Selection

_SHOWN_IN_FULL = 5


def collect_security(context: GateContext) -> Judgement:
    if (trial := context.once(SuiteTrials).security) is None:
        return Judgement.not_configured("suites.security is empty")
    # Rewriting a security test excuses nothing, but a hole that is closed may lose its mark.
    closed = [pair.test.id for pair in trial.rewritten if pair.passes_unexpectedly]
    return judge_tests(trial.old.excusing(closed), may_be_empty=bool(closed), is_security=True)


def collect_regression(context: GateContext) -> Judgement:
    trial = context.once(SuiteTrials).regression
    ensure_some_ran(trial.old.baseline, trial.old.candidate)
    unexcused = trial.old.excusing([pair.test.id for pair in trial.rewritten])
    return judge_tests(unexcused, may_be_empty=bool(trial.broken))


def collect_own_tests(context: GateContext) -> Judgement:
    suites = context.once(SuiteTrials)
    if not suites.versions.tests:
        return Judgement.not_configured("the patch changes no test")
    answers = [judge_tests(trial.own, may_be_empty=True) for trial in suites.trials]
    return next((answer for answer in answers if answer.blocks), answers[-1])


def collect_full_suite(context: GateContext) -> Judgement:
    """The governor's own run of every test, on the commit that it is about to promote."""
    runner, commit, waived = context.runner, context.patched, set(context.excused)
    edits_tests = _tests_in(runner, context.base) != _tests_in(runner, commit)

    def counts(pair: Pair) -> bool:
        # The evaluation has ruled on tests that the patch renames or removes. An excuse covers a
        # test's going away, never its failing in the version that is promoted.
        is_accounted_for = pair.test.id in waived or (pair.after is None and edits_tests)
        return pair.starts_failing or (pair.stops_passing and not is_accounted_for)

    def run(arguments: tuple[str, ...]) -> Judgement:
        matchup = Matchup(runner, context.base, commit, arguments)
        return judge_tests(matchup.compare(matchup.run(context.workspace.baselines), counts))

    if context.policy.suites.security and (security := run(context.policy.suites.security)).blocks:
        return security
    return run(context.policy.regression)


def _tests_in(runner: Runner, tree: Tree) -> dict[str, bytes]:
    return tree.read(lambda path: runner.layout.role_in(tree.export, path) is Role.TEST)


@dataclass(frozen=True)
class SuiteTrial:
    """One suite: as the base has it, and as the patch has it."""

    old: Comparison
    own: Comparison
    rewritten: list[Pair]
    steady: list[Pair]
    """The base's run beside that of the patch's own version, less the flaky tests."""

    @property
    def broken(self) -> list[str]:
        return [pair.test.id for pair in self.rewritten if pair.stops_passing]


class SuiteTrials:
    """Each suite is run when a gate first asks for it."""

    def __init__(self, context: GateContext) -> None:
        self.workspace, self.versions = context.workspace, context.versions
        self.runner, self.base = context.runner, context.base
        self.flaky: tuple[str, ...] = ()
        self.compared: dict[tuple[str, ...], Comparison] = {}
        """The base's tests against the patch, by pytest arguments."""

    @cached_property
    def security(self) -> SuiteTrial | None:
        arguments = self.workspace.policy.suites.security
        return self._try(arguments, None) if arguments else None

    @cached_property
    def regression(self) -> SuiteTrial:
        return self._try(self.workspace.policy.regression, self.own_files)

    @property
    def own_files(self) -> list[str] | None:
        return self.versions.own_files(self.old_source.files)

    @property
    def trials(self) -> list[SuiteTrial]:
        return [trial for trial in (self.security, self.regression) if trial]

    def _try(self, arguments: tuple[str, ...], files: list[str] | None) -> SuiteTrial:
        """`files` are the only ones in which the patch's own version can differ, where that is known."""
        old = Matchup(self.runner, self.base, self.base.changed(self.versions.under_the_old_tests), arguments)
        own = replace(old, candidate=self.base.changed(self.versions.changes))
        first, ran = self.runner.side_by_side(
            lambda: old.run(self.workspace.baselines), lambda: self._run_own(own, files)
        )
        own_run, files = ran
        comparison = self.compared[arguments] = old.compare(first, lambda pair: pair.worsens)
        if first[0].broke_off and own_run.broke_off:
            own_run, files = self._run_own(own, files)
        baseline = comparison.baseline if files is None else _within(comparison.baseline, files)
        excusable = rewritten(comparison.blamed, self.versions, baseline, own_run)
        # Once a gate before it is lost, the patch's own version is not worth any repeats.
        is_moot = len(excusable) < len(comparison.blamed)
        own_comparison = own.compare((baseline, own_run), lambda pair: pair.starts_failing and not is_moot)
        self.flaky = tuple(dict.fromkeys([*self.flaky, *comparison.flaky, *own_comparison.flaky]))
        steady = [pair for pair in pair_up(baseline.tests, own_run.tests) if pair.test.id not in self.flaky]
        return SuiteTrial(comparison, own_comparison, excusable, steady)

    def _run_own(self, own: Matchup, files: list[str] | None) -> tuple[TestRun, list[str] | None]:
        if not self.versions.tests:
            return TestRun(), []
        if files is not None:
            run = self.runner.tests(own.candidate, Selection(own.arguments, files=files))
            # A file that fails alone may need the others, or may not belong to this suite at all.
            if not run.fault and not run.having("failed"):
                return run, files
        return self.runner.tests(own.candidate, Selection(own.arguments)), None

    @cached_property
    def old_source(self) -> SuiteSource:
        def may_import_a_test(path: str) -> bool:
            return path.endswith(".py") and self.runner.layout.role(path) in (Role.TEST, Role.PROTECTED)

        return SuiteSource(self.base.read(may_import_a_test))


def _within(run: TestRun, files: list[str]) -> TestRun:
    return TestRun(tests=tuple(test for test in run.tests if test.id.partition("::")[0] in files))


def rewritten(blamed: Sequence[Pair], versions: Versions, baseline: TestRun, own: TestRun) -> list[Pair]:
    """The broken tests that the patch's own version of the tests no longer fails."""
    still_failing = {pair.test.id for pair in pair_up(baseline.tests, own.tests) if has("failed", pair.after)}
    return [
        pair
        for pair in blamed
        if versions.rewrites(files_of(pair.test)) and pair.test.id not in still_failing
    ]


def judge_tests(
    comparison: Comparison, *, may_be_empty: bool = False, is_security: bool = False
) -> Judgement:
    baseline, candidate = comparison.baseline, comparison.candidate
    if baseline.fault:
        return Judgement.of(Outcome.ERROR, f"on the base, {baseline.fault}", baseline.output)
    if candidate.fault:
        # A failed security gate ends an idea for good, which takes a test that was seen to fail.
        outcome = Outcome.INCONCLUSIVE if is_security else Outcome.FAIL
        return Judgement.of(
            outcome, f"with the patch, {candidate.fault}; {comparison.counts}", candidate.output
        )
    if is_security and comparison.blamed and all(p.passes_unexpectedly for p in comparison.blamed):
        tests = name_some(pair.test.id for pair in comparison.blamed)
        return Judgement.of(
            Outcome.INCONCLUSIVE, f"now passing, but still marked as expected to fail: {tests}"
        )
    if comparison.blamed:
        return _blame(comparison)
    passed = candidate.having("passed")
    if not passed and not may_be_empty:
        reason = f"no test passed with the patch, and an empty suite is no evidence; {comparison.counts}"
        return Judgement.of(Outcome.INCONCLUSIVE, reason, candidate.output)
    notes = [f"{count(len(passed), 'test')} passed, with no new failure", comparison.counts]
    if red := [test.id for test in baseline.having("failed")]:
        notes.append(f"already failing on the base: {name_some(red)}")
    if comparison.flaky:
        notes.append(f"flaky, so not blamed: {name_some(comparison.flaky)}")
    return Judgement.within(0, 0, "; ".join(notes))


def _blame(comparison: Comparison) -> Judgement:
    # A file that cannot be collected explains the tests that vanish with it, so failures come first.
    pairs = sorted(comparison.blamed, key=lambda pair: not has("failed", pair.after))
    summary = name_some(f"{pair.test.id} {_fate(pair)}" for pair in pairs)
    detail = [_account(pair) for pair in pairs[:_SHOWN_IN_FULL]]
    detail += [f"{pair.test.id} {_fate(pair)}" for pair in pairs[_SHOWN_IN_FULL:]]
    return Judgement.within(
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
