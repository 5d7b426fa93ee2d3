"""An existing test is a promise. A patch may change one, but only a person can accept that."""

from collections.abc import Sequence

from hiro_pipeline.domain.runs import TestRun
from hiro_pipeline.domain.text import count, name_some
from hiro_pipeline.domain.verdicts import Gate, GateResult
from hiro_pipeline.gates.paired.pairing import Pair, has, pair_up
from hiro_pipeline.gates.paired.versions import Versions


def rewritten(blamed: Sequence[Pair], versions: Versions, baseline: TestRun, own: TestRun) -> list[Pair]:
    """The broken tests that the patch's own version of the tests no longer fails."""
    still_failing = {pair.test.id for pair in pair_up(baseline.tests, own.tests) if has("failed", pair.after)}
    return [pair for pair in blamed if versions.rewrites(pair.files) and pair.test.id not in still_failing]


def dropped(own: Sequence[Pair]) -> list[Pair]:
    """Passing tests that the patch skips, or deletes with nothing in their place. A rename is neither."""
    skipped = [pair for pair in own if pair.stops_passing and has("skipped", pair.after)]
    gone = [pair for pair in own if pair.stops_passing and pair.after is None]
    new = [pair for pair in own if pair.before is None and has("passed", pair.after)]
    return skipped + (gone if len(gone) > len(new) else [])


def judge_promises(broken: Sequence[str], given_up: Sequence[str]) -> GateResult:
    findings = [
        f"{verb} {count(len(tests), 'existing test')}: {name_some(tests)}"
        for verb, tests in (("breaks and rewrites", broken), ("skips or deletes", given_up))
        if tests
    ]
    if not findings:
        return Gate.PROMISES.passed("no existing test is broken, skipped or dropped")
    reason = f"the patch {'; and '.join(findings)}; a person must approve that"
    return Gate.PROMISES.failed(reason, "\n".join([*broken, *given_up]))
