"""Whether the contract is red without the patch and green with it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from hiro_pipeline.domain.changes import FileChange
from hiro_pipeline.domain.layout import is_test_module
from hiro_pipeline.domain.proofs import Contrast
from hiro_pipeline.domain.runs import TestResult, TestRun
from hiro_pipeline.domain.text import count, name_some
from hiro_pipeline.domain.verdicts import Gate, GateResult, Outcome
from hiro_pipeline.gates.failures import Credit, account_of, files_of
from hiro_pipeline.gates.pairing import found_again, has

_SHOWN_FAILURES = 5
_TEST_FUNCTION = re.compile(rb"(?m)^[ \t]*(async )?def test")


@dataclass(frozen=True)
class Witness:
    """A test that shows the fix."""

    red: TestResult
    green: TestResult
    holds_again: bool = True
    """With the patch, it did not fail when run again in the same process."""


@dataclass(frozen=True)
class Finding:
    contrast: Contrast
    gate: GateResult
    witnesses: tuple[Witness, ...] = ()
    doubted: tuple[TestResult, ...] = ()
    """The failures that stand in the way, which would not if they were red before the patch's tests came."""


def judge_contrast(
    baseline: TestRun, candidate: TestRun, credit: Credit, earlier: TestRun | None = None
) -> Finding:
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
        return Finding(Contrast.INCONCLUSIVE, Gate.CONTRAST.failed(reason, excerpt(broken)), doubted=doubted)
    newly_red, in_doubt = set(_new_failures(baseline, earlier)), set(doubted)
    if new := [(red, why) for red, why in doubts if red in newly_red]:
        reason = f"on the base, {new[0][0].id} {new[0][1]}"
        return _inconclusive(reason, excerpt(red for red, _ in new), doubted)
    witnesses = tuple(
        Witness(red, green, green.id not in candidate.unsteady)
        for red, green in pairs
        if green and green.outcome == "passed" and red not in in_doubt
    )
    if witnesses:
        names = name_some((witness.red.id for witness in witnesses), 2)
        reason = f"{count(len(witnesses), 'test')} red without the patch and green with it: {names}"
        return Finding(Contrast.IMPROVEMENT_DEMONSTRATED, Gate.CONTRAST.passed(reason), witnesses)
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
    return Finding(Contrast.ALREADY_PASSING, Gate.CONTRAST.failed(reason))


def blame_uncollected(finding: Finding, candidate: TestRun, tests: Iterable[FileChange]) -> Finding:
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


def judge_repeat(finding: Finding, baseline: TestRun, candidate: TestRun) -> Finding:
    """Keep the witnesses that gave the same answers again."""
    red_again = _coming_out("failed", [witness.red for witness in finding.witnesses], baseline)
    green_again = _coming_out("passed", [witness.green for witness in finding.witnesses], candidate)
    steady = tuple(witness for witness in finding.witnesses if witness.red.id in red_again)
    lapsed = [witness for witness in finding.witnesses if witness.green.id not in green_again]
    if steady and not lapsed:
        return Finding(finding.contrast, finding.gate, steady)
    lucky = (lapsed or finding.witnesses)[0].red.id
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


def _inconclusive(reason: str, detail: str = "", doubted: Sequence[TestResult] = ()) -> Finding:
    gate = Gate.CONTRAST.answer(Outcome.INCONCLUSIVE, reason, detail)
    return Finding(Contrast.INCONCLUSIVE, gate, doubted=tuple(doubted))
