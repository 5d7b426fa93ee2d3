"""Whether an incident's cases fail on the base, and hold with a patch."""

from collections.abc import Sequence

from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.runs import CaseResult, CaseRun
from hiro_pipeline.records.text import clip, count
from hiro_pipeline.records.verdicts import Gate, GateResult, Outcome

REPEATS = 3
"""How often each case is called in one process, so that an answer cannot hang on being asked first."""


def judge_reproduction(cases: Sequence[Case], run: CaseRun) -> GateResult:
    gate = Gate.INCIDENT_REPRODUCES
    if run.fault:
        return gate.answer(Outcome.ERROR, f"the replay could not be run: {run.fault}")
    misses = _misses(cases, run)
    if not misses:
        return gate.failed(
            f"the replay ({count(len(cases), 'case')}) holds on the base: there is nothing to fix"
        )
    if all(result.held or _is_uncallable(result) for result in run.results):
        return gate.answer(Outcome.ERROR, misses[0], "\n".join(misses))
    reason = f"{len(misses)} of {count(len(cases), 'case')} failed on the base: {misses[0]}"
    return gate.answer(Outcome.PASS, reason, "\n".join(misses))


def judge_replay(cases: Sequence[Case], run: CaseRun) -> GateResult:
    if misses := _misses(cases, run):
        reason = f"{len(misses)} of {count(len(cases), 'case')} failed with the patch: {misses[0]}"
        return Gate.REPLAY.failed(reason, "\n".join(misses))
    if run.fault:
        return Gate.REPLAY.answer(Outcome.INCONCLUSIVE, run.fault)
    return Gate.REPLAY.passed(f"{count(len(cases), 'case')} held with the patch, on repeated calls")


def _misses(cases: Sequence[Case], run: CaseRun) -> list[str]:
    return [
        f"{clip(case.as_python(), 200)} {result.complaint}"
        + (f" (it held in {result.passes} of {result.calls} calls)" if result.passes else "")
        for case, result in zip(cases, run.results, strict=True)
        if not result.held
    ]


def _is_uncallable(result: CaseResult) -> bool:
    """A set-up that crashes inside a production function has met a bug. One that cannot import has not."""
    raised = result.observed.raised
    if result.observed.ran or raised is None:
        return False
    return not raised.through_production or " in <module>" in raised.traceback
