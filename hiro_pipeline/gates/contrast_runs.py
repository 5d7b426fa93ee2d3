"""Running a patch's contract with and without its production changes."""

import ast
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from hiro_pipeline.gates.contract import changed_tests
from hiro_pipeline.gates.contrast import ContrastResult, blame_uncollected, judge_contrast, judge_repeat
from hiro_pipeline.gates.docstrings import new_doctests, only_the_doctests
from hiro_pipeline.gates.failures import Credit, files_of, is_hang, lines_expected_to_raise, named_crashes
from hiro_pipeline.gates.statements import difference, lines_to_watch
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange, Role, is_test_module
from hiro_pipeline.records.runs import HANG, TestRun
from hiro_pipeline.records.syntax import parse
from hiro_pipeline.sandbox.folders import Tree, files_in
from hiro_pipeline.sandbox.runner import Runner
from hiro_pipeline.sandbox.runs import Selection

_ROUNDS = 5
_FRESH_RUNS, _FRESH_RUNS_IF_UNSTEADY = 1, 5
_PATIENCE = 6
_TRACING_COST = 20


@dataclass(frozen=True)
class RedAndGreen:
    finding: ContrastResult
    baseline: TestRun
    candidate: TestRun

    @property
    def is_undecided(self) -> bool:
        faults = self.baseline.fault, self.candidate.fault
        return not (self.finding.fail_to_pass or self.finding.doubted or any(faults))


@dataclass(frozen=True)
class ContrastRuns:
    runner: Runner
    base: Tree
    changes: tuple[FileChange, ...]
    idea: Idea
    replay_test: str | None
    replay_seconds: float
    """How long the slowest case of the replay took with the patch, all its calls together."""
    doctests: tuple[FileChange, ...] = ()
    """Production modules as the baseline gets them: the base's code under the patch's examples."""

    def trial(self) -> RedAndGreen:
        sources = [change for change in self._tests if change.is_python and change.after is not None]
        contract = [place for change in sources for place in changed_tests(change)]
        is_contained = all(is_test_module(change.path) for change in sources)
        trial = self._try(self._selection(contract, self._nearby() if is_contained else self._everywhere()))
        # Which tests a changed helper or data file feeds cannot be read off, so then all are asked.
        if trial.is_undecided and not all(is_test_module(change.path) for change in self._tests):
            trial = self._try(self._selection(self._test_files, self._everywhere()))
        if trial.is_undecided:
            trial = replace(trial, finding=blame_uncollected(trial.finding, trial.candidate, self._tests))
        trial = (trial.is_undecided and self._by_doctests()) or trial
        is_empty = trial.is_undecided and not (self._tests or _ran_any(trial.candidate))
        return (is_empty and self._by_red_tests()) or trial

    def _by_red_tests(self) -> RedAndGreen | None:
        """A patch that brings no test may be for one that the base already fails."""
        failed = self.runner.tests(self.base, Selection(self.runner.policy.regression)).having("failed")
        red = [test for test in failed if test.phase == "call" and files_of(test) <= set(self._test_files)]
        files = sorted({test.id.partition("::")[0] for test in red})
        trial = self._try(self._selection(sorted({test.function for test in red}), files))
        return trial if trial.finding.fail_to_pass else None

    def _by_doctests(self) -> RedAndGreen | None:
        documented = list(filter(new_doctests, self.runner.layout.select(self.changes, Role.PRODUCTION)))
        paths = [change.path for change in documented]
        runs = replace(self, doctests=tuple(map(only_the_doctests, documented)))
        trial = runs._try(self._selection(paths, paths))
        return trial if _ran_any(trial.candidate) else None

    def _nearby(self) -> list[str]:
        """The changed test modules, those that may inherit tests from them, and those with marked tests."""
        changed = {change.path for change in self._tests}
        modules = [re.escape(PurePosixPath(c.path).stem) for c in self._tests if c.is_python and c.before]
        clue = re.compile(
            "|".join(["hiro_contract", *(rf"import.*\b{m}\b|\b{m} import" for m in modules)]).encode()
        )
        return [
            path
            for path in filter(is_test_module, self._test_files)
            if path in changed or clue.search((self.base.export / path).read_bytes())
        ]

    def _everywhere(self) -> list[str]:
        folder = self.runner.policy.target.tests
        outside = [path for path in self._test_files if not PurePosixPath(path).is_relative_to(folder)]
        modules = list(filter(is_test_module, outside))
        return modules if len(outside) == len(self._test_files) else [folder, *modules]

    def _selection(self, contract: list[str], files: list[str]) -> Selection:
        policy = self.runner.policy
        can_show_a_hang = self.idea.replay or HANG in named_crashes(self.idea)
        seconds = (
            policy.hang_seconds * (1 if can_show_a_hang else _PATIENCE) + _TRACING_COST * self.replay_seconds
        )
        return Selection(
            policy.regression,
            files=files,
            contract=contract,
            contract_only=True,
            replay_test=self.replay_test,
            rounds=1 if self.replay_test else _ROUNDS,
            hang_seconds=min(seconds, policy.suites.timeout_seconds / 3),
        )

    def _try(self, selection: Selection) -> RedAndGreen:
        baseline, candidate = (TestRun(), TestRun()) if selection.files == [] else self._both(selection)
        replayed = [test for test in baseline.tests if test.id.partition("::")[0] == self.replay_test]
        failing = {path for test in baseline.having("failed") for path in files_of(test)}
        credit = Credit(
            named=named_crashes(self.idea, replayed),
            crashes=self.runner.policy.evidence.crashes,
            keywords=self._keywords(),
            expecting=lines_expected_to_raise(self.base.changed(self._tests).read(failing.__contains__)),
        )
        finding = judge_contrast(baseline, candidate, credit)
        doubted = {test.id.partition("::")[0] for test in finding.doubted}
        if old := sorted(path for path in doubted if (self.base.export / path).is_file()):
            earlier = self.runner.tests(self.base, replace(selection, files=old))
            finding = judge_contrast(baseline, candidate, credit, earlier)
        if not any(test_shown.red in replayed for test_shown in finding.fail_to_pass):
            finding = self._repeated(finding, selection, {*baseline.unsteady, *candidate.unsteady})
        return RedAndGreen(finding, baseline, candidate)

    def _repeated(self, finding: ContrastResult, selection: Selection, unsteady: set[str]) -> ContrastResult:
        """A replay has been called many times by now. Other tests may only have been lucky."""
        # An honest test that leaves state behind is unsteady too, so fresh processes have the last word.
        is_suspect = any(
            {test_shown.red.id, test_shown.green.id} & unsteady for test_shown in finding.fail_to_pass
        )
        for _ in range(_FRESH_RUNS_IF_UNSTEADY if is_suspect else _FRESH_RUNS):
            if not finding.fail_to_pass or any(
                is_hang(test_shown.red.errors[0]) for test_shown in finding.fail_to_pass
            ):
                break
            finding = judge_repeat(finding, *self._both(replace(selection, rounds=1)))
        return finding

    def _both(self, selection: Selection) -> tuple[TestRun, TestRun]:
        before = {change.path: change.after for change in self.doctests}
        tests = {change.path for change in self._tests}
        edits = {
            change.path: difference(replace(change, before=before.get(change.path, change.before)))
            for change in self.changes
            if change.path not in tests
        }
        baseline = self.base.changed([*self._tests, *self.doctests])
        removed = {path: lines_to_watch(edit.removed, edit.added) for path, edit in edits.items()}
        added = {path: lines_to_watch(edit.added, edit.removed) for path, edit in edits.items()}
        runs = self.runner.side_by_side(
            lambda: self.runner.tests(baseline, replace(selection, changed_lines=removed)),
            lambda: self.runner.tests(
                self.base.changed(self.changes), replace(selection, changed_lines=added)
            ),
        )
        errors = [error for run in runs for test in run.tests for error in test.errors]
        # Running out of time means nothing while a whole suite shares the machine.
        is_late = any(map(is_hang, errors)) or any(run.broke_off for run in runs)
        return self._both(selection) if is_late and self.runner.wait_for_early_runs() else runs

    def _keywords(self) -> frozenset[str]:
        modules = filter(None, (parse(change.after) for change in self._tests if change.is_python))
        nodes = [node for module in modules for node in ast.walk(module)]
        return frozenset(
            str(node.arg if isinstance(node, ast.keyword) else node.value)
            for node in nodes
            if isinstance(node, ast.keyword)
            or (isinstance(node, ast.Constant) and isinstance(node.value, str))
        )

    @cached_property
    def _tests(self) -> tuple[FileChange, ...]:
        role = self.runner.layout.role_of
        return tuple(c for c in self.changes if c.path == self.replay_test or role(c) is Role.TEST)

    @cached_property
    def _test_files(self) -> list[str]:
        """As the patch leaves them."""
        export = self.base.export
        old = {path for path in files_in(export) if self.runner.layout.role_in(export, path) is Role.TEST}
        gone = {change.path for change in self._tests if change.after is None}
        return sorted(old.union(change.path for change in self._tests) - gone)


def _ran_any(run: TestRun) -> bool:
    """A module that skips itself is reported whichever tests were asked for."""
    return any((test.outcome, test.phase) != ("skipped", "collect") for test in run.tests)
