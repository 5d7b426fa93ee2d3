"""Whether a candidate's evidence is whole, and all about that very candidate."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from hiro_pipeline.gates.registry import GateStage, required_in
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.records.ideas import Kind
from hiro_pipeline.records.packets import CanaryReceipt, Evidence
from hiro_pipeline.records.policy import PromotionPolicy
from hiro_pipeline.records.verdicts import CAUSAL_TRIAL, GateResult, Outcome

_TIMER_SLACK_SECONDS = 0.001


def lacks_a_gate(evidence: Evidence) -> bool:
    """As evidence does that was stored before the gate existed."""
    asked = [
        *required_in(GateStage.CONSTRUCTION),
        *(required_in(GateStage.EVALUATION) if evidence.report else ()),
    ]
    return not {gate.name for gate in evidence.gates}.issuperset(asked)


def checkpoint_minutes(minutes: Sequence[float], *, approved: bool) -> Sequence[float]:
    """An approved diff has sat out the timed waits once already."""
    return (0,) if approved else minutes


def waits_before(minutes: Sequence[float]) -> tuple[float, ...]:
    return tuple((later - earlier) * 60 for earlier, later in pairwise((0, *minutes)))


def gaps_in(evidence: Evidence, idea: IdeaState) -> Iterator[str]:
    """Everything that stands between this evidence and a promotion."""
    candidate, report, progress = evidence.candidate, evidence.report, idea.progress
    if candidate is None or report is None:
        yield "it has no candidate that was evaluated"
        return
    if (candidate.idea_id, report.candidate, report.base_commit) != (
        idea.id,
        progress.candidate,
        progress.base,
    ):
        yield "the report is about another candidate"
    if candidate.meaning in idea.memory.quarantined:
        yield "the candidate is quarantined"
    yield from _unclear("construction", candidate.gates, required_in(GateStage.CONSTRUCTION))
    yield from _unclear("evaluation", report.gates, required_in(GateStage.EVALUATION))
    minutes = checkpoint_minutes(
        report.policy.canary.minutes, approved=idea.approved and progress.waits == (0,)
    )
    if [receipt.minute for receipt in evidence.receipts] != list(minutes):
        yield f"it has {len(evidence.receipts)} of {len(minutes)} canary checkpoints"
        return
    finished = report.finished_at
    for receipt, wait in zip(evidence.receipts, waits_before(minutes), strict=True):
        yield from _checkpoint_gaps(receipt, idea, wait, finished)
        finished = receipt.finished_at


def may_land(evidence: Evidence, idea: IdeaState, kind: Kind, policy: PromotionPolicy) -> bool:
    """Otherwise it waits for approval. An approval covers only the holds that it was shown."""
    if idea.approval is not None:
        return set(evidence.holds) <= set(idea.approval)
    # No gate can tell whether a feature is wanted.
    return policy.mode == "auto" and kind != "feature" and not evidence.holds


def _checkpoint_gaps(
    receipt: CanaryReceipt, idea: IdeaState, wait: float, earlier_finish: float
) -> Iterator[str]:
    name = f"the checkpoint at {receipt.minute:g} minutes"
    since = receipt.waited_since if idea.progress.clock_was_set_back else earlier_finish
    if receipt.report != idea.progress.report:
        yield f"{name} is about another candidate"
    if wait and receipt.started_at - since < wait - _TIMER_SLACK_SECONDS:
        yield f"{name} ran too early"
    yield from _unclear(name, receipt.gates, required_in(GateStage.CANARY))
    needed = {"canary_tests", CAUSAL_TRIAL} if idea.repair else {"canary_tests"}
    for gate in sorted(needed - {gate.name for gate in receipt.gates if gate.outcome is Outcome.PASS}):
        yield f"{name} did not pass {gate}"


def _unclear(stage: str, gates: Sequence[GateResult], required: Sequence[str]) -> Iterator[str]:
    yield from (f"{stage} stopped at {gate.name}" for gate in gates if gate.blocks)
    answered = {gate.name for gate in gates}
    yield from (f"{stage} has no answer for {gate}" for gate in required if gate not in answered)
