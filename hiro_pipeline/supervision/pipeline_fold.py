"""How each event changes the standing of the pipeline: its switches, breaker, watchdog and tallies."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from hiro_pipeline.domain import events as ev
from hiro_pipeline.domain.packets import Origin
from hiro_pipeline.domain.pipeline import BREAKER_LIMIT, Interruption, Pipeline, Watchdog, day_of
from hiro_pipeline.domain.proofs import Contrast
from hiro_pipeline.domain.verdicts import Category, Gate
from hiro_pipeline.supervision.repairs import IDEAS_SHARING_A_FAILURE

_FAILURES_REMEMBERED = 200

# These can be written while the step is still interrupted, so they do not show that it has cleared.
_NO_PROGRESS = (
    *(ev.Submitted, ev.SeenAgain, ev.Prioritized, ev.TokensSpent, ev.Paused, ev.Approved, ev.Reclassified),
    *(ev.Amended, ev.Rechecked, ev.Reopened),
    *(ev.LandingStarted, ev.LandingAbandoned, ev.QualificationRecorded, ev.StepInterrupted),
    ev.CommandRan,
)

Changes = dict[str, Any]


def fold(pipeline: Pipeline, entry: ev.Entry) -> Pipeline:
    event = entry.event
    changes = {
        **({} if isinstance(event, _NO_PROGRESS) else {"interruption": None}),
        **_switches(pipeline, event, entry.at),
        **_breaker(pipeline, event),
        **_watchdog(pipeline, event),
        **_counts(pipeline, event, entry.at),
    }
    return pipeline.model_copy(update=changes) if changes else pipeline


def _switches(pipeline: Pipeline, event: ev.Event, at: float) -> Changes:
    match event:
        case ev.Paused() | ev.Resumed():
            return {"paused": isinstance(event, ev.Paused)}
        case ev.QualificationRecorded():
            return {"qualification": event, **({"interruption": None} if event.qualified else {})}
        case ev.LossAccepted():
            return {"accepted_losses": pipeline.accepted_losses + event.packets}
        case ev.StepInterrupted():
            earlier = pipeline.interruption
            times, crashes = (
                (earlier.times, earlier.crashes) if earlier and earlier.latest.step == event.step else (0, 0)
            )
            crashes = crashes + 1 if event.crashed else 0
            return {"interruption": Interruption(latest=event, at=at, times=times + 1, crashes=crashes)}
    return {}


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
        case ev.RevertOrdered(automatic=True):
            return _struck(pipeline, "rollback")
        case ev.AttemptFailed() if event.failure.gate is Gate.FULL_SUITE:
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
        case ev.Promoted():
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
        case ev.CandidateEvaluated():
            marks = {"evaluations": True}
        case ev.CandidateIntegrated():
            marks = {"canaries": True}
        case ev.CheckpointRun():
            marks = {"canary_misses": not event.cleared, "trials": event.ran_trial}
        case ev.AttemptFailed(failure=failure):
            is_trial = failure.gate is Gate.CAUSAL_TRIAL
            has_lost = failure.category is Category.EVALUATION_REJECTION
            marks = {"trial_failures": is_trial, "evaluation_rejections": has_lost and not is_trial}
    return (name for name, applies in marks.items() if applies)


def _plus(counts: dict[str, int], *names: str) -> dict[str, int]:
    return dict(Counter(counts) + Counter(names))
