"""What is happening, what comes next, and why nothing does."""

from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from hiro_pipeline.ledger.files import is_held
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.lifecycle.scheduler import Facts, Plan, canary_ends, next_for, plan
from hiro_pipeline.lifecycle.totals import BREAKER_LIMIT, WATCHDOG_LIMIT, day_of
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.building import Strategy
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.verdicts import Category
from hiro_pipeline.reporting.funnel import Funnel, funnel_of
from hiro_pipeline.reporting.listing import unpublished
from hiro_pipeline.steps.situation import facts_in, survey


class QualificationStatus(Record):
    qualified: bool
    reason: str
    misconfigured: bool
    """A person has to act before it can qualify."""
    revision: str | None
    packet: str | None


class Gauge(Record):
    count: int
    limit: int
    alarm: bool


class Stall(Record):
    step: str
    cause: str
    times: int
    needs_person: bool


class Flight(Record):
    id: str
    state: State
    attempt: int
    behind: str | None
    """The idea that has to land just before it."""
    next_action: str
    next_at: datetime | None
    """None where it waits for another idea, and not for a time."""
    canary_ends: datetime | None
    """The earliest that it can land, or be offered for approval."""
    lands_unasked: bool

    def __str__(self) -> str:
        is_later = self.next_at and self.next_at > datetime.now(UTC)
        at = f" at {self.next_at.astimezone():%H:%M}" if self.next_at and is_later else ""
        behind = f"; behind {self.behind}" if self.behind and self.next_at else ""
        ends = f"; a verdict at about {self.canary_ends.astimezone():%H:%M}" if self.canary_ends else ""
        return f"{self.next_action}{at}{behind}{ends}"


class SupervisorStatus(Record):
    state: Literal["active", "idle"]
    in_flight: tuple[Flight, ...]
    """The oldest first."""
    episode: str | None
    """The oldest of them."""
    mode: Strategy | None
    attempt: int | None
    next_action: str
    next_at: datetime | None
    """None where there is no next step."""
    driver: Literal["hiro up", "hiro run"] | None
    working: bool
    """A step is under way at this moment."""
    watching: tuple[str, ...]
    """The promotions whose health watch is open."""
    paused: bool
    interruption: Stall | None
    watchdog: Gauge
    breaker: Gauge
    tokens_today: int


class Status(Record):
    target: str
    home: str
    counts: dict[str, int]
    outcome_counts: dict[str, int]
    qualification: QualificationStatus
    supervisor: SupervisorStatus
    funnel: Funnel
    damage: str | None
    """What the latest `hiro verify` found."""
    unpublished: dict[str, str]
    """By idea, why `promotion.publish` did not get it out."""


def status_of(project: Project) -> Status:
    facts = survey(project)
    with project.ledger.reading() as ledger:
        counts, outcomes = ledger.counts("state"), Counter(ledger.counts("category"))
        stalled, publish_faults = ledger.named(facts.pipeline.interruptions), unpublished(ledger)
    outcomes.update(Category.INFRASTRUCTURE_BLOCKED.value for idea in stalled if idea.category is None)
    recorded = facts.pipeline.qualification
    return Status(
        target=str(project.root),
        home=str(project.home),
        counts=counts,
        outcome_counts=outcomes,
        qualification=QualificationStatus(
            qualified=facts.unqualified is None,
            reason=facts.unqualified or "every check passed",
            misconfigured=facts.misconfigured,
            revision=recorded and recorded.basis.revision,
            packet=recorded and recorded.packet,
        ),
        supervisor=_supervisor(project, facts),
        funnel=funnel_of(facts.pipeline),
        damage=project.damage_note.read_text() if project.damage_note.exists() else None,
        unpublished=publish_faults,
    )


def _supervisor(project: Project, facts: Facts) -> SupervisorStatus:
    now, episode, pipeline = project.clock(), next(iter(facts.episodes), None), facts.pipeline
    planned, failures = plan(facts, now), pipeline.watchdog.count
    return SupervisorStatus(
        state="active" if episode else "idle",
        in_flight=tuple(_flight(idea, facts, now) for idea in facts.episodes),
        episode=episode and episode.id,
        mode=episode and episode.strategy,
        attempt=episode and episode.attempt,
        next_action=planned.why,
        next_at=planned.step and datetime.fromtimestamp(max(planned.next_at, now), UTC),
        driver="hiro up" if is_held(project.up_lock) else "hiro run" if is_held(project.run_lock) else None,
        working=is_held(project.work_lock.path),
        watching=tuple(idea.id for idea in facts.watched),
        paused=pipeline.paused,
        interruption=_stall(project, facts, planned),
        watchdog=Gauge(count=failures, limit=WATCHDOG_LIMIT, alarm=failures >= WATCHDOG_LIMIT),
        breaker=Gauge(count=len(pipeline.strikes), limit=BREAKER_LIMIT, alarm=pipeline.breaker is not None),
        tokens_today=pipeline.tokens.get(day_of(now), 0),
    )


def flights_of(project: Project) -> list[Flight]:
    """Cheaper than the whole status. It reads no packet, so it may miss that a patch is to be requeued."""
    with suppress(InputError):
        workspace = Workspace.of(project)
        with project.ledger.reading() as ledger:
            facts = facts_in(ledger, workspace)
        return [_flight(idea, facts, project.clock()) for idea in facts.episodes]
    return []


def _flight(idea: IdeaState, facts: Facts, now: float) -> Flight:
    planned, ends = next_for(idea, facts, now), canary_ends(idea, facts, now)
    ahead = facts.stack.ahead_of(idea) if idea.state is not State.RETRYING else None
    return Flight(
        id=idea.id,
        state=idea.state,
        attempt=idea.attempt,
        behind=ahead[-1].id if ahead else None,
        next_action=planned.why,
        next_at=planned.step and datetime.fromtimestamp(max(planned.due, now), UTC),
        canary_ends=None if ends is None else datetime.fromtimestamp(ends, UTC),
        lands_unasked=facts.lands_unasked or idea.approved,
    )


def _stall(project: Project, facts: Facts, planned: Plan) -> Stall | None:
    if cause := project.why_unwritable():
        return Stall(step=str(planned.step or ""), cause=cause, times=0, needs_person=True)
    halt = facts.pipeline.interruption
    if halt is None or not (halt.step == planned.step or facts.find(halt.step.idea_id)):
        return None
    latest = halt.latest
    return Stall(step=latest.step, cause=latest.cause, times=halt.times, needs_person=latest.needs_person)
