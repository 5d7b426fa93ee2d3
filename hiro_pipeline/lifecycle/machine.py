"""The life of an idea.

An idea waits its turn, and then has up to four attempts. Each builds a candidate, evaluates it against
the base, and holds it in a timed canary. The governor then promotes it, or offers it for approval. A failed
attempt cools down and is retried. Only evidence against the idea, or the operator, rejects it: one that
merely runs out of attempts is blocked, and comes back with the next builder. A candidate that was built on
others which have not landed has its failure deferred, until it is known whose failure it was.

Nothing stores an idea's state but its events. `fold` looks the next event up in `MOVES` under the present
state, and refuses one that is not there, changing nothing. Where a row gives several states, the event
says which. What else an event changes is below the table, in the same order.
"""

from collections.abc import Collection
from functools import singledispatch

from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.idea_state import (
    EPISODE,
    OPEN,
    WITH_EVIDENCE,
    Amendment,
    CandidateProgress,
    FailedAttempt,
    IdeaState,
    NextPatch,
    QueuePlace,
    Reported,
    Round,
    Timer,
)
from hiro_pipeline.records.errors import NotAllowed
from hiro_pipeline.records.ideas import Lane
from hiro_pipeline.records.packets import Origin
from hiro_pipeline.records.privacy import private_inputs
from hiro_pipeline.records.verdicts import Category
from hiro_pipeline.records.wording import in_state, plain

WAITING, BUILDING, RETRYING, EVALUATING = State.WAITING, State.BUILDING, State.RETRYING, State.EVALUATING
CANARY, AWAITING, IMPLEMENTED = State.CANARY, State.AWAITING_APPROVAL, State.IMPLEMENTED
REJECTED, BLOCKED = State.REJECTED, State.ARTIFACT_BLOCKED
SUPERSEDED, ROLLED_BACK = State.SUPERSEDED, State.ROLLED_BACK
SAME, ANY = None, frozenset(State)

# fmt: off
_TABLE: tuple[tuple[type[ev.IdeaEvent], Collection[State], Collection[State | None]], ...] = (
    # The event                 may come while the idea is          and leaves it
    (ev.AttemptStarted,         {WAITING, RETRYING},                {BUILDING}),
    (ev.CandidateFrozen,        {BUILDING},                         {EVALUATING, SAME, RETRYING}),
    (ev.CandidateEvaluated,     {EVALUATING},                       {SAME}),
    (ev.CandidateIntegrated,    {EVALUATING},                       {CANARY}),
    (ev.CheckpointRun,          {CANARY},                           {SAME}),
    (ev.ApprovalRequested,      {CANARY},                           {AWAITING}),
    (ev.Approved,               {AWAITING},                         {SAME}),
    (ev.LandingStarted,         {CANARY, AWAITING, IMPLEMENTED},    {SAME}),
    (ev.Promoted,               {CANARY, AWAITING},                 {IMPLEMENTED}),
    (ev.PromotionSettled,       {IMPLEMENTED},                      {SAME, WAITING}),
    (ev.RevertOrdered,          {IMPLEMENTED},                      {SAME}),
    (ev.Reverted,               {IMPLEMENTED},                      {ROLLED_BACK}),
    (ev.HealthAfterRevert,      {ROLLED_BACK},                      {SAME, WAITING}),
    # Setbacks
    (ev.AttemptFailed,          {BUILDING, *WITH_EVIDENCE},         {SAME}),
    (ev.CooldownStarted,        {BUILDING, *WITH_EVIDENCE},         {RETRYING}),
    (ev.VerdictDeferred,        {BUILDING, EVALUATING, CANARY},     {SAME}),
    (ev.StaleRevisionRequeued,  {BUILDING, *WITH_EVIDENCE},         {RETRYING, WAITING}),
    (ev.BatchSplit,             {AWAITING},                         {SAME}),
    (ev.LandingAbandoned,       {CANARY, AWAITING},                 {SAME, RETRYING, WAITING}),
    (ev.LandingAbandoned,       {IMPLEMENTED},                      {SAME}),
    (ev.HeldForRepair,          {BUILDING, WAITING},                {WAITING}),
    (ev.AttemptsRenewed,        {WAITING, BLOCKED},                 {WAITING}),
    (ev.IdeaEnded,              {WAITING, BUILDING, AWAITING},      {REJECTED, BLOCKED, SUPERSEDED}),
    (ev.IdeaEnded,              {RETRYING, EVALUATING, CANARY},     {REJECTED, BLOCKED}),
    (ev.IdeaEnded,              {BLOCKED},                          {REJECTED}),
    # Later reports
    (ev.Amended,                WITH_EVIDENCE,                      {SAME, RETRYING, WAITING}),
    (ev.Amended,                ANY - WITH_EVIDENCE,                {SAME}),
    (ev.Reopened,               {IMPLEMENTED, SUPERSEDED, REJECTED}, {WAITING, SAME}),
    (ev.FixStands,              {BUILDING},                         {IMPLEMENTED}),
    # People
    (ev.PatchAmended,           EPISODE,                            {RETRYING}),
    (ev.PatchAmended,           ANY - EPISODE - {IMPLEMENTED},      {WAITING}),
    (ev.MergedElsewhere,        ANY - {IMPLEMENTED},                {IMPLEMENTED}),
    (ev.Retried,                ANY,                                {WAITING, SAME}),
    (ev.Quarantined,            {*OPEN, REJECTED, BLOCKED, ROLLED_BACK}, {BLOCKED}),
    (ev.Reclassified,           {REJECTED},                         {BLOCKED}),
    (ev.Reclassified,           {BLOCKED},                          {REJECTED}),
)
# fmt: on
_AT_ANY_TIME = (
    *(ev.SeenAgain, ev.Rechecked, ev.Prioritized, ev.TokensSpent, ev.ClockSetBack, ev.PullRequestUpdated),
    *(ev.DutyDone, ev.CommandRan, ev.RevertFailed, ev.SupervisorBuilderRepairBudgetExhausted),
)
MOVES: dict[tuple[State, type[ev.Event]], frozenset[State]] = {
    (state, event): frozenset(target or state for target in targets)
    for event, states, targets in (*_TABLE, *((event, ANY, {SAME}) for event in _AT_ANY_TIME))
    for state in states
}
_WHILE_LANDING = (ev.Promoted, ev.Reverted, ev.LandingAbandoned, ev.SeenAgain, ev.Amended, ev.Prioritized)

STALE_REQUEUES_IN_A_ROW = 3
QUOTING_ENDINGS = (
    Category.CONSTRUCTION_FAILURE,
    Category.EVALUATION_REJECTION,
    Category.SAFETY_REJECTION,
    Category.HYPOTHESIS_DISPROVEN,
)
"""Their reasons give what a gate found."""


def fold(before: IdeaState | None, entry: ev.Entry) -> IdeaState:
    event = entry.event
    if before is None:
        assert isinstance(event, ev.Submitted)
        return _arrived(event, entry)
    if before.owed.landing and not isinstance(event, _WHILE_LANDING):
        raise NotAllowed(
            f"the branch is being moved for {before.id}; let `hiro run` or `hiro up` finish that first"
        )
    if not (targets := MOVES.get((before.state, type(event)))):
        raise _refusal(before, event)
    idea = before.editable_copy()
    idea.updated_at = entry.at
    if len(targets) == 1:
        [idea.state] = targets
    _apply(event, idea, entry)
    if idea.state in WITH_EVIDENCE and idea.progress.version != idea.reported.version:
        _restart(idea)
    if idea.state not in targets:
        raise _refusal(before, event)
    if idea.state in EPISODE and before.state not in EPISODE:
        idea.place.taken_up = entry.seq
    return idea


def _refusal(idea: IdeaState, event: ev.Event) -> NotAllowed:
    wanted = sorted(state for state, kind in MOVES if kind is type(event) and state is not idea.state)
    instead = f"not {' or '.join(map(plain, wanted))}" if 0 < len(wanted) < 3 else "so that cannot be done"
    remedy = "; `hiro rollback` undoes its promotion" if idea.state is IMPLEMENTED else ""
    return NotAllowed(f"{in_state(idea.id, idea.state)}, {instead}{remedy}")


def _arrived(event: ev.Submitted, entry: ev.Entry) -> IdeaState:
    idea, has_patch = event.idea, event.patch is not None
    return IdeaState(
        id=event.idea_id,
        title=private_inputs(idea).mask(idea.title),
        private=idea.private,
        lane=Lane.REPAIR if event.repair else idea.lane,
        repair=event.repair,
        updated_at=entry.at,
        reported=Reported(
            identity=event.identity,
            severity=idea.severity,
            buildable=not has_patch or (bool(idea.body.strip() or idea.replay) and not event.patch_only),
            occurrences=len(event.sightings) or 1,
            sightings=event.sightings,
        ),
        place=QueuePlace(arrival=entry.seq),
        next_patch=NextPatch(supplied_is_due=has_patch),
    )


@singledispatch
def _apply(event: ev.Event, idea: IdeaState, entry: ev.Entry) -> None:
    """Most events change more than the state."""


@_apply.register
def _started(event: ev.AttemptStarted, idea: IdeaState, entry: ev.Entry) -> None:
    idea.memory.builders = (*(one for one in idea.memory.builders if one != event.builder), event.builder)
    idea.progress = CandidateProgress(serial=idea.progress.serial + 1)
    idea.timer, idea.reason = None, ""


@_apply.register
def _frozen(event: ev.CandidateFrozen, idea: IdeaState, entry: ev.Entry) -> None:
    progress, due = idea.progress, idea.next_patch
    progress.candidate, progress.base, progress.version = event.packet, event.base, event.version
    progress.candidate_commit, progress.stacked = event.commit, event.stacked
    if event.cleared:
        idea.state = EVALUATING
    # Approval is of a diff, so it outlives nothing but a clean reapplication.
    if event.origin is not Origin.REAPPLIED:
        idea.approval = None
    if event.origin is Origin.NOTHING:
        idea.next_patch = NextPatch(supplied_is_due=due.supplied_is_due)
        return
    if due.to_reapply is None:
        idea.attempts += 1
    idea.memory.reproduced_at, idea.next_patch = event.base, NextPatch()


@_apply.register
def _evaluated(event: ev.CandidateEvaluated, idea: IdeaState, entry: ev.Entry) -> None:
    idea.progress.report = event.packet
    if event.cleared:
        idea.round.lost_measurement = None


@_apply.register
def _integrated(event: ev.CandidateIntegrated, idea: IdeaState, entry: ev.Entry) -> None:
    idea.progress.waits, idea.progress.stacks = event.waits, event.stacks
    idea.timer = Timer(since=entry.at, seconds=event.waits[0])


@_apply.register
def _checked(event: ev.CheckpointRun, idea: IdeaState, entry: ev.Entry) -> None:
    idea.progress.receipts += (event.packet,)
    waits = idea.progress.waits[len(idea.progress.receipts) :]
    idea.timer = Timer(since=entry.at, seconds=waits[0]) if waits else None
    if event.disclosed_peer is not None:
        idea.memory.disclosed_peers += (event.disclosed_peer,)


@_apply.register
def _offered(event: ev.ApprovalRequested, idea: IdeaState, entry: ev.Entry) -> None:
    idea.approval, idea.progress.commit, idea.round.stale_requeues = None, event.commit, 0
    idea.memory.offered = idea.progress.candidate
    _owe(idea, event.duties, entry)
    idea.reason = f"It cleared the gates, and waits for approval on the branch {event.branch}."
    if event.hold:
        idea.reason = f"It is held on the branch {event.branch}, as {event.hold}."


@_apply.register
def _approved(event: ev.Approved, idea: IdeaState, entry: ev.Entry) -> None:
    idea.approval, idea.reason = event.excused, "It is approved, and lands next."
    # There is no more need to publish it, and a forge that is down must not hold it up.
    _owe(idea, (), entry)


@_apply.register
def _landing(event: ev.LandingStarted, idea: IdeaState, entry: ev.Entry) -> None:
    idea.owed.landing, idea.owed.since = event, entry.seq


@_apply.register
def _promoted(event: ev.Promoted, idea: IdeaState, entry: ev.Entry) -> None:
    idea.approval, idea.progress.commit = None, event.commit
    idea.owed.landing, idea.owed.poll_seconds = None, event.poll_seconds
    _owe(idea, event.duties, entry)
    idea.category = Category.IMPLEMENTED
    idea.reason = f"It cleared the gates and was promoted as {event.commit[:10]}."


@_apply.register
def _settled(event: ev.PromotionSettled, idea: IdeaState, entry: ev.Entry) -> None:
    if idea.owed.reopens_after_watch:
        _reopen(idea, "It reopened after its health watch.")


@_apply.register
def _to_revert(event: ev.RevertOrdered, idea: IdeaState, entry: ev.Entry) -> None:
    _owe(idea, (ev.Duty.REVERT,), entry)
    idea.owed.on_suspicion = event.on_suspicion
    idea.owed.reopens_after_watch, idea.next_patch.earlier_fix, idea.reason = False, None, event.reason


@_apply.register
def _reverted(event: ev.Reverted, idea: IdeaState, entry: ev.Entry) -> None:
    idea.category, idea.owed.landing = Category.ROLLED_BACK, None
    _owe(idea, event.duties, entry)


@_apply.register
def _polled_after_revert(event: ev.HealthAfterRevert, idea: IdeaState, entry: ev.Entry) -> None:
    _owe(idea, (), entry)
    if event.recovered:
        idea.reason += " Health recovered without it."
    else:
        _rest(
            idea, None, "It was reverted, but that mended nothing, so its patch goes through the gates again."
        )
        idea.state, idea.next_patch.to_reapply = WAITING, idea.progress.candidate


@_apply.register
def _failed(event: ev.AttemptFailed, idea: IdeaState, entry: ev.Entry) -> None:
    idea.approval, idea.round.stale_requeues = None, 0
    idea.round.failed += (FailedAttempt(failure=event.failure, candidate=idea.progress.candidate),)
    idea.round.spent_edits += event.spent_meanings
    if event.failure.category is Category.EVALUATION_REJECTION:
        idea.round.lost_measurement = event.failure


@_apply.register
def _cooling(event: ev.CooldownStarted, idea: IdeaState, entry: ev.Entry) -> None:
    idea.timer = Timer(since=entry.at, seconds=event.seconds)


@_apply.register
def _deferred(event: ev.VerdictDeferred, idea: IdeaState, entry: ev.Entry) -> None:
    idea.progress.deferred, idea.progress.base, idea.progress.stacked = event, event.base, True
    found = "It failed" if event.failure else "Its bug is gone"
    idea.timer, idea.reason = None, f"{found} on top of patches that have not landed, so it waits for them."


@_apply.register
def _requeued(event: ev.StaleRevisionRequeued, idea: IdeaState, entry: ev.Entry) -> None:
    idea.next_patch.to_reapply = idea.progress.candidate or idea.next_patch.to_reapply
    idea.state, idea.timer, idea.reason = RETRYING, None, event.reason
    if event.counts:
        idea.round.stale_requeues += 1
    if idea.round.stale_requeues == STALE_REQUEUES_IN_A_ROW:
        idea.state, idea.round.stale_requeues, idea.place.sent_back = WAITING, 0, entry.seq


@_apply.register
def _split(event: ev.BatchSplit, idea: IdeaState, entry: ev.Entry) -> None:
    idea.progress.batch = event.label


@_apply.register
def _not_landed(event: ev.LandingAbandoned, idea: IdeaState, entry: ev.Entry) -> None:
    idea.owed.landing = None


@_apply.register
def _held(event: ev.HeldForRepair, idea: IdeaState, entry: ev.Entry) -> None:
    _rest(idea, None, f"It waits for the builder repair {event.repair_id}.")
    idea.held_by = event.repair_id
    idea.memory.repairs_opened += 1


@_apply.register
def _renewed(event: ev.AttemptsRenewed, idea: IdeaState, entry: ev.Entry) -> None:
    _reopen(idea, event.reason)


@_apply.register
def _ended(event: ev.IdeaEnded, idea: IdeaState, entry: ev.Entry) -> None:
    idea.state = event.state
    _rest(idea, event.category, event.reason)
    idea.question = event.reason if event.question else None


@_apply.register
def _amended(event: ev.Amended, idea: IdeaState, entry: ev.Entry) -> None:
    new, reported = event.idea, idea.reported
    if new.private and not idea.private:
        # Its diff is about to lose the replay's test, and the reason for an ending may quote the replay.
        idea.approval, idea.question = None, idea.question and event.reason
        idea.reason = event.reason if idea.category in QUOTING_ENDINGS else idea.reason
    idea.title, idea.private = private_inputs(new).mask(new.title), new.private
    idea.lane = Lane.REPAIR if idea.repair else new.lane
    reported.amended, reported.severity, reported.rechecked_at = entry.seq, new.severity, None
    reported.buildable = reported.buildable and not event.patch_only
    if event.replaces_peers:
        idea.memory.disclosed_peers = ()
    if event.voids_evidence:
        reported.version += 1


@_apply.register
def _failing_again(event: ev.Reopened, idea: IdeaState, entry: ev.Entry) -> None:
    _reopen(idea, event.reason)
    idea.memory.reproduced_at = event.revision
    idea.next_patch.earlier_fix, idea.next_patch.supplied_is_due = event.earlier_fix, True


@_apply.register
def _still_fixed(event: ev.FixStands, idea: IdeaState, entry: ev.Entry) -> None:
    assert idea.next_patch.promotion
    idea.progress, idea.category, idea.reason = idea.next_patch.promotion, Category.IMPLEMENTED, event.reason
    idea.next_patch.promotion = idea.next_patch.earlier_fix = None


@_apply.register
def _by_hand(event: ev.PatchAmended, idea: IdeaState, entry: ev.Entry) -> None:
    amendment, candidate = idea.amendment, idea.progress.candidate or idea.next_patch.to_reapply
    _rest(idea, None, "A person's version goes through the gates.")
    idea.round, amendment.message = Round(), event.message or amendment.message
    if event.patch is None:
        idea.next_patch.to_reapply = None if idea.next_patch.supplied_is_due else candidate
        return
    idea.next_patch = NextPatch(supplied_is_due=True)
    amendment.patch_event, amendment.commit, amendment.author = entry.seq, event.commit, event.author


@_apply.register
def _merged(event: ev.MergedElsewhere, idea: IdeaState, entry: ev.Entry) -> None:
    _rest(idea, Category.IMPLEMENTED, f"A person merged it, as {event.commit[:10]}.")
    idea.progress.commit = event.commit


@_apply.register
def _retried(event: ev.Retried, idea: IdeaState, entry: ev.Entry) -> None:
    if idea.state is IMPLEMENTED:
        if idea.repair:
            raise NotAllowed(f"{idea.id} is a builder repair that has landed; retry the idea that it was for")
        if ev.Duty.REVERT in idea.owed.duties:
            raise NotAllowed(f"{idea.id} is being rolled back; let `hiro run` or `hiro up` finish that first")
        idea.next_patch.earlier_fix = idea.progress.candidate
    _reopen(idea, f"The operator gave it fresh attempts{', with a note' if event.note else ''}.")
    idea.memory.repairs_opened = idea.place.sent_back = 0
    if event.note:
        idea.memory.notes += (event.note,)
    # A note is for the builder, so it asks for something other than the patch that came with the idea.
    idea.next_patch.supplied_is_due = not (event.note and idea.reported.buildable)
    if not idea.next_patch.supplied_is_due:
        idea.amendment = Amendment(commit=idea.amendment.commit)


@_apply.register
def _quarantined(event: ev.Quarantined, idea: IdeaState, entry: ev.Entry) -> None:
    _rest(idea, Category.CONSTRUCTION_FAILURE, event.reason)
    if event.meaning:
        idea.memory.quarantined += (event.meaning,)


@_apply.register
def _reclassified(event: ev.Reclassified, idea: IdeaState, entry: ev.Entry) -> None:
    idea.state, idea.reason, idea.question = event.state, event.reason, None
    idea.category = Category.OPERATOR_REJECTION if event.state is REJECTED else Category.CONSTRUCTION_FAILURE


@_apply.register
def _seen_again(event: ev.SeenAgain, idea: IdeaState, entry: ev.Entry) -> None:
    idea.reported.occurrences += len(event.sightings) or 1
    idea.reported.sightings += event.sightings


@_apply.register
def _on_the_forge(event: ev.PullRequestUpdated, idea: IdeaState, entry: ev.Entry) -> None:
    idea.pull = event


@_apply.register
def _rechecked(event: ev.Rechecked, idea: IdeaState, entry: ev.Entry) -> None:
    idea.reported.rechecked_at = event.revision


@_apply.register
def _prioritized(event: ev.Prioritized, idea: IdeaState, entry: ev.Entry) -> None:
    idea.place.priority, idea.place.sent_back = event.priority, 0


@_apply.register
def _set_back(event: ev.ClockSetBack, idea: IdeaState, entry: ev.Entry) -> None:
    assert idea.timer
    idea.progress.clock_was_set_back = True
    idea.timer = Timer(since=entry.at, seconds=idea.timer.seconds)


@_apply.register
def _duty_done(event: ev.DutyDone, idea: IdeaState, entry: ev.Entry) -> None:
    # An operator may have ordered a revert while the command ran.
    if idea.owed.duties[:1] == (event.duty,):
        _owe(idea, idea.owed.duties[1:], entry)


@_apply.register
def _not_reverted(event: ev.RevertFailed, idea: IdeaState, entry: ev.Entry) -> None:
    _owe(idea, (), entry)
    idea.reason = event.reason


def _owe(idea: IdeaState, duties: tuple[ev.Duty, ...], entry: ev.Entry) -> None:
    idea.owed.duties = duties
    polls_next = duties[:1] == (ev.Duty.HEALTH,)
    idea.timer = Timer(since=entry.at, seconds=idea.owed.poll_seconds) if polls_next else None


def _rest(idea: IdeaState, category: Category | None, reason: str) -> None:
    idea.category, idea.reason = category, reason
    idea.approval = idea.timer = idea.held_by = idea.question = idea.next_patch.to_reapply = None
    # The restart after a revert is owed whatever becomes of the idea.
    idea.owed.duties = (ev.Duty.AFTER,) if ev.Duty.AFTER in idea.owed.duties else ()


def _reopen(idea: IdeaState, reason: str) -> None:
    if idea.state is IMPLEMENTED and idea.owed.duties:
        idea.owed.reopens_after_watch = True
        idea.reason = f"{reason} It goes back into the queue when its health watch is over."
        return
    if idea.state is IMPLEMENTED:
        idea.next_patch.promotion, idea.owed.reopens_after_watch = idea.progress, False
    _rest(idea, None, reason)
    idea.state, idea.round = WAITING, Round()


def _restart(idea: IdeaState) -> None:
    """The idea was amended. A step that is under way finds it in another state, and so records nothing."""
    if idea.owed.landing:
        return
    # Another idea may have begun its episode while this one waited for approval.
    idea.state = WAITING if idea.state is AWAITING else RETRYING
    idea.next_patch.to_reapply, idea.timer, idea.owed.duties = idea.progress.candidate, None, ()
    idea.round.restarts += 1
    idea.reason = "The idea has changed, so its patch goes through the gates again."
