"""Adding ideas to the queue: all of them or none, and no incident twice."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from hiro_pipeline.domain.events import Event, SeenAgain, Submitted
from hiro_pipeline.domain.ideas import Idea, Submission
from hiro_pipeline.domain.record import sha256
from hiro_pipeline.domain.states import State
from hiro_pipeline.ledger.book import AMONG, Book
from hiro_pipeline.repository.drafts import draft
from hiro_pipeline.stages.site import Site

_FIXED = (State.IMPLEMENTED, State.SUPERSEDED)
_ROOM_FOR_A_NUMBER = 72


@dataclass(frozen=True)
class Arrival:
    id: str
    is_new: bool


def submit(site: Site, submissions: Sequence[Submission]) -> list[Arrival]:
    identities = [_identity(submission) for submission in submissions]
    with site.harness.ledger.writing() as book:
        desk = _Desk.at(book, site.head, identities)
        arrivals = list(map(desk.receive, submissions, identities))
        book.append(*desk.events)
    return arrivals


def why_unappliable(site: Site, patch: bytes) -> str | None:
    with draft(site.harness.repository, site.head) as index:
        return index.apply(patch)


def _identity(submission: Submission) -> str:
    return sha256(submission.group) if submission.group else submission.idea.identity(submission.patch)


@dataclass
class _Known:
    id: str
    is_fixed: bool
    sightings: set[str]


@dataclass
class _Desk:
    revision: str
    known: dict[str, _Known]
    taken: set[str]
    """In lower case, since ids become branch names, and some file systems ignore case."""
    events: list[Event] = field(default_factory=list)
    numbers: Counter[str] = field(default_factory=Counter)

    @classmethod
    def at(cls, book: Book, revision: str, identities: list[str]) -> "_Desk":
        earlier = sorted(
            book.standings(f"identity {AMONG}", json.dumps(identities)), key=lambda idea: idea.arrival
        )
        known = {
            idea.identity: _Known(idea.id, idea.state in _FIXED, set(idea.sightings)) for idea in earlier
        }
        return cls(revision, known, {name for (name,) in book.query("SELECT lower(id) FROM ideas")})

    def receive(self, submission: Submission, identity: str) -> Arrival:
        known = self.known.get(identity)
        # Discovery has just seen the group fail, so a group that was fixed has broken again.
        if known and not (submission.group and known.is_fixed):
            unseen = tuple(sighting for sighting in submission.sightings if sighting not in known.sightings)
            if unseen or not submission.sightings:
                self.events.append(SeenAgain(idea_id=known.id, sightings=unseen))
                known.sightings.update(unseen)
            return Arrival(known.id, is_new=False)
        idea = submission.idea.model_copy(update={"id": self._free_id(submission.idea)})
        self.known[identity] = _Known(idea.id, False, set(submission.sightings))
        self.events.append(
            Submitted(
                idea_id=idea.id,
                idea=idea,
                identity=identity,
                patch=submission.patch,
                sightings=submission.sightings,
                revision=self.revision,
            )
        )
        return Arrival(idea.id, is_new=True)

    def _free_id(self, idea: Idea) -> str:
        name = wanted = idea.preferred_id()
        while name.lower() in self.taken:
            self.numbers[wanted] += 1
            name = f"{wanted[:_ROOM_FOR_A_NUMBER]}-{self.numbers[wanted] + 1}"
        self.taken.add(name.lower())
        return name
