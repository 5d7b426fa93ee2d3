"""Candidates that await approval, but that `promotion.publish` did not get out."""

from hiro_pipeline.git.refs import approval_branch
from hiro_pipeline.ledger.tables import LedgerReader
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import State


def unpublished(ledger: LedgerReader) -> dict[str, str]:
    """By idea, a sentence on what went wrong with its latest candidate."""
    faults: dict[str, str | None] = {}
    kinds = (ev.ApprovalRequested.kind, ev.DutyDone.kind, ev.CommandRan.kind)
    waiting = "kind IN (?, ?, ?) AND idea_id IN (SELECT id FROM ideas WHERE state = ?)"
    for entry in ledger.entries(waiting, *kinds, State.AWAITING_APPROVAL.value):
        match event := entry.event:
            case ev.ApprovalRequested():
                faults[event.idea_id] = None
            case ev.DutyDone(duty=ev.Duty.PUBLISH):
                faults[event.idea_id] = "is still running or was cut short"
            case ev.CommandRan(duty=ev.Duty.PUBLISH):
                faults[event.idea_id] = None if event.succeeded else f"failed ({event.output})"
    return {
        idea_id: f"promotion.publish {fault}; push {approval_branch(idea_id)} yourself."
        for idea_id, fault in faults.items()
        if fault
    }
