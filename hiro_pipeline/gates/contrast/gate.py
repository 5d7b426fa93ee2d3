"""Whether the contract is red without the patch and green with it."""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.contrast.contract import changed_tests, new_doctests, only_the_doctests
from hiro_pipeline.gates.contrast.failures import (
    Credit,
    account_of,
    files_of,
    is_hang,
    reports_a_hang,
)
from hiro_pipeline.gates.contrast.new_exceptions import new_exceptions, shows_the_base, with_stand_ins
from hiro_pipeline.gates.paired_tests import found_again, has
from hiro_pipeline.gates.replay import REPEATS
from hiro_pipeline.gates.replay.gate import replay_path, replayed
from hiro_pipeline.gates.statements import difference, lines_to_watch
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange, Role, is_test_module
from hiro_pipeline.records.runs import Raised, TestResult, TestRun
from hiro_pipeline.records.syntax import final_name, parse
from hiro_pipeline.records.text import count, name_some
from hiro_pipeline.records.verdicts import Contrast, Judgement, Outcome
from hiro_pipeline.sandbox.arguments import folder_of
from hiro_pipeline.sandbox.folders import Tree, files_in
from hiro_pipeline.sandbox.runner import Runner
from hiro_pipeline.sandbox.runs import Selection

_SHOWN_FAILURES = 5
_TEST_FUNCTION = re.compile(rb"(?m)^[ \t]*(async )?def test")


_ROUNDS = 5
_FRESH_RUNS, _FRESH_RUNS_IF_UNSTEADY = 1, 5
_PATIENCE = 6
_TRACING_COST = 20


@dataclass(frozen=True)
class FailToPassTest:
    """A test that shows the fix."""

    red: TestResult
    green: TestResult
    holds_again: bool = True
    """With the patch, it did not fail when run again in the same process."""


@dataclass(frozen=True)
class ContrastResult:
    contrast: Contrast
    gate: Judgement
    fail_to_pass: tuple[FailToPassTest, ...] = ()
    doubted: tuple[TestResult, ...] = ()
    """The failures that stand in the way, which would not if they were red before the patch's tests came."""


def judge_contrast(
    baseline: TestRun, candidate: TestRun, credit: Credit, earlier: TestRun | None = None
) -> ContrastResult:
    """`earlier` is the base with its own tests. Without it, every failure counts as new."""
    for side, run in (("with", candidate), ("without", baseline)):
        if run.fault:
            return _inconclusive(f"{side} the patch, {run.fault}", run.output)

    # Another row's passing says nothing of the one that failed, which the patch may simply have removed.
    with_patch = found_again(baseline.tests, candidate, any_row=False)
    pairs = [(red, with_patch[red.id]) for red in baseline.having("failed")]
    doubts = [(red, why) for red, green in pairs if (why := _doubt(red, green, credit))]
    doubted = (*candidate.having("failed"), *(red for red, _ in doubts))
    if broken := _new_failures(candidate, earlier):
        reason = f"{name_some((test.id for test in broken), 2)} fails with the patch: {broken[0].errors[0]}"
        return ContrastResult(
            Contrast.INCONCLUSIVE, Judgement.failed(reason, excerpt(broken)), doubted=doubted
        )
    newly_red, in_doubt = set(_new_failures(baseline, earlier)), set(doubted)
    if new := [(red, why) for red, why in doubts if red in newly_red]:
        reason = f"on the base, {new[0][0].id} {new[0][1]}"
        return _inconclusive(reason, excerpt(red for red, _ in new), doubted)
    fail_to_pass = tuple(
        FailToPassTest(red, green, green.id not in candidate.unsteady)
        for red, green in pairs
        if green and green.outcome == "passed" and red not in in_doubt
    )
    if fail_to_pass:
        names = name_some((test.red.id for test in fail_to_pass), 2)
        reason = f"{count(len(fail_to_pass), 'test')} red without the patch and green with it: {names}"
        gate = _held_for_arguments(fail_to_pass, credit) or Judgement.passed(reason)
        return ContrastResult(Contrast.IMPROVEMENT_DEMONSTRATED, gate, fail_to_pass)
    if doubts or not candidate.having("passed"):
        return _inconclusive(
            "no test that the patch adds or changes goes from red to green, so nothing shows a fix"
        )
    passed = [test.id for test in candidate.having("passed")]
    reason = (
        f"its test {passed[0]} does not fail without the patch"
        if len(passed) == 1
        else f"none of its {len(passed)} tests fails without the patch: {name_some(passed, 2)}"
    )
    return ContrastResult(Contrast.ALREADY_PASSING, Judgement.failed(reason))


def blame_uncollected(
    finding: ContrastResult, candidate: TestRun, tests: Iterable[FileChange]
) -> ContrastResult:
    """Where nothing shows a fix, a new file of tests that never ran is the likely reason."""
    ran = {path for test in candidate.tests for path in files_of(test)}
    unrun = [change.path for change in tests if _is_a_new_test_file(change) and change.path not in ran]
    if not unrun:
        return finding
    reason = (
        f"pytest collects no test from {name_some(unrun, 2)}, so nothing shows a fix; "
        "name the file and its tests as pytest expects, such as test_fee.py and test_late"
    )
    return replace(finding, gate=Judgement.of(finding.gate.outcome, reason))


def judge_repeat(finding: ContrastResult, baseline: TestRun, candidate: TestRun) -> ContrastResult:
    """Keep the fail-to-pass tests that gave the same answers again."""
    red_again = _coming_out("failed", [test.red for test in finding.fail_to_pass], baseline)
    green_again = _coming_out("passed", [test.green for test in finding.fail_to_pass], candidate)
    steady = tuple(test for test in finding.fail_to_pass if test.red.id in red_again)
    lapsed = [test for test in finding.fail_to_pass if test.green.id not in green_again]
    if steady and not lapsed:
        return ContrastResult(finding.contrast, finding.gate, steady)
    lucky = (lapsed or finding.fail_to_pass)[0].red.id
    return _inconclusive(f"{lucky} gave another answer when run again, so its contrast was luck")


def excerpt(failures: Iterable[TestResult]) -> str:
    return "\n\n".join(map(account_of, islice(failures, _SHOWN_FAILURES)))


def _held_for_arguments(fail_to_pass: Sequence[FailToPassTest], credit: Credit) -> Judgement | None:
    callees = {test.red.id: callee for test in fail_to_pass if (callee := credit.unnamed_callee(test.red))}
    if not callees:
        return None
    test, callee = min(callees.items())
    reason = (
        f"on the base, {test} reaches {callee} with more arguments than it takes, "
        "so check that the call was meant to work and is not a new feature"
    )
    return Judgement.held(reason, (f"more arguments for {name}" for name in callees.values()))


def _new_failures(run: TestRun, earlier: TestRun | None) -> list[TestResult]:
    old = _coming_out("failed", run.tests, earlier) if earlier else set()
    return [test for test in run.having("failed") if test.id not in old]


def _coming_out(outcome: str, tests: Sequence[TestResult], run: TestRun) -> set[str]:
    """The ids of the tests that had this outcome in another run."""
    found = {} if run.fault else found_again(tests, run, any_row=False)
    return {name for name, test in found.items() if has(outcome, test)}


def _is_a_new_test_file(change: FileChange) -> bool:
    is_new = change.is_python and change.before is None
    return is_new and (is_test_module(change.path) or bool(_TEST_FUNCTION.search(change.after or b"")))


def _doubt(red: TestResult, green: TestResult | None, credit: Credit) -> str:
    if objection := credit.objection(red, green):
        return objection
    if green is None or green.outcome == "skipped":
        return "fails, and with the patch it is skipped or gone, which is not a pass"
    return ""


def _inconclusive(reason: str, detail: str = "", doubted: Sequence[TestResult] = ()) -> ContrastResult:
    gate = Judgement.of(Outcome.INCONCLUSIVE, reason, detail)
    return ContrastResult(Contrast.INCONCLUSIVE, gate, doubted=tuple(doubted))


@dataclass(frozen=True)
class RedAndGreen:
    finding: ContrastResult
    baseline: TestRun
    candidate: TestRun
    selection: Selection
    unwatched: tuple[str, ...] = ()
    """The tests that pass with the patch only when they are not traced."""

    @property
    def is_undecided(self) -> bool:
        faults = self.baseline.fault, self.candidate.fault
        return not (self.finding.fail_to_pass or self.finding.doubted or any(faults))


def collect(context: GateContext) -> Judgement:
    if context.repair:
        return Judgement.not_configured("a repair is proven by building the original idea again")
    if context.idea.kind == "refactor":
        return Judgement.not_configured("a refactor is proven by comparing it with the base")
    if context.idea.evidence == "superiority":
        return Judgement.not_configured("an experiment is proven by its scores")
    return context.once(red_and_green).finding.gate


def red_and_green(context: GateContext) -> RedAndGreen:
    replay, idea = context.once(replayed), context.idea
    timed = zip(idea.replay, replay.answers, strict=True)
    seconds = max((answer.seconds * (case.samples or REPEATS) for case, answer in timed), default=0)
    changes, path = context.changes + replay.test, context.once(replay_path)
    return ContrastRuns(context.runner, context.base, changes, idea, path, seconds).trial()


def contract_files(context: GateContext) -> tuple[FileChange, ...]:
    """The patch's tests. If it has none, the base's that show the fix stand in as new ones."""
    if (own := context.having(Role.TEST)) or not (trial := context.found(red_and_green)):
        return own
    paths = {path for test in trial.finding.fail_to_pass for path in files_of(test.red)}
    shown = [FileChange(path, None, source) for path, source in context.base.read(paths.__contains__).items()]
    return context.runner.layout.select(shown, Role.TEST)


@dataclass(frozen=True)
class ContrastRuns:
    runner: Runner
    base: Tree
    changes: tuple[FileChange, ...]
    idea: Idea
    replay_test: str | None
    replay_seconds: float
    """How long the slowest case of the replay took with the patch, all its calls together."""
    lent: tuple[FileChange, ...] = ()
    """Production modules as the baseline gets them: the base's code, with new examples or exceptions."""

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
        trial = (trial.is_undecided and self._by_doctests()) or self._with_new_exceptions(trial)
        is_empty = trial.is_undecided and not (self._tests or _ran_any(trial.candidate))
        return (is_empty and self._by_red_tests()) or trial

    def _with_new_exceptions(self, trial: RedAndGreen) -> RedAndGreen:
        """A test that expects a new exception stops at its name, before it can show what the base does."""
        production = self.runner.layout.select(self.changes, Role.PRODUCTION)
        names, failures = new_exceptions(production), trial.baseline.having("failed")
        said = "\n".join(error.message for test in failures for error in test.errors)
        modules = {PurePosixPath(change.path).stem for change in production if change.before is None}
        if trial.finding.fail_to_pass or not names or (names | modules).isdisjoint(re.findall(r"\w+", said)):
            return trial
        again = replace(self, lent=with_stand_ins(production, names))._try(trial.selection)
        shown = tuple(
            test for test in again.finding.fail_to_pass if all(map(shows_the_base, test.red.errors))
        )
        return replace(again, finding=replace(again.finding, fail_to_pass=shown)) if shown else trial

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
        runs = replace(self, lent=tuple(map(only_the_doctests, documented)))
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
        homes = {path: folder_of(path, self.runner.policy.target.tests) for path in self._test_files}
        modules = [path for path, home in homes.items() if home is None and is_test_module(path)]
        return [*dict.fromkeys(filter(None, homes.values())), *modules]

    def _selection(self, contract: list[str], files: list[str]) -> Selection:
        policy = self.runner.policy
        can_show_a_hang = self.idea.replay or reports_a_hang(self.idea)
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
        unwatched: tuple[str, ...] = ()
        # A test that times the code may fail only because it is traced, or shares the machine.
        if any(test.activity and test.activity.looks_outside for test in candidate.having("failed")):
            self.runner.wait_for_early_runs()
            red, green = self._both(replace(selection, traced=False))
            if unwatched := tuple(sorted(_coming_out("passed", candidate.having("failed"), green))):
                baseline, candidate = _with_activity(red, baseline), _with_activity(green, candidate)
        replays = [test for test in baseline.tests if test.id.partition("::")[0] == self.replay_test]
        credit = self._credit()
        finding = judge_contrast(baseline, candidate, credit)
        doubted = {test.id.partition("::")[0] for test in finding.doubted}
        if old := sorted(path for path in doubted if (self.base.export / path).is_file()):
            earlier = self.runner.tests(self.base, replace(selection, files=old, traced=False))
            finding = judge_contrast(baseline, candidate, credit, earlier)
        if not any(test.red in replays for test in finding.fail_to_pass):
            finding = self._repeated(finding, selection, {*baseline.unsteady, *candidate.unsteady})
        return RedAndGreen(finding, baseline, candidate, selection, unwatched)

    def _repeated(self, finding: ContrastResult, selection: Selection, unsteady: set[str]) -> ContrastResult:
        """A replay has been called many times by now. Other tests may only have been lucky."""
        # An honest test that leaves state behind is unsteady too, so fresh processes have the last word.
        is_suspect = any({test.red.id, test.green.id} & unsteady for test in finding.fail_to_pass)
        for _ in range(_FRESH_RUNS_IF_UNSTEADY if is_suspect else _FRESH_RUNS):
            if not finding.fail_to_pass:
                break
            # A hang counts only if it comes again with the machine to itself.
            if any(is_hang(test.red.errors[0]) for test in finding.fail_to_pass):
                self.runner.wait_for_early_runs()
            finding = judge_repeat(finding, *self._both(replace(selection, rounds=1, traced=False)))
        return finding

    def _both(self, selection: Selection) -> tuple[TestRun, TestRun]:
        before = {change.path: change.after for change in self.lent}
        tests = {change.path for change in self._tests}
        edits = {
            change.path: difference(replace(change, before=before.get(change.path, change.before)))
            for change in self.changes
            if change.path not in tests
        }
        baseline = self.base.changed([*self._tests, *self.lent])
        removed = {path: lines_to_watch(edit.removed, edit.added) for path, edit in edits.items()}
        added = {path: lines_to_watch(edit.added, edit.removed) for path, edit in edits.items()}
        runs = self.runner.side_by_side(
            lambda: self.runner.tests(baseline, replace(selection, changed_lines=removed)),
            lambda: self.runner.tests(
                self.base.changed(self.changes), replace(selection, changed_lines=added)
            ),
        )
        errors = [error for test in runs[1].tests for error in test.errors]
        # Running out of time means nothing while a whole suite shares the machine.
        is_late = any(map(is_hang, errors)) or any(run.broke_off for run in runs)
        if is_late and self.runner.wait_for_early_runs():
            return self._both(selection)
        return (_test_by_test(*runs), runs[1]) if self.idea.kind == "feature" else runs

    def _credit(self) -> Credit:
        modules = filter(None, (parse(change.after) for change in self._tests if change.is_python))
        nodes = [node for module in modules for node in ast.walk(module)]
        texts = {
            node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)
        }
        return Credit(
            crashes=self.runner.policy.evidence.crashes,
            keywords=frozenset(texts.union(str(node.arg) for node in nodes if isinstance(node, ast.keyword))),
            anything=self.idea.kind == "feature",
            called=frozenset(final_name(node.func) for node in nodes if isinstance(node, ast.Call)),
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


def _test_by_test(baseline: TestRun, candidate: TestRun) -> TestRun:
    """Where the base cannot even load a feature's tests, each of them counts as failing there."""
    unloaded = {test.id: test.errors for test in baseline.having("failed") if test.phase == "collect"}
    # A conftest.py may import the feature. A run that ran out of time has shown nothing.
    never_began = (Raised(lineage=("CollectionError",), message=baseline.fault or ""),)
    if is_void := bool(baseline.fault) and not (baseline.broke_off or baseline.tests):
        unloaded = {"": never_began}
    failed = [
        TestResult(id=test.id, row=test.row, outcome="failed", phase="collect", errors=errors)
        for test in candidate.having("passed")
        for place, errors in unloaded.items()
        if test.id.startswith(place)
    ]
    tests = (*(test for test in baseline.tests if test.id not in unloaded), *failed)
    return baseline.model_copy(update={"tests": tests, "fault": None if is_void else baseline.fault})


def _with_activity(run: TestRun, traced: TestRun) -> TestRun:
    seen = {test.id: test.activity for test in traced.tests}
    tests = tuple(test.model_copy(update={"activity": seen.get(test.id)}) for test in run.tests)
    return run.model_copy(update={"tests": tests})


def _ran_any(run: TestRun) -> bool:
    """A module that skips itself is reported whichever tests were asked for."""
    return any((test.outcome, test.phase) != ("skipped", "collect") for test in run.tests)
