"""What each report does to the queue: a new idea, or more for one that is known. It only decides."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from hiro_pipeline.intake.withholding import Withholding, fit_to_show, keys_of, without
from hiro_pipeline.ledger.tables import AMONG, LedgerReader
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.idea_state import OPEN, IdeaState
from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.ideas import BODY_LIMIT, PEERS_LIMIT, REPLAY_LIMIT, Idea, Submission
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.text import clip, count, folded

_ROOM_FOR_A_NUMBER = 72
_RESTARTS_FOR_DISCOVERY = 3
"""A service that logs a new failure at every search would otherwise let no canary finish."""


@dataclass(frozen=True)
class Merge:
    idea: Idea
    gained: list[str]
    left_out: list[str]


def merge(known: Idea, report: Idea) -> Merge:
    """Peers are only ever added at the end, since the ledger names a disclosed one by its place."""
    changes: dict[str, object] = {}
    gained, left_out = [], []
    new, room = new_cases(known, report.peers), PEERS_LIMIT - len(known.peers)
    if taken := new[:room]:
        changes["peers"] = (*known.peers, *taken)
        gained.append(count(len(taken), "new peer"))
    if new[room:]:
        left_out.append(f"{count(len(new[room:]), 'peer')} beyond the limit of {PEERS_LIMIT:,}")
    if report.severity.weight > known.severity.weight:
        changes["severity"] = report.severity
        gained.append(f"the severity {report.severity}")
    if report.private and not known.private:
        changes["private"] = True
        gained.append("the mark private")
    if report.body != known.body and folded(report.body) not in folded(known.body):
        if len(body := f"{known.body}\n\n{report.body}".strip()) <= BODY_LIMIT:
            changes["body"] = body
            gained.append("more text for its body")
        else:
            left_out.append(f"a body that would pass the limit of {BODY_LIMIT:,} characters")
    for key in ("mechanism", "raises", "closes"):
        first, second = getattr(known, key), getattr(report, key)
        if second and not first:
            changes[key] = second
            gained.append(f"`{key}` {clip(second, 60)}")
        elif second and second != first:
            left_out.append(f"`{key}` {clip(second, 60)}, as it has {clip(first, 60)}")
    return Merge(known.model_copy(update=changes) if changes else known, gained, left_out)


def new_cases(known: Idea, cases: Iterable[Case]) -> list[Case]:
    distinct = {_claim(case): case for case in cases}
    for case in (*known.replay, *known.peers) if distinct else ():
        distinct.pop(_claim(case), None)
    return list(distinct.values())


def voids_evidence(before: Idea, after: Idea) -> bool:
    """No gate depends on the severity, and other words take nothing from what was shown."""
    harmless = {name: getattr(after, name) for name in ("severity", "title", "body", "closes")}
    return before.model_copy(update=harmless) != after


def _claim(case: Case) -> tuple[str, str]:
    return case.key(), case.expect.digest()


@dataclass(frozen=True)
class Arrival:
    id: str
    is_new: bool


@dataclass(frozen=True)
class Relapse:
    earlier_fix: str | None
    peer: Case | None = None
    """One that fails, where the replay itself holds."""


@dataclass(slots=True)
class KnownIdea:
    idea: Idea
    identity: str
    idea_state: IdeaState | None
    """As it stood before these reports. None where one of them brought it."""
    sightings: set[str]
    is_closed: bool = False


@dataclass
class Reports:
    revision: str
    withholding: Withholding
    relapses: Mapping[str, Relapse | None]
    """By id, what was found for the closed ideas that have been checked."""
    taken: set[str]
    """In lower case, since ids become branch names, and some file systems ignore case."""
    known: dict[str, KnownIdea] = field(default_factory=dict)
    """By id, and the latest idea of each identity by that too."""
    events: list[ev.Event] = field(default_factory=list)
    news: list[tuple[str, str]] = field(default_factory=list)
    unchecked: dict[str, tuple[IdeaState, Idea]] = field(default_factory=dict)
    _numbers: Counter[str] = field(default_factory=Counter)
    _peers_by_replay: dict[str, tuple[Case, ...]] = field(default_factory=dict)

    def receive(self, ledger: LedgerReader, submissions: Sequence[Submission]) -> list[Arrival]:
        identities = [_identity(submission) for submission in submissions]
        self._recall(ledger, [submission.idea for submission in submissions], identities)
        for submission, identity in zip(submissions, identities, strict=True):
            self._foresee(submission, identity)
        arrivals = list(filter(None, map(self._receive, submissions, identities)))
        for known in self.known.values():
            if self.withholding.makes_private(known.idea):
                private = known.idea.model_copy(update={"private": True})
                self._amend(known, private, "It is private now, as a private report tells of the same thing.")
        self._point_out_shown_peers()
        return arrivals

    def _recall(self, ledger: LedgerReader, ideas: list[Idea], identities: list[str]) -> None:
        withholds = any(idea.private or idea.peers for idea in ideas)
        same = ledger.idea_states(f"identity {AMONG}", json.dumps(identities))
        alike = ledger.resembling(ideas, only_withholding=not withholds)
        earlier = sorted({one.id: one for one in same + alike}.values(), key=lambda one: one.place.arrival)
        for idea_state, submitted in zip(earlier, ledger.submissions(earlier), strict=True):
            known = KnownIdea(
                submitted.idea,
                idea_state.reported.identity,
                idea_state,
                set(idea_state.reported.sightings),
                idea_state.is_thought_fixed,
            )
            self.known[idea_state.id] = self.known[idea_state.reported.identity] = known
            self.withholding.learn(idea_state.id, known.idea, idea_state.memory.disclosed_peers)
            self._note_peers(known.idea)

    def _foresee(self, submission: Submission, identity: str) -> None:
        """What comes late in a file is kept from the ideas that come early in it."""
        idea, known = submission.idea, self.known.get(identity)
        if submission.group and known and not known.is_closed:
            idea = idea.model_copy(update={"replay": known.idea.replay, "peers": (*idea.replay, *idea.peers)})
        elif idea.replay and not without(self.withholding.withheld(idea.replay, {identity}), idea.replay):
            # Two reports that each withhold the other's replay would leave neither with one.
            idea = idea.model_copy(update={"peers": ()})
        self.withholding.learn(identity, idea)

    def _receive(self, submission: Submission, identity: str) -> Arrival | None:
        if submission.settled:
            return None
        idea, known = submission.idea, self.known.get(identity)
        if self.withholding.makes_private(idea):
            idea = idea.model_copy(update={"private": True})
        if known and not (submission.group and known.is_closed and not self._fails_as_before(known)):
            return self._again(known, submission, self._additions(known, submission, idea))
        withheld = self.withholding.withheld((*idea.replay, *idea.peers), {identity})
        if submission.group and withheld:
            cases, size = without(withheld, (*idea.replay, *idea.peers)), len(idea.replay)
            idea = idea.model_copy(update={"replay": cases[:size], "peers": cases[size:]})
        if submission.idea.replay and not (submission.patch or without(withheld, idea.replay)):
            if owner := self._owner_of(submission.idea.replay):
                if not submission.discovered:
                    self._say(owner, "One of its peers was reported. That counts for it, and is no new idea.")
                # Its words may quote the peer.
                return self._again(
                    owner, submission, Idea(title=idea.title, severity=idea.severity, private=idea.private)
                )
            if submission.group:
                return None
        return self._new(submission, identity, idea, withheld)

    def _new(self, submission: Submission, identity: str, idea: Idea, withheld: set[str]) -> Arrival:
        peers = without(self.withholding.held_out, idea.peers)
        if self._peers_by_replay and (inherited := self._peers_by_replay.get(idea.identity(None))):
            # Or a patch that missed a peer would only have to be sent again, a little changed.
            peers = (*peers, *new_cases(idea, inherited))[:PEERS_LIMIT]
        idea = idea.model_copy(update={"id": self._free_id(submission, idea), "peers": peers})
        shown = fit_to_show(idea, withheld, has_patch=submission.patch is not None)
        known = KnownIdea(shown.idea if shown else idea, identity, None, set(submission.sightings))
        self.known[idea.id] = self.known[identity] = known
        self._note_peers(known.idea)
        self.events.append(
            ev.Submitted(
                idea_id=idea.id,
                idea=known.idea,
                identity=identity,
                patch=submission.patch,
                sightings=submission.sightings,
                revision=self.revision,
                patch_only=bool(shown and shown.patch_only),
            )
        )
        if shown:
            self._say(known, shown.news)
        if idea.private and not submission.idea.private:
            self._say(known, "It is private, as a private idea tells of the same thing.")
        self._point_out_held_out_peers(known, submission)
        return Arrival(idea.id, is_new=True)

    def _additions(self, known: KnownIdea, submission: Submission, idea: Idea) -> Idea:
        peers = without(self.withholding.held_out, idea.peers)
        self._point_out_held_out_peers(known, submission)
        if submission.group:
            cases = (*idea.replay, *peers)
            peers = without(self.withholding.withheld(cases, {known.idea.id, known.identity}), cases)
        idea_state = known.idea_state
        is_under_way = idea_state and idea_state.state in OPEN - {State.WAITING}
        if (
            submission.discovered
            and idea_state
            and is_under_way
            and idea_state.round.restarts >= _RESTARTS_FOR_DISCOVERY
        ):
            if waiting := new_cases(known.idea, peers):
                self._say(
                    known,
                    f"Discovery has more peers ({len(waiting)}), which wait until its patch is judged.",
                )
            peers = ()
        return idea.model_copy(update={"peers": peers})

    def _again(self, known: KnownIdea, submission: Submission, report: Idea) -> Arrival:
        unseen = tuple(sighting for sighting in submission.sightings if sighting not in known.sightings)
        if is_news := bool(unseen or not submission.sightings):
            self.events.append(ev.SeenAgain(idea_id=known.idea.id, sightings=unseen))
            known.sightings.update(unseen)
        merged = merge(known.idea, report)
        if merged.gained:
            self._amend(known, merged.idea, f"Another report gave it {', '.join(merged.gained)}.")
        if merged.left_out and is_news:
            self._say(known, f"Not taken from another report: {'; '.join(merged.left_out)}.")
        if (
            known.is_closed
            and known.idea_state
            and (is_news or merged.gained or known.idea_state.reported.rechecked_at != self.revision)
        ):
            self._reopen_if_back(known)
        return Arrival(known.idea.id, is_new=False)

    def _fails_as_before(self, known: KnownIdea) -> bool:
        """Otherwise the cases of its group that fail now are a new incident."""
        relapse = self._relapse(known)
        return relapse is not None and relapse.peer is None

    def _reopen_if_back(self, known: KnownIdea) -> None:
        idea, relapse = known.idea, self._relapse(known)
        if relapse is None:
            if (
                known.idea_state
                and idea.id in self.relapses
                and known.idea_state.reported.rechecked_at != self.revision
            ):
                self.events.append(ev.Rechecked(idea_id=idea.id, revision=self.revision))
            return
        if relapse.peer:
            wider = idea.model_copy(update={"replay": (relapse.peer, *idea.replay)[:REPLAY_LIMIT]})
            self._amend(known, wider, "Its replay holds but a peer fails, so that peer joins the replay.")
        reason = f"It reopened, as its bug shows at {self.revision[:10]}."
        self.events.append(
            ev.Reopened(
                idea_id=idea.id, revision=self.revision, earlier_fix=relapse.earlier_fix, reason=reason
            )
        )
        self._say(known, reason)
        known.is_closed = False

    def _relapse(self, known: KnownIdea) -> Relapse | None:
        if known.idea_state and known.idea.id not in self.relapses:
            self.unchecked[known.idea.id] = (known.idea_state, known.idea)
        return self.relapses.get(known.idea.id)

    def _amend(self, known: KnownIdea, idea: Idea, reason: str) -> None:
        voids = voids_evidence(known.idea, idea)
        self.events.append(ev.Amended(idea_id=idea.id, idea=idea, reason=reason, voids_evidence=voids))
        known.idea = idea
        self._note_peers(idea)
        self._say(known, reason)

    def _owner_of(self, cases: Sequence[Case]) -> KnownIdea | None:
        names = (name for case in cases for name in sorted(self.withholding.owners(case)))
        return next((self.known[name] for name in names if name in self.known), None)

    def _note_peers(self, idea: Idea) -> None:
        if idea.replay and idea.peers:
            self._peers_by_replay[idea.identity(None)] = idea.peers

    def _point_out_held_out_peers(self, known: KnownIdea, submission: Submission) -> None:
        peers = submission.idea.peers
        if (
            dropped := len(peers) - len(without(self.withholding.held_out, peers))
        ) and not submission.discovered:
            self._say(known, f"Left out {count(dropped, 'peer')} that the held-out suite has.")

    def _point_out_shown_peers(self) -> None:
        """A replay that was here first stays whole, so a peer that repeats it is no secret."""
        brought = [
            event.idea for event in self.events if isinstance(event, ev.Submitted) and event.idea.peers
        ]
        shown = (
            keys_of(case for known in self.known.values() for case in known.idea.replay) if brought else set()
        )
        for idea in brought:
            if seen := len(keys_of(idea.peers) & shown):
                self.news.append((idea.id, f"Builders can see {seen} of its peers already, in a replay."))

    def _say(self, known: KnownIdea, news: str) -> None:
        self.news.append((known.idea.id, news))

    def _free_id(self, submission: Submission, idea: Idea) -> str:
        # An id becomes a branch name, and only discovery's own titles are known to give nothing away.
        hides_title = idea.private and not (idea.id or submission.group)
        name = wanted = "private" if hides_title else idea.preferred_id()
        while name.lower() in self.taken:
            self._numbers[wanted] += 1
            name = f"{wanted[:_ROOM_FOR_A_NUMBER]}-{self._numbers[wanted] + 1}"
        self.taken.add(name.lower())
        return name


def _identity(submission: Submission) -> str:
    return sha256(submission.group) if submission.group else submission.idea.identity(submission.patch)
