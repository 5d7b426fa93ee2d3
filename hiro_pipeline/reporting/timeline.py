"""An idea's events, each as a sentence."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from hiro_pipeline.domain import events as ev
from hiro_pipeline.domain.record import Record
from hiro_pipeline.domain.text import duration
from hiro_pipeline.supervision.failures import describe
from hiro_pipeline.supervision.idea_fold import QUOTING_ENDINGS


class Moment(Record):
    at: datetime
    kind: str
    text: str


_SENTENCES: dict[type[ev.Event], Callable[[Any], str | None]] = {
    ev.Submitted: lambda event: "Joined the queue, with a patch." if event.patch else "Joined the queue.",
    ev.SeenAgain: lambda event: "Was reported again.",
    ev.AttemptStarted: lambda event: "Work on a candidate began.",
    ev.CandidateFrozen: lambda event: "The candidate cleared construction." if event.cleared else None,
    ev.CandidateEvaluated: lambda event: "The candidate cleared the evaluation." if event.cleared else None,
    ev.CandidateIntegrated: lambda event: "The canary began.",
    ev.CheckpointRun: lambda event: "A canary checkpoint passed." if event.cleared else None,
    ev.ClockSetBack: lambda event: "The clock was set back, so the wait started again.",
    ev.CooldownStarted: lambda event: (
        f"Cooling down for {duration(event.seconds)}." if event.seconds else None
    ),
    ev.HeldForRepair: lambda event: f"Held for the builder repair {event.repair_id}.",
    ev.SupervisorBuilderRepairBudgetExhausted: lambda event: "The budget of builder repairs was spent.",
    ev.ApprovalRequested: lambda event: f"Offered for approval on {event.branch}.",
    ev.Approved: lambda event: "The operator approved it.",
    ev.Promoted: lambda event: f"Promoted as {event.commit[:10]}.",
    ev.CommandRan: lambda event: (
        f"promotion.{event.duty} {'ran' if event.succeeded else 'failed'}: {event.output}"
    ),
    ev.PromotionSettled: lambda event: "The promotion stands.",
    ev.Reverted: lambda event: f"Reverted by {event.commit[:10]}.",
    ev.Retried: lambda event: f"The operator gave it fresh attempts. {event.note}".strip(),
    ev.Prioritized: lambda event: f"The operator set its priority to {event.priority}.",
}


def moment_of(entry: ev.Entry, *, private: bool) -> Moment | None:
    """None for bookkeeping that tells a person nothing."""
    event = entry.event
    if isinstance(event, ev.AttemptFailed):
        text: str | None = f"The attempt failed: {describe(event.failure, private=private)}."
    elif private and isinstance(event, ev.IdeaEnded) and event.category in QUOTING_ENDINGS:
        # Its reason may have been worded before the idea became private.
        text = f"It ended as {event.state} ({event.category})."
    elif private and isinstance(event, ev.Retried):
        text = _SENTENCES[ev.Retried](event.model_copy(update={"note": ""}))
    elif sentence := _SENTENCES.get(type(event)):
        text = sentence(event)
    else:
        text = getattr(event, "reason", None)
    return Moment(at=datetime.fromtimestamp(entry.at, UTC), kind=event.kind, text=text) if text else None
