"""How each event changes an idea's standing. An event that is not legal now is refused."""

from functools import singledispatch
from typing import Any

from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.standing import CandidateProgress, FailedAttempt, IdeaState, Timer
from hiro_pipeline.lifecycle.states import State, move
from hiro_pipeline.records.errors import NotAllowed
from hiro_pipeline.records.ideas import Lane
from hiro_pipeline.records.packets import Origin
from hiro_pipeline.records.privacy import private_inputs
from hiro_pipeline.records.verdicts import Category

STALE_REQUEUES_IN_A_ROW = 3
QUOTING_ENDINGS = (
    Category.CONSTRUCTION_FAILURE,
    Category.EVALUATION_REJECTION,
    Category.SAFETY_REJECTION,
    Category.HYPOTHESIS_DISPROVEN,
)
"""Their reasons give what a gate found."""

Changes = dict[str, Any]

_NO_APPROVAL: Changes = {"approved": False, "approved_excuses": ()}
_NO_SETBACKS: Changes = {
    "setbacks": (),
    "lost_measurement": None,
    "spent_meanings": (),
    "stale_requeues": 0,
    "restarts": 0,
}
_RESTS_ON_EVIDENCE = (State.EVALUATING, State.CANARY, State.AWAITING_APPROVAL)

# Events that move an idea are checked against the table of moves as well.
_ONLY_WHILE: dict[type[ev.Event], set[State]] = {
    ev.CandidateFrozen: {State.BUILDING},
    ev.CandidateEvaluated: {State.EVALUATING},
    ev.CheckpointRun: {State.CANARY},
    ev.AttemptFailed: {State.BUILDING, State.EVALUATING, State.CANARY, State.AWAITING_APPROVAL},
    ev.StaleRevisionRequeued: {*_RESTS_ON_EVIDENCE},
    ev.Approved: {State.AWAITING_APPROVAL},
    ev.LandingStarted: {State.CANARY, State.AWAITING_APPROVAL, State.IMPLEMENTED},
    ev.Promoted: {State.CANARY, State.AWAITING_APPROVAL},
    ev.FixStands: {State.BUILDING},
    ev.RevertOrdered: {State.IMPLEMENTED},
    ev.Reclassified: {State.REJECTED, State.ARTIFACT_BLOCKED},
}
_WHILE_LANDING = (ev.Promoted, ev.Reverted, ev.LandingAbandoned, ev.SeenAgain, ev.Amended, ev.Prioritized)


def fold(idea: IdeaState | None, entry: ev.Entry) -> IdeaState:
    event = entry.event
    if idea is None:
        assert isinstance(event, ev.Submitted)
        return _arrived(event, entry)
    if idea.landing and not isinstance(event, _WHILE_LANDING):
        raise NotAllowed(
            f"the branch is being moved for {idea.id}; let `hiro run` or `hiro up` finish that first"
        )
    if idea.state not in (allowed := _ONLY_WHILE.get(type(event), set(State))):
        raise NotAllowed(f"{idea.id} is {idea.state}, not {' or '.join(sorted(allowed))}")
    idea = _changed(idea, {**_changes(event, idea, entry), "updated_at": entry.at})
    if idea.state in _RESTS_ON_EVIDENCE and idea.work.version != idea.version and not idea.landing:
        return _changed(idea, _restarted(idea))
    return idea


def _changed(idea: IdeaState, changes: Changes) -> IdeaState:
    if "state" in changes:
        move(idea.state, changes["state"])
    return idea.model_copy(update=changes)


def _restarted(idea: IdeaState) -> Changes:
    """A step that is under way finds the idea in another state, and so cannot record what it gathered."""
    return {
        # Another idea may have begun its episode while this one waited for approval.
        "state": State.WAITING if idea.state is State.AWAITING_APPROVAL else State.RETRYING,
        "to_reapply": idea.work.candidate,
        "restarts": idea.restarts + 1,
        "timer": None,
        "duties": (),
        "reason": "The idea has changed, so its patch goes through the gates again.",
    }


def _arrived(event: ev.Submitted, entry: ev.Entry) -> IdeaState:
    idea = event.idea
    return IdeaState(
        id=event.idea_id,
        identity=event.identity,
        title=private_inputs(idea).mask(idea.title),
        severity=idea.severity,
        lane=Lane.REPAIR if event.repair else idea.lane,
        private=idea.private,
        buildable=event.patch is None or (bool(idea.body.strip() or idea.replay) and not event.patch_only),
        patch_is_due=event.patch is not None,
        arrival=entry.seq,
        repair=event.repair,
        occurrences=len(event.sightings) or 1,
        sightings=event.sightings,
        updated_at=entry.at,
    )


def _work(idea: IdeaState, **changes: object) -> Changes:
    return {"work": idea.work.model_copy(update=changes)}


def _wait(entry: ev.Entry, seconds: float | None) -> Changes:
    return {"timer": None if seconds is None else Timer(since=entry.at, seconds=seconds)}


def _duties(entry: ev.Entry, duties: tuple[ev.Duty, ...], poll_seconds: float = 0) -> Changes:
    return {"duties": duties, **_wait(entry, poll_seconds if duties[:1] == (ev.Duty.HEALTH,) else None)}


def _at_rest(idea: IdeaState) -> Changes:
    """The restart after a revert is owed whatever becomes of the idea."""
    owed = idea.duties if idea.duties == (ev.Duty.AFTER,) else ()
    return {**_NO_APPROVAL, "timer": None, "to_reapply": None, "held_by": None, "duties": owed}


def _renewed(idea: IdeaState, reason: str) -> Changes:
    waiting = {} if idea.state is State.WAITING else {"state": State.WAITING}
    return {**_at_rest(idea), **_NO_SETBACKS, **waiting, "category": None, "reason": reason}


def _reopened(idea: IdeaState, reason: str) -> Changes:
    if idea.state is not State.IMPLEMENTED:
        return _renewed(idea, reason)
    if idea.duties:
        later = "It goes back into the queue when its health watch is over."
        return {"reopens_after_watch": True, "reason": f"{reason} {later}"}
    return {**_renewed(idea, reason), "promotion": idea.work, "reopens_after_watch": False}


@singledispatch
def _changes(event: ev.Event, idea: IdeaState, entry: ev.Entry) -> Changes:
    return {}


@_changes.register
def _seen_again(event: ev.SeenAgain, idea: IdeaState, entry: ev.Entry) -> Changes:
    occurrences = idea.occurrences + (len(event.sightings) or 1)
    return {"occurrences": occurrences, "sightings": idea.sightings + event.sightings}


@_changes.register
def _amended(event: ev.Amended, idea: IdeaState, entry: ev.Entry) -> Changes:
    turns_private = event.idea.private and not idea.private
    return {
        # Its diff is about to lose the replay's test, and the reason for an ending may quote the replay.
        **(_NO_APPROVAL if turns_private else {}),
        **({"reason": event.reason} if turns_private and idea.category in QUOTING_ENDINGS else {}),
        "amended": entry.seq,
        "version": idea.version + event.voids_evidence,
        "title": private_inputs(event.idea).mask(event.idea.title),
        "severity": event.idea.severity,
        "private": event.idea.private,
        "lane": Lane.REPAIR if idea.repair else event.idea.lane,
        "buildable": idea.buildable and not event.patch_only,
        "rechecked_at": None,
    }


@_changes.register
def _rechecked(event: ev.Rechecked, idea: IdeaState, entry: ev.Entry) -> Changes:
    return {"rechecked_at": event.revision}


@_changes.register
def _failing_again(event: ev.Reopened, idea: IdeaState, entry: ev.Entry) -> Changes:
    return {
        **_reopened(idea, event.reason),
        "reproduced_at": event.revision,
        "earlier_fix": event.earlier_fix,
        "patch_is_due": True,
    }


@_changes.register
def _standing_fix(event: ev.FixStands, idea: IdeaState, entry: ev.Entry) -> Changes:
    ending = {"state": State.IMPLEMENTED, "category": Category.IMPLEMENTED, "reason": event.reason}
    return {**ending, "work": idea.promotion, "promotion": None, "earlier_fix": None}


@_changes.register
def _started(event: ev.AttemptStarted, idea: IdeaState, entry: ev.Entry) -> Changes:
    builders = (*(builder for builder in idea.builders if builder != event.builder), event.builder)
    work = CandidateProgress(serial=idea.work.serial + 1)
    return {"state": State.BUILDING, "work": work, "builders": builders, "timer": None, "reason": ""}


@_changes.register
def _frozen(event: ev.CandidateFrozen, idea: IdeaState, entry: ev.Entry) -> Changes:
    is_new_attempt = event.origin is not Origin.NOTHING and idea.to_reapply is None
    return {
        **_work(idea, candidate=event.packet, base=event.base, version=event.version),
        **({"state": State.EVALUATING} if event.cleared else {}),
        # Approval is of a diff, so it outlives nothing but a clean reapplication.
        **({} if event.origin is Origin.REAPPLIED else _NO_APPROVAL),
        "attempts": idea.attempts + is_new_attempt,
        **({} if event.origin is Origin.NOTHING else {"reproduced_at": event.base, "patch_is_due": False}),
        "to_reapply": None,
        "earlier_fix": None,
        "promotion": None,
    }


@_changes.register
def _evaluated(event: ev.CandidateEvaluated, idea: IdeaState, entry: ev.Entry) -> Changes:
    return {**_work(idea, report=event.packet), **({"lost_measurement": None} if event.cleared else {})}


@_changes.register
def _integrated(event: ev.CandidateIntegrated, idea: IdeaState, entry: ev.Entry) -> Changes:
    return {"state": State.CANARY, **_work(idea, waits=event.waits), **_wait(entry, event.waits[0])}


@_changes.register
def _checked(event: ev.CheckpointRun, idea: IdeaState, entry: ev.Entry) -> Changes:
    receipts = (*idea.work.receipts, event.packet)
    disclosed = () if event.disclosed_peer is None else (event.disclosed_peer,)
    return {
        **_work(idea, receipts=receipts),
        **_wait(entry, next(iter(idea.work.waits[len(receipts) :]), None)),
        "disclosed_peers": idea.disclosed_peers + disclosed,
    }


@_changes.register
def _set_back(event: ev.ClockSetBack, idea: IdeaState, entry: ev.Entry) -> Changes:
    assert idea.timer
    return {**_work(idea, clock_was_set_back=True), **_wait(entry, idea.timer.seconds)}


@_changes.register
def _requeued(event: ev.StaleRevisionRequeued, idea: IdeaState, entry: ev.Entry) -> Changes:
    changes = {"to_reapply": idea.work.candidate, "timer": None, "reason": event.reason}
    if idea.stale_requeues + 1 < STALE_REQUEUES_IN_A_ROW:
        return {**changes, "state": State.RETRYING, "stale_requeues": idea.stale_requeues + 1}
    return {**changes, "state": State.WAITING, "stale_requeues": 0, "sent_back": entry.seq}


@_changes.register
def _failed(event: ev.AttemptFailed, idea: IdeaState, entry: ev.Entry) -> Changes:
    has_lost = event.failure.category is Category.EVALUATION_REJECTION
    return {
        **_NO_APPROVAL,
        "setbacks": (*idea.setbacks, FailedAttempt(failure=event.failure, candidate=idea.work.candidate)),
        "lost_measurement": event.failure if has_lost else idea.lost_measurement,
        "spent_meanings": idea.spent_meanings + event.spent_meanings,
        "stale_requeues": 0,
    }


@_changes.register
def _cooling(event: ev.CooldownStarted, idea: IdeaState, entry: ev.Entry) -> Changes:
    return {"state": State.RETRYING, **_wait(entry, event.seconds)}


@_changes.register
def _ended(event: ev.IdeaEnded, idea: IdeaState, entry: ev.Entry) -> Changes:
    return {**_at_rest(idea), "state": event.state, "category": event.category, "reason": event.reason}


@_changes.register
def _held(event: ev.HeldForRepair, idea: IdeaState, entry: ev.Entry) -> Changes:
    return {
        **_at_rest(idea),
        **({} if idea.held_by else {"state": State.WAITING}),
        "held_by": event.repair_id,
        "repairs_opened": idea.repairs_opened + 1,
        "reason": f"It waits for the builder repair {event.repair_id}.",
    }


@_changes.register
def _attempts_renewed(event: ev.AttemptsRenewed, idea: IdeaState, entry: ev.Entry) -> Changes:
    return _renewed(idea, event.reason)


@_changes.register
def _offered(event: ev.ApprovalRequested, idea: IdeaState, entry: ev.Entry) -> Changes:
    return {
        **_NO_APPROVAL,
        **_work(idea, commit=event.commit),
        **_duties(entry, event.duties),
        "state": State.AWAITING_APPROVAL,
        "stale_requeues": 0,
        "reason": f"It is held on the branch {event.branch}, as {event.hold}."
        if event.hold
        else f"It cleared the gates, and waits for approval on the branch {event.branch}.",
    }


@_changes.register
def _landing(event: ev.LandingStarted, idea: IdeaState, entry: ev.Entry) -> Changes:
    return {"landing": event.commit}


@_changes.register
def _not_landed(event: ev.LandingAbandoned, idea: IdeaState, entry: ev.Entry) -> Changes:
    return {"landing": None}


@_changes.register
def _promoted(event: ev.Promoted, idea: IdeaState, entry: ev.Entry) -> Changes:
    return {
        **_NO_APPROVAL,
        **_work(idea, commit=event.commit),
        **_duties(entry, event.duties, event.poll_seconds),
        "state": State.IMPLEMENTED,
        "category": Category.IMPLEMENTED,
        "reason": f"It cleared the gates and was promoted as {event.commit[:10]}.",
        "poll_seconds": event.poll_seconds,
        "landing": None,
    }


@_changes.register
def _duty_done(event: ev.DutyDone, idea: IdeaState, entry: ev.Entry) -> Changes:
    # An operator may have ordered a revert while the command ran.
    return _duties(entry, idea.duties[1:], idea.poll_seconds) if idea.duties[:1] == (event.duty,) else {}


@_changes.register
def _settled(event: ev.PromotionSettled, idea: IdeaState, entry: ev.Entry) -> Changes:
    return _reopened(idea, "It reopened after its health watch.") if idea.reopens_after_watch else {}


@_changes.register
def _to_revert(event: ev.RevertOrdered, idea: IdeaState, entry: ev.Entry) -> Changes:
    called_off = {"reopens_after_watch": False, "earlier_fix": None}
    return {**_duties(entry, (ev.Duty.REVERT,)), **called_off, "reason": event.reason}


@_changes.register
def _not_reverted(event: ev.RevertFailed, idea: IdeaState, entry: ev.Entry) -> Changes:
    return {**_duties(entry, ()), "reason": event.reason}


@_changes.register
def _reverted(event: ev.Reverted, idea: IdeaState, entry: ev.Entry) -> Changes:
    ending = {"state": State.ROLLED_BACK, "category": Category.ROLLED_BACK, "landing": None}
    return {**ending, **_duties(entry, event.duties)}


@_changes.register
def _approved(event: ev.Approved, idea: IdeaState, entry: ev.Entry) -> Changes:
    return {"approved": True, "approved_excuses": event.excused, "reason": "It is approved, and lands next."}


@_changes.register
def _retried(event: ev.Retried, idea: IdeaState, entry: ev.Entry) -> Changes:
    notes = (*idea.notes, event.note) if event.note else idea.notes
    is_promoted = idea.state is State.IMPLEMENTED
    if is_promoted and idea.repair:
        raise NotAllowed(f"{idea.id} is a builder repair that has landed; retry the idea that it was for")
    if is_promoted and ev.Duty.REVERT in idea.duties:
        raise NotAllowed(f"{idea.id} is being rolled back; let `hiro run` or `hiro up` finish that first")
    return {
        **_reopened(idea, "The operator gave it fresh attempts."),
        "earlier_fix": idea.work.candidate if is_promoted else idea.earlier_fix,
        "notes": notes,
        "repairs_opened": 0,
        "sent_back": 0,
        # A note is for the builder, so it asks for something other than the patch that came with the idea.
        "patch_is_due": not (event.note and idea.buildable),
    }


@_changes.register
def _prioritized(event: ev.Prioritized, idea: IdeaState, entry: ev.Entry) -> Changes:
    return {"priority": event.priority, "sent_back": 0}


@_changes.register
def _quarantined(event: ev.Quarantined, idea: IdeaState, entry: ev.Entry) -> Changes:
    return {
        **_at_rest(idea),
        **({} if idea.state is State.ARTIFACT_BLOCKED else {"state": State.ARTIFACT_BLOCKED}),
        "category": Category.CONSTRUCTION_FAILURE,
        "reason": event.reason,
        "quarantined": (*idea.quarantined, event.meaning) if event.meaning else idea.quarantined,
    }


@_changes.register
def _reclassified(event: ev.Reclassified, idea: IdeaState, entry: ev.Entry) -> Changes:
    is_rejected = event.state is State.REJECTED
    category = Category.OPERATOR_REJECTION if is_rejected else Category.CONSTRUCTION_FAILURE
    return {"state": event.state, "category": category, "reason": event.reason}
