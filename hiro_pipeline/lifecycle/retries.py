"""The supervisor's decisions: what follows a failed attempt, and what happens to an idea whose turn it is."""

from collections.abc import Sequence
from dataclasses import dataclass

from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.idea_state import OPEN, IdeaState
from hiro_pipeline.lifecycle.scheduler import Facts
from hiro_pipeline.lifecycle.totals import IDEAS_SHARING_A_FAILURE, WATCHDOG_LIMIT, Pipeline
from hiro_pipeline.records.building import Failure, Strategy
from hiro_pipeline.records.ideas import Idea, Severity
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.text import clip, count
from hiro_pipeline.records.verdicts import CAUSAL_TRIAL, INCIDENT_REPRODUCES, Category, Obstacle

GENERATIONS = 3


CRASHES_IN_A_ROW = 3


@dataclass(frozen=True)
class BuilderIdentity:
    machinery: str
    """A digest of the construction code and the builder's settings."""
    kit: str
    is_search: bool
    """The built-in search writes no kit, and gives the same answer to the same inputs."""

    @property
    def fingerprint(self) -> str:
        return sha256(f"{self.machinery} {self.kit}")


def escalation(idea: IdeaState, facts: Facts, builder: BuilderIdentity) -> list[ev.Event]:
    dog, failure = facts.pipeline.watchdog, idea.round.failed[-1].failure
    is_shared = len(dog.sufferers.get(failure.fingerprint, ())) >= IDEAS_SHARING_A_FAILURE
    is_one_open = any(other.repair and other.state in OPEN for other in facts.active)
    # Without the kit: each promoted repair changes that, and would so refill its own budget.
    lineage = sha256(f"{builder.machinery} {failure.fingerprint}")[:12]
    if builder.is_search or is_one_open or not has_budget(idea, facts.pipeline, lineage):
        return []
    return open_repair(idea, facts.pipeline, lineage) if is_shared or dog.count >= WATCHDOG_LIMIT else []


def has_budget(idea: IdeaState, pipeline: Pipeline, lineage: str) -> bool:
    return max(len(pipeline.repairs.get(lineage, ())), idea.memory.repairs_opened) < GENERATIONS


def open_repair(idea: IdeaState, pipeline: Pipeline, lineage: str) -> list[ev.Event]:
    generation = len(pipeline.repairs.get(lineage, ())) + 1
    failure = idea.round.failed[-1].failure
    # What a repair is told may end up in the kit, which is committed.
    evidence = (
        f"{failure.describe(private=idea.private)}\n\n{'' if idea.private else clip(failure.detail, 2000)}"
    )
    repair = Idea(
        id=f"repair-{lineage}-{generation}",
        title=f"Help the builder past {(failure.obstacle or failure.gate).replace('_', ' ')} failures",
        body=f"The builder failed on “{idea.title}”: {evidence}".strip(),
        severity=Severity.CRITICAL,
        private=idea.private,
    )
    order = ev.RepairOrder(original=idea.id, lineage=lineage, generation=generation)
    return [
        ev.HeldForRepair(idea_id=idea.id, repair_id=repair.id),
        ev.Submitted(idea_id=repair.id, idea=repair, identity=repair.id, repair=order),
    ]


def endings(earlier: Sequence[IdeaState]) -> tuple[str, ...]:
    """What a repair is told of the generations before it."""
    return tuple(f"The earlier repair {repair.id} is {repair.state}. {repair.reason}" for repair in earlier)


def after_failure(
    idea: IdeaState, facts: Facts, builder: BuilderIdentity, cooldown_minutes: float, *, blamed: bool
) -> list[ev.Event]:
    """The failure is recorded already. `blamed` says that it counted against the builder."""
    failure = idea.round.failed[-1].failure
    if failure.category is Category.HYPOTHESIS_DISPROVEN:
        return [_rejected(idea, failure, "The incident does not reproduce")]
    if failure.category is Category.SAFETY_REJECTION:
        return [_rejected(idea, failure, "Rejected on a safety finding")]
    if failure.gate == CAUSAL_TRIAL and failure.category is Category.EVALUATION_REJECTION:
        return [_rejected(idea, failure, "The repair did not help")]
    if blamed and (repair := escalation(idea, facts, builder)):
        return repair
    if failure.obstacle is Obstacle.GAVE_UP and not (builder.is_search or idea.repair):
        said = (
            "The builder gave up, with a reason that is private."
            if idea.private
            else f"The builder says: {failure.reason}"
        )
        asked = blocked(idea.id, Category.CONSTRUCTION_FAILURE, said)
        return [asked.model_copy(update={"question": True})]
    can_go_on = idea.buildable and failure.gate != INCIDENT_REPRODUCES
    if can_go_on and len(idea.round.failed) < len(Strategy):
        # Waiting cannot change the search's answer, and would hold up every idea behind this one.
        is_settled = builder.is_search and failure.obstacle is Obstacle.GAVE_UP
        return [ev.CooldownStarted(idea_id=idea.id, seconds=0 if is_settled else cooldown_minutes * 60)]
    if idea.round.lost_measurement:
        return [_rejected(idea, idea.round.lost_measurement, "It lost a fair measurement")]
    attempts = count(len(idea.round.failed), "attempt")
    reason = f"Not judged after {attempts}: {failure.describe(private=idea.private)}."
    return [blocked(idea.id, Category.CONSTRUCTION_FAILURE, reason)]


def after_crash(facts: Facts, idea_id: str) -> list[ev.IdeaEnded]:
    """An idea that keeps breaking the harness itself is set aside, so that the rest can go on."""
    halt, idea = facts.pipeline.interruptions.get(idea_id), facts.find(idea_id)
    if not (halt and idea) or halt.crashes < CRASHES_IN_A_ROW or idea.owed.landing or idea.owed.duties:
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


def take_up(idea: IdeaState, facts: Facts, builder: BuilderIdentity) -> list[ev.Event]:
    start = ev.AttemptStarted(idea_id=idea.id, builder=builder.fingerprint)
    if repair := facts.find(idea.held_by):
        return _after_repair(idea, repair, facts, start)
    if idea.repair:
        original = facts.find(idea.repair.original)
        if original is None or original.held_by != idea.id:
            return [superseded(idea.id, f"{idea.repair.original} no longer waits for this repair.")]
    if idea.state is State.ARTIFACT_BLOCKED:
        return [ev.AttemptsRenewed(idea_id=idea.id, reason="The builder has changed."), start]
    return [start]


def _after_repair(idea: IdeaState, repair: IdeaState, facts: Facts, start: ev.Event) -> list[ev.Event]:
    assert repair.repair is not None
    lineage = repair.repair.lineage
    if repair.state in (State.IMPLEMENTED, State.SUPERSEDED):
        return [ev.AttemptsRenewed(idea_id=idea.id, reason=f"The repair {repair.id} has landed."), start]
    if has_budget(idea, facts.pipeline, lineage):
        return open_repair(idea, facts.pipeline, lineage)
    reason = "Not judged: the builder keeps failing on it, and the budget of builder repairs is spent."
    return [
        ev.SupervisorBuilderRepairBudgetExhausted(idea_id=idea.id, lineage=lineage),
        blocked(idea.id, Category.CONSTRUCTION_FAILURE, reason),
    ]
