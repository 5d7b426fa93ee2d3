"""What to do next. The sensor, `hiro run`, `hiro status` and every step all ask this one function.

One action is taken at a time, and the episodes in flight take turns while the others wait on their timers. Of
the actions that are due, what the governor owes goes first, then what the operator has approved, then the
oldest episode's. A new idea is taken up only when nothing else is due.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from functools import cached_property

from hiro_pipeline.lifecycle.events import Duty, State
from hiro_pipeline.lifecycle.idea_state import EPISODE, OPEN, IdeaState
from hiro_pipeline.lifecycle.stack import Stack
from hiro_pipeline.lifecycle.steps import Stage, Step
from hiro_pipeline.lifecycle.totals import Pipeline
from hiro_pipeline.records.text import name_some
from hiro_pipeline.records.wording import plain

_LONGEST_BACKOFF_SECONDS = 300


class Action(Enum):
    QUALIFY = auto()
    TAKE_UP = auto()
    BUILD = auto()
    EVALUATE = auto()
    INTEGRATE = auto()
    CHECKPOINT = auto()
    GOVERN = auto()
    LAND_BATCH = auto()
    # These take the place of a step's own work, or follow the governor's ruling.
    REQUEUE = auto()
    CONCLUDE = auto()
    RESTART_TIMER = auto()
    RECONCILE = auto()
    PUBLISH = auto()
    RESTART = auto()
    POLL_HEALTH = auto()
    REVERT = auto()


class Staleness(StrEnum):
    """Why evidence no longer counts."""

    BRANCH = "the branch has moved"
    STACK = "what lay ahead of it has changed"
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
    in_flight: int = 1
    """The most episodes at once."""
    lands_unasked: bool = False

    @cached_property
    def episodes(self) -> list[IdeaState]:
        """The oldest first."""
        return sorted(
            (one for one in self.active if one.state in EPISODE), key=lambda one: one.place.taken_up
        )

    @cached_property
    def stack(self) -> Stack:
        return Stack.of(self.head, self.pipeline.promoted, self.episodes)

    @property
    def watched(self) -> list[IdeaState]:
        """The newest promotion last."""
        return sorted((one for one in self.active if one.is_under_watch), key=lambda one: one.owed.since)

    @property
    def approved(self) -> list[IdeaState]:
        """The next batch first."""
        waiting = (idea for idea in self.active if idea.approved and idea.state is State.AWAITING_APPROVAL)
        return sorted(waiting, key=lambda idea: idea.progress.batch)

    @property
    def batch(self) -> list[IdeaState]:
        approved = self.approved
        return [idea for idea in approved if idea.progress.batch == approved[0].progress.batch]

    def find(self, idea_id: str | None) -> IdeaState | None:
        return next((idea for idea in self.active if idea.id == idea_id), None)

    def staleness(self, idea: IdeaState) -> Staleness | None:
        # Landing beside a stack would void it, so an approved patch joins it.
        if idea.state is State.AWAITING_APPROVAL and self.stack.members:
            return Staleness.STACK
        if self.stack.ahead_of(idea) is None:
            return Staleness.STACK if idea.progress.stacked else Staleness.BRANCH
        return self.outdated.get(idea.id)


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
    base: str | None = None
    """The commit to work on, where that may not be the branch head."""
    stacked: bool = False
    """That commit holds candidates which have not landed."""

    @property
    def next_at(self) -> float:
        return max(self.due, self.retry_at)


def plan(facts: Facts, now: float, skip: Collection[Step] = ()) -> Plan:
    """`skip` has steps that the caller has just tried in vain."""
    pipeline = facts.pipeline
    owing = sorted(
        (one for one in facts.active if one.owed.landing or one.owed.duties), key=lambda one: one.owed.since
    )
    # While the branch or the service is in the middle of a change, nothing else can be judged.
    if urgent := [idea for idea in owing if _is_mid_change(idea)]:
        return _first([_owed(min(urgent, key=lambda idea: not idea.owed.landing), now)], pipeline, now, skip)
    plans = [_owed(idea, now) for idea in owing]
    if pipeline.breaker:
        plans.append(Plan(f"the circuit breaker is open, as {pipeline.breaker}; `hiro resume` closes it"))
    elif pipeline.paused:
        plans.append(Plan("the pipeline is paused; `hiro resume` starts it again"))
    elif facts.unqualified and facts.misconfigured:
        plans.append(Plan(facts.unqualified))
    elif facts.unqualified:
        what = "qualify again" if pipeline.qualification else "qualify (test Hiro itself)"
        plans.append(Plan(f"{what}, as {facts.unqualified}", Action.QUALIFY, Step(Stage.QUALIFICATION)))
    else:
        plans += _work(facts, now)
    return _first(plans, pipeline, now, skip)


def next_for(idea: IdeaState, facts: Facts, now: float) -> Plan:
    """What an episode, or an approved idea, does or waits for next."""
    progress = idea.progress
    if idea.state is State.RETRYING or (idea.state is State.BUILDING and not progress.deferred):
        return _timed(_build(idea, facts), idea, now)
    action, stage, what = _next_on_candidate(idea)
    step, ahead = Step(stage, idea.id, progress.serial), facts.stack.ahead_of(idea)
    base = None if action is Action.GOVERN else progress.base
    planned = _timed(Plan(f"{what} {idea.id}", action, step, base=base, stacked=bool(ahead)), idea, now)
    if planned.action is action and (cause := facts.staleness(idea)):
        return Plan(f"requeue {idea.id}, as {cause}", Action.REQUEUE, step)
    if ahead and action in (Action.GOVERN, Action.CONCLUDE):
        return Plan(f"{idea.id} waits for {ahead[-1].id} to land")
    return planned


def canary_ends(idea: IdeaState, facts: Facts, now: float) -> float | None:
    """The earliest that the governor can rule on it, leaving out the time that runs take."""
    if idea.state is not State.CANARY or idea.progress.deferred:
        return None
    return max(
        max(now, one.timer.due if one.timer else now)
        + sum(one.progress.waits[len(one.progress.receipts) + 1 :])
        for one in (*(facts.stack.ahead_of(idea) or ()), idea)
    )


def serves(step: Step, ids: Collection[str], facts: Facts) -> bool:
    """Whether the step is on the way to what the operator has ordered for these ideas."""
    ordered = {idea.id for idea in facts.active if idea.awaits_the_governor}
    return not ordered.isdisjoint(ids) and (step.stage is Stage.QUALIFICATION or step.idea_id in ordered)


def backoff(cooldown_minutes: float, earlier_interruptions: int) -> float:
    """It starts at a twentieth of the cooldown, so a policy that shortens its timers shortens this too."""
    first = max(1, cooldown_minutes * 60 / 20)
    return float(min(first * 2 ** min(earlier_interruptions, 10), _LONGEST_BACKOFF_SECONDS))


def _first(plans: list[Plan], pipeline: Pipeline, now: float, skip: Collection[Step]) -> Plan:
    """The first that is due, or else the soonest, or else the first reason for having none."""
    actions = [
        _backed_off(planned, pipeline, now) for planned in plans if planned.step and planned.step not in skip
    ]
    idle = next((planned for planned in plans if not planned.step), Plan("what is left is held up"))
    return min(actions, key=lambda planned: max(planned.next_at, now), default=idle)


def _backed_off(planned: Plan, pipeline: Pipeline, now: float) -> Plan:
    halt = pipeline.interruptions.get(planned.step.idea_id) if planned.step else None
    if halt and halt.step == planned.step and halt.at <= now:
        return replace(planned, retry_at=halt.at + halt.latest.retry_seconds)
    return planned


def _work(facts: Facts, now: float) -> Iterator[Plan]:
    has_room = len(facts.episodes) + len(facts.watched) < facts.in_flight
    yield from (next_for(idea, facts, now) for idea in facts.episodes if idea.approved)
    # The operator is waiting, so an approval needs no free place, unless all is to go one at a time.
    if (batch := facts.batch) and (has_room or facts.in_flight > 1):
        yield _landing(batch, facts, now)
    # A candidate's place in the stack is settled only in the canary, so the next is not built before that.
    may_build = not any(map(_is_unsettled, facts.episodes))
    # What lands nothing is ruled on first, as the next landing would make it stale.
    for idea in sorted(facts.episodes, key=lambda idea: not _is_to_be_ruled_on_in_place(idea)):
        if not idea.approved and (may_build or idea.state is not State.RETRYING):
            yield next_for(idea, facts, now)
    if has_room and may_build:
        yield _take_up(facts)


def _is_mid_change(idea: IdeaState) -> bool:
    return bool(idea.owed.landing) or not (
        idea.owed.duties[0] is Duty.PUBLISH or (idea.is_under_watch and idea.owed.duties[0] is Duty.HEALTH)
    )


def _is_unsettled(idea: IdeaState) -> bool:
    return idea.state in (State.BUILDING, State.EVALUATING) and not idea.progress.deferred


def _is_to_be_ruled_on_in_place(idea: IdeaState) -> bool:
    progress = idea.progress
    has_served = idea.state is State.CANARY and len(progress.receipts) == len(progress.waits)
    return idea.state is not State.RETRYING and bool(
        progress.deferred or (has_served and not progress.stacks)
    )


def _take_up(facts: Facts) -> Plan:
    for idea in facts.active:
        if (repair := facts.find(idea.held_by)) and repair.state not in OPEN:
            return Plan(
                f"decide on {idea.id}, whose repair has ended", Action.TAKE_UP, Step(Stage.IDEA, idea.id)
            )
    if in_line := facts.next_in_line:
        return Plan(f"take up {in_line.id}", Action.TAKE_UP, Step(Stage.IDEA, in_line.id))
    return Plan("nothing in the queue can advance")


def _owed(idea: IdeaState, now: float) -> Plan:
    reconcile = Action.RECONCILE, "finish moving the branch for"
    action, what = reconcile if idea.owed.landing else _DUTIES[idea.owed.duties[0]]
    planned = Plan(f"{what} {idea.id}", action, Step(Stage.PROMOTION, idea.id, idea.progress.serial))
    return _timed(planned, idea, now)


def _landing(batch: list[IdeaState], facts: Facts, now: float) -> Plan:
    first, *others = batch
    if not others or facts.stack.members:
        return next_for(first, facts, now)
    why = f"test and land {name_some(idea.id for idea in batch)} together"
    return Plan(why, Action.LAND_BATCH, Step(Stage.PROMOTION, first.id, first.progress.serial))


def _build(idea: IdeaState, facts: Facts) -> Plan:
    # A build that was cut short is redone under the same number.
    serial = idea.progress.serial if idea.state is State.BUILDING else idea.progress.serial + 1
    what = (
        "reapply the patch"
        if idea.next_patch.to_reapply
        else f"build attempt {idea.attempt} ({plain(idea.strategy)})"
    )
    what = "prove the amended patch" if idea.amendment.patch_event else what
    planned = Plan(f"{what} for {idea.id}", Action.BUILD, Step(Stage.FROZEN_CANDIDATE, idea.id, serial))
    if (stack := facts.stack).members and (facts.lands_unasked or idea.approved):
        return replace(
            planned, why=f"{planned.why}, behind {stack.members[-1].id}", base=stack.tip, stacked=True
        )
    return planned


def _next_on_candidate(idea: IdeaState) -> tuple[Action, Stage, str]:
    progress = idea.progress
    if progress.deferred:
        stage = {State.BUILDING: Stage.FROZEN_CANDIDATE, State.EVALUATING: Stage.PAIRED_REPORT}
        return Action.CONCLUDE, stage.get(idea.state, Stage.CANARY_RECEIPT), "record the verdict on"
    if progress.report is None:
        return Action.EVALUATE, Stage.PAIRED_REPORT, "evaluate"
    if idea.state is State.EVALUATING:
        return Action.INTEGRATE, Stage.INTEGRATION, "start the canary of"
    if len(progress.receipts) < len(progress.waits):
        what = f"run canary check {len(progress.receipts) + 1} of {len(progress.waits)} for"
        return Action.CHECKPOINT, Stage.CANARY_RECEIPT, what
    return Action.GOVERN, Stage.PROMOTION, "land" if idea.approved else "run the full suite on"


def _timed(planned: Plan, idea: IdeaState, now: float) -> Plan:
    if idea.timer is None:
        return planned
    if idea.timer.starts_after(now):
        why = f"start the wait of {idea.id} again, as the clock was set back"
        return Plan(why, Action.RESTART_TIMER, planned.step)
    return replace(planned, due=idea.timer.due)
