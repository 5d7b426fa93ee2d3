"""What follows a failed attempt: another one, a builder repair, or the end."""

from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.repairs import BuilderIdentity, escalation
from hiro_pipeline.lifecycle.scheduler import Facts
from hiro_pipeline.lifecycle.standing import IdeaState
from hiro_pipeline.lifecycle.states import State
from hiro_pipeline.records.building import Failure, Strategy
from hiro_pipeline.records.text import count
from hiro_pipeline.records.verdicts import Category, Gate, Obstacle

CRASHES_IN_A_ROW = 3


def after_failure(
    idea: IdeaState, facts: Facts, builder: BuilderIdentity, cooldown_minutes: float, *, blamed: bool
) -> list[ev.Event]:
    """The failure is recorded already. `blamed` says that it counted against the builder."""
    failure = idea.setbacks[-1].failure
    if failure.category is Category.HYPOTHESIS_DISPROVEN:
        return [_rejected(idea, failure, "The incident does not reproduce")]
    if failure.category is Category.SAFETY_REJECTION:
        return [_rejected(idea, failure, "Rejected on a safety finding")]
    if failure.gate is Gate.CAUSAL_TRIAL and failure.category is Category.EVALUATION_REJECTION:
        return [_rejected(idea, failure, "The repair did not help")]
    if blamed and (repair := escalation(idea, facts, builder)):
        return repair
    can_go_on = idea.buildable and failure.gate is not Gate.INCIDENT_REPRODUCES
    if can_go_on and len(idea.setbacks) < len(Strategy):
        # Waiting cannot change the search's answer, and would hold up every idea behind this one.
        is_settled = builder.is_search and failure.obstacle is Obstacle.GAVE_UP
        return [ev.CooldownStarted(idea_id=idea.id, seconds=0 if is_settled else cooldown_minutes * 60)]
    if idea.lost_measurement:
        return [_rejected(idea, idea.lost_measurement, "It lost a fair measurement")]
    reason = (
        f"Not judged after {count(len(idea.setbacks), 'attempt')}: {failure.describe(private=idea.private)}."
    )
    return [blocked(idea.id, Category.CONSTRUCTION_FAILURE, reason)]


def after_crash(facts: Facts, idea_id: str) -> list[ev.IdeaEnded]:
    """An idea that keeps breaking the harness itself is set aside, so that the rest can go on."""
    halt, idea = facts.pipeline.interruption, facts.find(idea_id)
    if not (halt and idea) or halt.crashes < CRASHES_IN_A_ROW or idea.landing or idea.duties:
        return []
    reason = (
        f"Not judged: the harness could not test it, {halt.crashes} times in a row ({halt.latest.cause})."
    )
    return [blocked(idea_id, Category.INFRASTRUCTURE_BLOCKED, reason)]


def blocked(idea_id: str, category: Category, reason: str) -> ev.IdeaEnded:
    return ev.IdeaEnded(idea_id=idea_id, state=State.ARTIFACT_BLOCKED, category=category, reason=reason)


def superseded(idea_id: str, reason: str) -> ev.IdeaEnded:
    return ev.IdeaEnded(idea_id=idea_id, state=State.SUPERSEDED, category=Category.SUPERSEDED, reason=reason)


def _rejected(idea: IdeaState, failure: Failure, verdict: str) -> ev.IdeaEnded:
    reason = f"{verdict}: {failure.describe(private=idea.private)}."
    return ev.IdeaEnded(idea_id=idea.id, state=State.REJECTED, category=failure.category, reason=reason)
