"""The gates that ask the target's own commands and tests whether a patch breaks anything."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from hiro_pipeline.gates.comparisons import Matchup
from hiro_pipeline.gates.environment import ensure_some_ran
from hiro_pipeline.gates.paired.commands import FailedCommand, judge_commands
from hiro_pipeline.gates.paired.promises import judge_promises, rewritten, weakened
from hiro_pipeline.gates.paired.regressions import Comparison, judge_tests
from hiro_pipeline.gates.paired.suite_source import SuiteSource
from hiro_pipeline.gates.paired.versions import Versions
from hiro_pipeline.gates.pairing import Pair, has, pair_up
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.layout import Role
from hiro_pipeline.records.runs import TestRun
from hiro_pipeline.records.text import clip, one_line
from hiro_pipeline.records.verdicts import Gate, GateResult
from hiro_pipeline.sandbox.baselines import Baselines
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner
from hiro_pipeline.sandbox.runs import Selection


@dataclass(frozen=True)
class _Trial:
    """One suite: as the base has it, and as the patch has it."""

    old: Comparison
    own: Comparison
    rewritten: list[Pair]
    weakened: list[str]


@dataclass
class Breakage:
    runner: Runner
    base: Tree
    versions: Versions
    baselines: Baselines
    excused: tuple[str, ...] = field(default=(), init=False)
    flaky: tuple[str, ...] = field(default=(), init=False)
    compared: dict[tuple[str, ...], Comparison] = field(default_factory=dict, init=False)
    """The base's tests against the patch, by pytest arguments."""
    revived: set[str] = field(default_factory=set, init=False)
    """The base's tests that pass only in the patch's own version."""

    def gates(self) -> Iterator[GateResult]:
        yield self._commands()
        trials = []
        if security := self.runner.policy.suites.security:
            trials.append(self._try(security, None))
            # Rewriting a security test excuses nothing, but a hole that is closed may lose its mark.
            closed = [pair.test.id for pair in trials[-1].rewritten if pair.passes_unexpectedly]
            yield judge_tests(Gate.SECURITY, trials[-1].old.excusing(closed), may_be_empty=bool(closed))
        else:
            yield Gate.SECURITY.not_configured("suites.security is empty")
        trials.append(
            regression := self._try(
                self.runner.policy.regression, self.versions.own_files(self.old_source.files)
            )
        )
        ensure_some_ran(regression.old.baseline, regression.old.candidate)
        broken = [pair.test.id for pair in regression.rewritten if pair.stops_passing]
        unexcused = regression.old.excusing([pair.test.id for pair in regression.rewritten])
        yield judge_tests(Gate.REGRESSION, unexcused, may_be_empty=bool(broken))
        yield self._own_tests(trials)
        given_up = sorted({test for trial in trials for test in trial.weakened} - set(broken))
        self.excused = (*broken, *given_up)
        yield judge_promises(broken, given_up)

    def _commands(self) -> GateResult:
        commands, failures = self.runner.policy.suites.commands, []
        for name, command in commands.items():
            child = self.runner.tool(self.base.changed(self.versions.changes), command)
            if child.exit_code:
                on_base = self.runner.tool(self.base, command)
                if on_base.exit_code and on_base.gave_no_answer:
                    said = clip(one_line(on_base.output), 300)
                    raise RetryLater(
                        f"suites.commands.{name} cannot check the base: it {on_base.ending}: {said}"
                    )
                answers = not child.gave_no_answer
                failures.append(
                    FailedCommand(name, child.ending, child.output, on_base.exit_code != 0, answers)
                )
        return judge_commands(list(commands), failures)

    def _own_tests(self, trials: list[_Trial]) -> GateResult:
        if not self.versions.tests:
            return Gate.OWN_TESTS.not_configured("the patch changes no test")
        answers = [judge_tests(Gate.OWN_TESTS, trial.own, may_be_empty=True) for trial in trials]
        return next((answer for answer in answers if answer.blocks), answers[-1])

    def _try(self, arguments: tuple[str, ...], files: list[str] | None) -> _Trial:
        """`files` are the only ones in which the patch's own version can differ, where that is known."""
        old = Matchup(self.runner, self.base, self.base.changed(self.versions.under_the_old_tests), arguments)
        own = replace(old, candidate=self.base.changed(self.versions.changes))
        first, ran = self.runner.side_by_side(
            lambda: old.run(self.baselines), lambda: self._run_own(own, files)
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
        self.revived |= {p.test.id for p in steady if has("passed", p.after) and not has("passed", p.before)}
        given_up = weakened(steady, comparison.candidate, self.old_source, self.versions.tests)
        return _Trial(comparison, own_comparison, excusable, given_up)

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
