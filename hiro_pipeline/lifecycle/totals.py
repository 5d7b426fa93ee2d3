"""Where the pipeline as a whole stands after each event: its switches, breaker, watchdog and tallies."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import Field

from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import QualificationRecorded, StepInterrupted
from hiro_pipeline.lifecycle.steps import Step
from hiro_pipeline.records.packets import Origin
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.verdicts import CAUSAL_TRIAL, FULL_SUITE, Category, Contrast

BREAKER_LIMIT = 3
WATCHDOG_LIMIT = 12
IDEAS_SHARING_A_FAILURE = 3


_FAILURES_REMEMBERED = 200

# These can be written while the step is still interrupted, so they do not show that it has cleared.
_NO_PROGRESS = (
    *(ev.Submitted, ev.SeenAgain, ev.Prioritized, ev.TokensSpent, ev.Approved, ev.Reclassified),
    *(ev.Amended, ev.Rechecked, ev.Reopened, ev.PullRequestUpdated),
    *(ev.LandingStarted, ev.LandingAbandoned, ev.CommandRan),
)

Changes = dict[str, Any]


class Interruption(Record):
    latest: StepInterrupted
    at: float
    times: int
    """How often in a row this step has been interrupted."""
    crashes: int

    @property
    def step(self) -> Step:
        return Step.named(self.latest.step)


class Watchdog(Record):
    builder: str = ""
    count: int = 0
    sufferers: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """By failure fingerprint, the latest ideas that met it and have not cleared construction since."""


class Pipeline(Record):
    paused: bool = False
    strikes: tuple[Literal["governor failure", "rollback"], ...] = ()
    breaker: str | None = None
    """Why it is open."""
    qualification: QualificationRecorded | None = None
    interruptions: dict[str, Interruption] = Field(default_factory=dict)
    """By idea, the latest last. That of the qualification has the empty key."""
    promoted: ev.Promoted | None = None
    """The latest promotion."""
    watchdog: Watchdog = Field(default_factory=Watchdog)
    repairs: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The ids of the repairs of each lineage."""
    accepted_losses: tuple[str, ...] = ()
    tokens: dict[str, int] = Field(default_factory=dict)
    """Holds the latest day alone."""
    tallies: dict[str, int] = Field(default_factory=dict)
    obstacles: dict[str, int] = Field(default_factory=dict)
    promotions: dict[str, int] = Field(default_factory=dict)
    """By day."""

    @property
    def interruption(self) -> Interruption | None:
        return next(reversed(self.interruptions.values()), None)


def day_of(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).date().isoformat()


def fold(pipeline: Pipeline, entry: ev.Entry) -> Pipeline:
    event = entry.event
    changes = {
        "interruptions": _interruptions(pipeline.interruptions, event, entry.at),
        **_switches(pipeline, event),
        **_breaker(pipeline, event),
        **_watchdog(pipeline, event),
        **_counts(pipeline, event, entry.at),
    }
    return pipeline.model_copy(update=changes) if changes else pipeline


def _switches(pipeline: Pipeline, event: ev.Event) -> Changes:
    match event:
        case ev.Paused() | ev.Resumed():
            return {"paused": isinstance(event, ev.Paused)}
        case ev.QualificationRecorded():
            return {"qualification": event}
        case ev.LossAccepted():
            return {"accepted_losses": pipeline.accepted_losses + event.packets}
        case ev.Promoted():
            return {"promoted": event}
    return {}


def _interruptions(known: dict[str, Interruption], event: ev.Event, at: float) -> dict[str, Interruption]:
    match event:
        case ev.StepInterrupted():
            key = Step.named(event.step).idea_id
            earlier = known.get(key)
            times, crashes = (
                (earlier.times, earlier.crashes) if earlier and earlier.latest.step == event.step else (0, 0)
            )
            latest = Interruption(
                latest=event, at=at, times=times + 1, crashes=crashes + 1 if event.crashed else 0
            )
            return {**_without(known, key), key: latest}
        case ev.Resumed():
            return {}
        case ev.QualificationRecorded(qualified=True):
            return _without(known, "")
        case ev.IdeaEvent() if not isinstance(event, _NO_PROGRESS):
            return _without(known, event.idea_id)
    return known


def _without(known: dict[str, Interruption], key: str) -> dict[str, Interruption]:
    return {other: interruption for other, interruption in known.items() if other != key}


def _breaker(pipeline: Pipeline, event: ev.Event) -> Changes:
    match event:
        case ev.Resumed():
            return {"strikes": (), "breaker": None}
        case ev.PromotionSettled():
            return {"strikes": ()}
        case ev.ApprovalRequested():
            return {"strikes": tuple(strike for strike in pipeline.strikes if strike == "rollback")}
        case ev.RevertFailed():
            return {"breaker": f"the rollback of {event.idea_id} needs a person ({event.reason.rstrip('.')})"}
        case ev.RevertOrdered(automatic=True, on_suspicion=False) | ev.HealthAfterRevert(recovered=True):
            return _struck(pipeline, "rollback")
        case ev.AttemptFailed() if event.failure.gate == FULL_SUITE:
            return _struck(pipeline, "governor failure")
    return {}


def _struck(pipeline: Pipeline, strike: str) -> Changes:
    strikes = (*pipeline.strikes, strike)
    opened = f"{len(strikes)} promotions in a row went wrong ({', '.join(strikes)})"
    return {"strikes": strikes, "breaker": opened if len(strikes) >= BREAKER_LIMIT else pipeline.breaker}


def _watchdog(pipeline: Pipeline, event: ev.Event) -> Changes:
    dog = pipeline.watchdog
    match event:
        case ev.AttemptStarted() if event.builder != dog.builder:
            return {"watchdog": Watchdog(builder=event.builder)}
        case ev.AttemptFailed() if event.blamed_builder:
            dog = dog if dog.builder == event.blamed_builder else Watchdog(builder=event.blamed_builder)
            sufferers = dict(list(dog.sufferers.items())[-_FAILURES_REMEMBERED:])
            others = [idea for idea in sufferers.pop(event.failure.fingerprint, ()) if idea != event.idea_id]
            sufferers[event.failure.fingerprint] = (*others, event.idea_id)[-IDEAS_SHARING_A_FAILURE:]
            return {"watchdog": Watchdog(builder=dog.builder, count=dog.count + 1, sufferers=sufferers)}
        case ev.CandidateFrozen(origin=Origin.BUILDER, cleared=True):
            sufferers = {
                failure: tuple(idea for idea in ideas if idea != event.idea_id)
                for failure, ideas in dog.sufferers.items()
            }
            return {"watchdog": Watchdog(builder=dog.builder, sufferers=sufferers)}
        case ev.Submitted(repair=ev.RepairOrder(lineage=lineage)):
            repairs = {**pipeline.repairs, lineage: (*pipeline.repairs.get(lineage, ()), event.idea_id)}
            return {"watchdog": dog.model_copy(update={"count": 0}), "repairs": repairs}
    return {}


def _counts(pipeline: Pipeline, event: ev.Event, at: float) -> Changes:
    changes: Changes = {}
    if tallied := list(_tallied(event)):
        changes["tallies"] = _plus(pipeline.tallies, *tallied)
    match event:
        case ev.TokensSpent():
            changes["tokens"] = {day_of(at): pipeline.tokens.get(day_of(at), 0) + event.tokens}
        case ev.Promoted() | ev.MergedElsewhere():
            changes["promotions"] = _plus(pipeline.promotions, day_of(at))
        case ev.AttemptFailed() if event.failure.obstacle:
            changes["obstacles"] = _plus(pipeline.obstacles, event.failure.obstacle.value)
    return changes


def _tallied(event: ev.Event) -> Iterator[str]:
    marks: dict[str, bool] = {}
    match event:
        case ev.CandidateFrozen(origin=Origin.BUILDER | Origin.SUPPLIED):
            built = event.origin is Origin.BUILDER
            marks = {
                "attempts": True,
                "constructed": event.cleared,
                "builds": built,
                "builds_cleared": built and event.cleared,
                "contrasts": event.contrast is not None,
                "contrasts_valid": event.contrast is Contrast.IMPROVEMENT_DEMONSTRATED,
            }
        case ev.Reverted():
            marks = {"reverts": True}
        case ev.CandidateEvaluated():
            marks = {"evaluations": True}
        case ev.CandidateIntegrated():
            marks = {"canaries": True}
        case ev.CheckpointRun():
            marks = {"canary_misses": not event.cleared, "trials": event.ran_trial}
        case ev.AttemptFailed(failure=failure):
            is_trial = failure.gate == CAUSAL_TRIAL
            has_lost = failure.category is Category.EVALUATION_REJECTION
            marks = {"trial_failures": is_trial, "evaluation_rejections": has_lost and not is_trial}
    return (name for name, applies in marks.items() if applies)


def _plus(counts: dict[str, int], *names: str) -> dict[str, int]:
    return dict(Counter(counts) + Counter(names))
