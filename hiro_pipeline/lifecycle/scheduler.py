"""What to do next. The sensor, `hiro run`, `hiro status` and every step all ask this one function."""

from collections.abc import Collection
from dataclasses import dataclass

from hiro_pipeline.lifecycle.standing import IdeaState
from hiro_pipeline.lifecycle.states import EPISODE, OPEN, State
from hiro_pipeline.lifecycle.steps import Stage, Step
from hiro_pipeline.lifecycle.totals import Pipeline

_LONGEST_BACKOFF_SECONDS = 300


@dataclass(frozen=True)
class Facts:
    pipeline: Pipeline
    active: tuple[IdeaState, ...]
    """Every active idea, and the repairs that hold any of them, best ranked first."""
    next_in_line: IdeaState | None
    head: str | None
    unqualified: str | None
    """Why there is no current qualification."""
    misconfigured: bool = False
    """Qualifying again cannot help before a person acts."""

    @property
    def episode(self) -> IdeaState | None:
        return next((idea for idea in self.active if idea.state in EPISODE), None)

    def find(self, idea_id: str | None) -> IdeaState | None:
        return next((idea for idea in self.active if idea.id == idea_id), None)


@dataclass(frozen=True)
class Plan:
    step: Step | None
    why: str
    """What the step does, or why there is none."""
    due: float = 0
    retry_at: float = 0
    """When to try again by itself, after an interruption. A person need not wait for it."""

    @property
    def next_at(self) -> float:
        return max(self.due, self.retry_at)


def plan(facts: Facts, now: float) -> Plan:
    chosen = _choose(facts, now)
    halt = facts.pipeline.interruption
    if halt and halt.latest.step == str(chosen.step) and halt.at <= now:
        return Plan(chosen.step, chosen.why, chosen.due, halt.at + halt.latest.retry_seconds)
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
    owed = min(
        (_owed(idea, now) for idea in facts.active if idea.landing or idea.duties),
        key=lambda duty: duty.due,
        default=None,
    )
    can_qualify = facts.unqualified and not (facts.misconfigured or pipeline.paused or pipeline.breaker)
    if owed and (owed.due <= now or not can_qualify):
        return owed
    if pipeline.breaker:
        return Plan(None, f"the circuit breaker is open, as {pipeline.breaker}; `hiro resume` closes it")
    if pipeline.paused:
        return Plan(None, "the pipeline is paused; `hiro resume` starts it again")
    if facts.unqualified:
        qualify = Plan(Step(Stage.QUALIFICATION), f"qualify, as {facts.unqualified}")
        return qualify if can_qualify else Plan(None, facts.unqualified)
    if facts.episode:
        return _continued(facts.episode, facts.head, now)
    return _between_episodes(facts)


def _owed(idea: IdeaState, now: float) -> Plan:
    what = "finish moving the branch" if idea.landing else f"run the {idea.duties[0]} step"
    return Plan(Step(Stage.PROMOTION, idea.id, idea.work.serial), f"{what} for {idea.id}", _due(idea, now))


def _continued(idea: IdeaState, head: str | None, now: float) -> Plan:
    work, due = idea.work, _due(idea, now)
    if idea.state in (State.BUILDING, State.RETRYING):
        step = Step(Stage.FROZEN_CANDIDATE, idea.id, work.serial + (idea.state is State.RETRYING))
        what = "reapply the patch" if idea.to_reapply else f"build attempt {idea.attempt} ({idea.strategy})"
        return Plan(step, f"{what} for {idea.id}", due)
    if work.report is None:
        stage, what = Stage.PAIRED_REPORT, "evaluate"
    elif idea.state is State.EVALUATING:
        stage, what = Stage.INTEGRATION, "integrate"
    elif len(work.receipts) < len(work.waits):
        stage, what = (
            Stage.CANARY_RECEIPT,
            f"run checkpoint {len(work.receipts) + 1} of {len(work.waits)} for",
        )
    else:
        stage, what = Stage.PROMOTION, "have the governor rule on"
    step = Step(stage, idea.id, work.serial)
    if work.base != head:
        return Plan(step, f"requeue {idea.id}, as the branch has moved")
    return Plan(step, f"{what} {idea.id}", due)


def _between_episodes(facts: Facts) -> Plan:
    for idea in facts.active:
        if idea.approved and idea.state is State.AWAITING_APPROVAL:
            return Plan(Step(Stage.PROMOTION, idea.id, idea.work.serial), f"land {idea.id}")
    for idea in facts.active:
        if (repair := facts.find(idea.held_by)) and repair.state not in OPEN:
            return Plan(Step(Stage.IDEA, idea.id), f"decide on {idea.id}, whose repair has ended")
    if idea_in_line := facts.next_in_line:
        return Plan(Step(Stage.IDEA, idea_in_line.id), f"take up {idea_in_line.id}")
    return Plan(None, "nothing in the queue can advance")


def _due(idea: IdeaState, now: float) -> float:
    """A timer that starts in the future is due at once, so that the step can start it again."""
    return 0 if idea.timer is None or idea.timer.starts_after(now) else idea.timer.due
