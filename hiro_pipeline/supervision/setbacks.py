"""What follows a failed attempt: another one, a builder repair, or the end."""

from hiro_pipeline.domain import events as ev
from hiro_pipeline.domain.building import Failure, Strategy
from hiro_pipeline.domain.packets import Candidate, Origin
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.states import State
from hiro_pipeline.domain.text import count
from hiro_pipeline.domain.verdicts import CONSTRUCTION_GATES, Category, Gate, Obstacle
from hiro_pipeline.supervision.agenda import Facts
from hiro_pipeline.supervision.failures import blames_the_edit, describe
from hiro_pipeline.supervision.repairs import BuilderIdentity, escalation

CRASHES_IN_A_ROW = 3


def attempt_failed(idea: Standing, candidate: Candidate, failure: Failure) -> ev.AttemptFailed:
    in_construction = failure.gate in CONSTRUCTION_GATES
    spent = candidate.spent_meanings
    if candidate.meaning and not in_construction and blames_the_edit(failure):
        spent += (candidate.meaning,)
    is_builders_own = candidate.origin is Origin.BUILDER and idea.repair is None
    blamed = is_builders_own and in_construction and failure.category is Category.CONSTRUCTION_FAILURE
    builder = candidate.builder_fingerprint if blamed else None
    return ev.AttemptFailed(idea_id=idea.id, failure=failure, spent_meanings=spent, blamed_builder=builder)


def after_failure(
    idea: Standing, facts: Facts, builder: BuilderIdentity, cooldown_minutes: float, *, blamed: bool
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
        f"Not judged after {count(len(idea.setbacks), 'attempt')}: {describe(failure, private=idea.private)}."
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


def _rejected(idea: Standing, failure: Failure, verdict: str) -> ev.IdeaEnded:
    reason = f"{verdict}: {describe(failure, private=idea.private)}."
    return ev.IdeaEnded(idea_id=idea.id, state=State.REJECTED, category=failure.category, reason=reason)
