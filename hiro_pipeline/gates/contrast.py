"""Whether the contract is red without the patch and green with it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from hiro_pipeline.gates.failures import Credit, account_of, files_of
from hiro_pipeline.gates.pairing import found_again, has
from hiro_pipeline.records.layout import FileChange, is_test_module
from hiro_pipeline.records.runs import TestResult, TestRun
from hiro_pipeline.records.text import count, name_some
from hiro_pipeline.records.verdicts import Contrast, Gate, GateResult, Outcome

_SHOWN_FAILURES = 5
_TEST_FUNCTION = re.compile(rb"(?m)^[ \t]*(async )?def test")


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
    gate: GateResult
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
            Contrast.INCONCLUSIVE, Gate.CONTRAST.failed(reason, excerpt(broken)), doubted=doubted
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
        names = name_some((test_shown.red.id for test_shown in fail_to_pass), 2)
        reason = f"{count(len(fail_to_pass), 'test')} red without the patch and green with it: {names}"
        return ContrastResult(Contrast.IMPROVEMENT_DEMONSTRATED, Gate.CONTRAST.passed(reason), fail_to_pass)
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
    return ContrastResult(Contrast.ALREADY_PASSING, Gate.CONTRAST.failed(reason))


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
    return replace(finding, gate=Gate.CONTRAST.answer(finding.gate.outcome, reason))


def judge_repeat(finding: ContrastResult, baseline: TestRun, candidate: TestRun) -> ContrastResult:
    """Keep the witnesses that gave the same answers again."""
    red_again = _coming_out("failed", [test_shown.red for test_shown in finding.fail_to_pass], baseline)
    green_again = _coming_out("passed", [test_shown.green for test_shown in finding.fail_to_pass], candidate)
    steady = tuple(test_shown for test_shown in finding.fail_to_pass if test_shown.red.id in red_again)
    lapsed = [test_shown for test_shown in finding.fail_to_pass if test_shown.green.id not in green_again]
    if steady and not lapsed:
        return ContrastResult(finding.contrast, finding.gate, steady)
    lucky = (lapsed or finding.fail_to_pass)[0].red.id
    return _inconclusive(f"{lucky} gave another answer when run again, so its contrast was luck")


def excerpt(failures: Iterable[TestResult]) -> str:
    return "\n\n".join(map(account_of, islice(failures, _SHOWN_FAILURES)))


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
    gate = Gate.CONTRAST.answer(Outcome.INCONCLUSIVE, reason, detail)
    return ContrastResult(Contrast.INCONCLUSIVE, gate, doubted=tuple(doubted))
