"""The ideas, one line each, best ranked first."""

from hiro_pipeline.git.refs import approval_branch
from hiro_pipeline.ledger.tables import LedgerReader
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.lifecycle.totals import Pipeline
from hiro_pipeline.project import Project
from hiro_pipeline.records.ideas import Lane, Severity
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.verdicts import Category, Obstacle
from hiro_pipeline.reporting.advice import explanation, next_step

_JUDGED = (State.IMPLEMENTED, State.AWAITING_APPROVAL, State.REJECTED, State.ROLLED_BACK)
_UNDER_WAY = {
    State.WAITING: "It waits for its turn.",
    State.BUILDING: "A patch is being made.",
    State.EVALUATING: "Its patch is being tested for what it might break.",
    State.CANARY: "Its patch broke nothing, and is tested again at intervals before it may land.",
}


class IdeaSummary(Record):
    id: str
    title: str
    state: State
    outcome_category: Category | None
    attempts: int
    reason: str
    """One sentence on why it stands as it does."""
    explanation: str
    """The same, in plain words."""
    next_step: str
    question: str | None
    pull_request: str | None
    obstacle: Obstacle | None
    lane: Lane
    severity: Severity
    priority: int
    occurrences: int
    private: bool
    commit: str | None
    idea_merit_evaluated: bool
    retriable_after_builder_change: bool
    builder_fingerprint: str | None


def listing(project: Project, state: State | None = None) -> list[IdeaSummary]:
    with project.ledger.reading() as ledger:
        pipeline, ideas = ledger.pipeline(), ledger.in_state(state) if state else ledger.idea_states("true")
        faults = unpublished(ledger)
    return [project.secrets.shown(line_of(idea, pipeline, faults.get(idea.id, ""))) for idea in ideas]


def line_of(idea: IdeaState, pipeline: Pipeline, warning: str = "") -> IdeaSummary:
    category, reason = idea.category, f"{idea.reason or _progress(idea)} {warning}".strip()
    if (halt := pipeline.interruptions.get(idea.id)) and category is None:
        category, reason = Category.INFRASTRUCTURE_BLOCKED, f"It waits: {halt.latest.cause}"
    is_blocked = idea.state is State.ARTIFACT_BLOCKED
    return IdeaSummary(
        id=idea.id,
        title=idea.title,
        state=idea.state,
        outcome_category=category,
        attempts=idea.attempts,
        reason=reason,
        explanation=explanation(idea, reason),
        next_step=next_step(idea),
        question=idea.question,
        pull_request=idea.pull_request,
        obstacle=idea.round.failed[-1].failure.obstacle if is_blocked and idea.round.failed else None,
        lane=idea.lane,
        severity=idea.reported.severity,
        priority=idea.place.priority,
        occurrences=idea.reported.occurrences,
        private=idea.private,
        commit=idea.progress.commit,
        idea_merit_evaluated=idea.state in _JUDGED,
        retriable_after_builder_change=idea.awaits_new_builder,
        builder_fingerprint=idea.memory.builders[-1] if idea.memory.builders else None,
    )


def _progress(idea: IdeaState) -> str:
    if idea.state is State.RETRYING and idea.round.failed:
        failure = idea.round.failed[-1].failure.describe(private=idea.private)
        return f"Attempt {len(idea.round.failed)} failed: {failure}."
    if idea.approved:
        return "It is approved, and is being tested on the branch as it is now."
    return _UNDER_WAY.get(idea.state, "")


def unpublished(ledger: LedgerReader) -> dict[str, str]:
    """By idea, a sentence on what went wrong with its latest candidate."""
    faults: dict[str, str | None] = {}
    on_a_forge = set()
    kinds = (ev.ApprovalRequested.kind, ev.DutyDone.kind, ev.CommandRan.kind, ev.PullRequestUpdated.kind)
    waiting = "kind IN (?, ?, ?, ?) AND idea_id IN (SELECT id FROM ideas WHERE state = ?)"
    for entry in ledger.entries(waiting, *kinds, State.AWAITING_APPROVAL.value):
        match event := entry.event:
            case ev.ApprovalRequested():
                faults[event.idea_id] = None
            case ev.PullRequestUpdated():
                on_a_forge.add(event.idea_id)
            case ev.DutyDone(duty=ev.Duty.PUBLISH) if event.idea_id not in on_a_forge:
                faults[event.idea_id] = "is still running or was cut short"
            case ev.CommandRan(duty=ev.Duty.PUBLISH):
                faults[event.idea_id] = None if event.succeeded else f"failed ({event.output})"
    return {
        idea_id: f"promotion.publish {fault}; push {approval_branch(idea_id)} yourself."
        for idea_id, fault in faults.items()
        if fault
    }
