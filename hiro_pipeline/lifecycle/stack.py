"""The candidates that will land in order, each built on the one before it."""

from collections.abc import Iterable
from dataclasses import dataclass

from hiro_pipeline.lifecycle.events import Promoted, State
from hiro_pipeline.lifecycle.idea_state import IdeaState


@dataclass(frozen=True)
class Stack:
    head: str | None
    landed: str | None
    """The candidate that became the branch head. Its commit has another message, and the same tree."""
    members: tuple[IdeaState, ...]

    @classmethod
    def of(cls, head: str | None, latest: Promoted | None, ideas: Iterable[IdeaState]) -> "Stack":
        """Whatever does not lead back to the branch head is left out, and so is stale."""
        landed = latest.candidate_commit if latest and latest.commit == head else None
        behind: dict[str | None, IdeaState] = {}
        for idea in sorted(filter(_will_land, ideas), key=lambda idea: idea.place.taken_up):
            behind.setdefault(head if idea.progress.base == landed else idea.progress.base, idea)
        members, tip = [], head
        while member := behind.pop(tip, None):
            members.append(member)
            tip = member.progress.candidate_commit
        return cls(head, landed, tuple(members))

    @property
    def tip(self) -> str | None:
        return self.members[-1].progress.candidate_commit if self.members else self.head

    def ahead_of(self, idea: IdeaState) -> tuple[IdeaState, ...] | None:
        """Those that have to land first. None where what it was built on will never be the branch."""
        if _will_land(idea) and all(member.id != idea.id for member in self.members):
            return None
        if idea.progress.base in (self.head, self.landed):
            return ()
        commits = [member.progress.candidate_commit for member in self.members]
        return (
            self.members[: commits.index(idea.progress.base) + 1] if idea.progress.base in commits else None
        )


def _will_land(idea: IdeaState) -> bool:
    return idea.state is State.CANARY and idea.progress.stacks and not idea.progress.deferred
