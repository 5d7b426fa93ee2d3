"""What to do next. The sensor, `hiro run`, `hiro status` and every step all ask this one function."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto

from hiro_pipeline.lifecycle.events import Duty, State
from hiro_pipeline.lifecycle.idea_state import EPISODE, OPEN, IdeaState
from hiro_pipeline.lifecycle.steps import Stage, Step
from hiro_pipeline.lifecycle.totals import Pipeline

_LONGEST_BACKOFF_SECONDS = 300


class Action(Enum):
    QUALIFY = auto()
    TAKE_UP = auto()
    BUILD = auto()
    EVALUATE = auto()
    INTEGRATE = auto()
    CHECKPOINT = auto()
    GOVERN = auto()
    # These take the place of a step's own work, or follow the governor's ruling.
    REQUEUE = auto()
    RESTART_TIMER = auto()
    RECONCILE = auto()
    PUBLISH = auto()
    RESTART = auto()
    POLL_HEALTH = auto()
    REVERT = auto()


class Staleness(StrEnum):
    """Why evidence no longer counts."""

    BRANCH = "the branch has moved"
    SUITES = "a case suite has changed"
    GATES = "Hiro has a new gate"


_DUTIES = {
    Duty.PUBLISH: (Action.PUBLISH, "publish"),
    Duty.AFTER: (Action.RESTART, "run promotion.after for"),
    Duty.HEALTH: (Action.POLL_HEALTH, "check the health after"),
    Duty.REVERT: (Action.REVERT, "revert"),
}


@dataclass(frozen=True)
class Facts:
    pipeline: Pipeline
    active: tuple[IdeaState, ...]
    """Every active idea, and the repairs that hold any of them, best ranked first."""
    next_in_line: IdeaState | None = None
    head: str | None = None
    unqualified: str | None = None
    """Why there is no current qualification."""
    misconfigured: bool = False
    """Qualifying again cannot help before a person acts."""
    outdated: Mapping[str, Staleness] = field(default_factory=dict)
    """By idea, what its packets show to have changed since they were frozen."""

    @property
    def episode(self) -> IdeaState | None:
        return next((idea for idea in self.active if idea.state in EPISODE), None)

    def find(self, idea_id: str | None) -> IdeaState | None:
        return next((idea for idea in self.active if idea.id == idea_id), None)

    def staleness(self, idea: IdeaState) -> Staleness | None:
        return Staleness.BRANCH if idea.progress.base != self.head else self.outdated.get(idea.id)


@dataclass(frozen=True)
class Plan:
    why: str
    """For a person: what the action does, or why there is none."""
    action: Action | None = None
    step: Step | None = None
    """The asset and the partition under which it is taken."""
    due: float = 0
    retry_at: float = 0
    """When to try again by itself, after an interruption. A person need not wait for it."""

    @property
    def next_at(self) -> float:
        return max(self.due, self.retry_at)


def plan(facts: Facts, now: float) -> Plan:
    chosen, halt = _choose(facts, now), facts.pipeline.interruption
    if halt and halt.step == chosen.step and halt.at <= now:
        return replace(chosen, retry_at=halt.at + halt.latest.retry_seconds)
    return chosen


def serves(step: Step, ids: Collection[str], facts: Facts) -> bool:
    """Whether the step is on the way to what the operator has ordered for these ideas."""
    ordered = {idea.id for idea in facts.active if idea.awaits_the_governor}
    return not ordered.isdisjoint(ids) and (step.stage is Stage.QUALIFICATION or step.idea_id in ordered)


def backoff(cooldown_minutes: float, earlier_interruptions: int) -> float:
    """It starts at a twentieth of the cooldown, so a policy that shortens its timers shortens this too."""
    first = max(1, cooldown_minutes * 60 / 20)
    return float(min(first * 2 ** min(earlier_interruptions, 10), _LONGEST_BACKOFF_SECONDS))


def _choose(facts: Facts, now: float) -> Plan:
    pipeline = facts.pipeline
    owing = (idea for idea in facts.active if idea.owed.landing or idea.owed.duties)
    owed = min((_timed(_owed(idea), idea, now) for idea in owing), key=lambda one: one.due, default=None)
    can_qualify = facts.unqualified and not (facts.misconfigured or pipeline.paused or pipeline.breaker)
    if owed and (owed.due <= now or not can_qualify):
        return owed
    if pipeline.breaker:
        return Plan(f"the circuit breaker is open, as {pipeline.breaker}; `hiro resume` closes it")
    if pipeline.paused:
        return Plan("the pipeline is paused; `hiro resume` starts it again")
    if can_qualify:
        return Plan(f"qualify, as {facts.unqualified}", Action.QUALIFY, Step(Stage.QUALIFICATION))
    if facts.unqualified:
        return Plan(facts.unqualified)
    if idea := facts.episode or next((idea for idea in facts.active if _is_to_land(idea)), None):
        return _continued(idea, facts, now)
    for idea in facts.active:
        if (repair := facts.find(idea.held_by)) and repair.state not in OPEN:
            return Plan(
                f"decide on {idea.id}, whose repair has ended", Action.TAKE_UP, Step(Stage.IDEA, idea.id)
            )
    if idea := facts.next_in_line:
        return Plan(f"take up {idea.id}", Action.TAKE_UP, Step(Stage.IDEA, idea.id))
    return Plan("nothing in the queue can advance")


def _is_to_land(idea: IdeaState) -> bool:
    return idea.approved and idea.state is State.AWAITING_APPROVAL


def _owed(idea: IdeaState) -> Plan:
    reconcile = Action.RECONCILE, "finish moving the branch for"
    action, what = reconcile if idea.owed.landing else _DUTIES[idea.owed.duties[0]]
    return Plan(f"{what} {idea.id}", action, Step(Stage.PROMOTION, idea.id, idea.progress.serial))


def _continued(idea: IdeaState, facts: Facts, now: float) -> Plan:
    progress = idea.progress
    if idea.state in (State.BUILDING, State.RETRYING):
        # A build that was cut short is redone under the same number.
        serial = progress.serial if idea.state is State.BUILDING else progress.serial + 1
        what = f"build attempt {idea.attempt} ({idea.strategy})"
        what = "reapply the patch" if idea.next_patch.to_reapply else what
        step = Step(Stage.FROZEN_CANDIDATE, idea.id, serial)
        return _timed(Plan(f"{what} for {idea.id}", Action.BUILD, step), idea, now)
    if progress.report is None:
        action, stage, what = Action.EVALUATE, Stage.PAIRED_REPORT, "evaluate"
    elif idea.state is State.EVALUATING:
        action, stage, what = Action.INTEGRATE, Stage.INTEGRATION, "integrate"
    elif len(progress.receipts) < len(progress.waits):
        what = f"run checkpoint {len(progress.receipts) + 1} of {len(progress.waits)} for"
        action, stage = Action.CHECKPOINT, Stage.CANARY_RECEIPT
    else:
        what = "land" if _is_to_land(idea) else "have the governor rule on"
        action, stage = Action.GOVERN, Stage.PROMOTION
    step = Step(stage, idea.id, progress.serial)
    planned = _timed(Plan(f"{what} {idea.id}", action, step), idea, now)
    if planned.action is action and (cause := facts.staleness(idea)):
        return Plan(f"requeue {idea.id}, as {cause}", Action.REQUEUE, step)
    return planned


def _timed(planned: Plan, idea: IdeaState, now: float) -> Plan:
    if idea.timer is None:
        return planned
    if idea.timer.starts_after(now):
        why = f"start the wait of {idea.id} again, as the clock was set back"
        return Plan(why, Action.RESTART_TIMER, planned.step)
    return replace(planned, due=idea.timer.due)
