"""An existing test is a promise. A patch may change one, but only a person can accept that."""

from collections.abc import Sequence

from hiro_pipeline.domain.runs import TestResult, TestRun
from hiro_pipeline.domain.text import count, name_some
from hiro_pipeline.domain.verdicts import Gate, GateResult
from hiro_pipeline.gates.failures import files_of
from hiro_pipeline.gates.paired.suite_source import SuiteSource
from hiro_pipeline.gates.paired.versions import Versions
from hiro_pipeline.gates.pairing import Pair, has, pair_up


def rewritten(blamed: Sequence[Pair], versions: Versions, baseline: TestRun, own: TestRun) -> list[Pair]:
    """The broken tests that the patch's own version of the tests no longer fails."""
    still_failing = {pair.test.id for pair in pair_up(baseline.tests, own.tests) if has("failed", pair.after)}
    return [
        pair
        for pair in blamed
        if versions.rewrites(files_of(pair.test)) and pair.test.id not in still_failing
    ]


def dropped(own: Sequence[Pair], old: SuiteSource, new: SuiteSource) -> list[Pair]:
    """Passing tests that the patch skips, empties, shadows, or deletes with no like replacement."""
    skipped = [pair for pair in own if pair.stops_passing and has("skipped", pair.after)]
    return skipped + [pair for pair in own if _is_disabled(pair, old, new)] + _deleted(own, old, new)


def _is_disabled(pair: Pair, old: SuiteSource, new: SuiteSource) -> bool:
    before, after = pair.before, pair.after
    if not (before and after and has("passed", before)) or old.text_around(before) == new.text_around(after):
        return False
    if new.asserts(after) is False and old.asserts(before):
        return True
    is_rewritten = not _carries_on(new.steps(after), old.steps(before))
    return is_rewritten and new.definitions(after) > max(1, old.definitions(before))


def _deleted(own: Sequence[Pair], old: SuiteSource, new: SuiteSource) -> list[Pair]:
    """Each new test can take the place of one that is gone: of one that it carries on, or of any row."""
    gone = [pair for pair in own if pair.stops_passing and pair.after is None]
    if not gone:
        return []
    heirs = {p.test: new.steps(p.test) for p in own if p.before is None and has("passed", p.after)}
    remaining = {pair.after.function for pair in own if pair.after}
    rows = [pair for pair in gone if pair.test.function in remaining]
    deleted = []
    for pair in (pair for pair in gone if pair.test.function not in remaining):
        steps = old.steps(pair.test)
        moved = (test for test in heirs if _name(test) == _name(pair.test) and new.asserts(test))
        renamed = (test for test, its_steps in heirs.items() if _carries_on(its_steps, steps))
        if heir := next(moved, None) or min(renamed, key=lambda test: len(heirs[test] or ()), default=None):
            del heirs[heir]
        else:
            deleted.append(pair)
    return deleted + (rows if len(rows) > len(heirs) else [])


def _name(test: TestResult) -> str:
    return test.function.rpartition("::")[2]


def _carries_on(heir: frozenset[str] | None, steps: frozenset[str] | None) -> bool:
    return heir is steps if heir is None or steps is None else steps <= heir


def judge_promises(broken: Sequence[str], given_up: Sequence[str]) -> GateResult:
    findings = [
        f"{verb} {count(len(tests), 'existing test')}: {name_some(tests)}"
        for verb, tests in (("breaks and rewrites", broken), ("skips, empties or deletes", given_up))
        if tests
    ]
    if not findings:
        return Gate.PROMISES.passed("no existing test is broken, skipped or dropped")
    reason = f"the patch {'; and '.join(findings)}; a person must approve that"
    return Gate.PROMISES.failed(reason, "\n".join([*broken, *given_up]))
