"""What one idea must not give away: a held-out case, another's peers, or what another holds in private."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass, field

from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.text import count, folded


@dataclass(frozen=True)
class Shown:
    idea: Idea
    news: str
    patch_only: bool = False


@dataclass
class Withholding:
    held_out: set[str]
    public_suite: set[str]
    peers: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By the key of an undisclosed peer, those whose peer it is."""
    private: set[str] = field(default_factory=set)

    def learn(self, owner: str, idea: Idea, disclosed: Collection[int] = ()) -> None:
        if idea.peers:
            shown = keys_of((*idea.replay, *(idea.peers[peer] for peer in disclosed)))
            for key in keys_of(idea.peers) - shown:
                self.peers[key].add(owner)
        if idea.private:
            self.private |= _subjects(idea) - self.public_suite

    def owners(self, case: Case) -> set[str]:
        return self.peers.get(case.key(), set()) if self.peers else set()

    def withheld(self, cases: Iterable[Case], own: set[str]) -> set[str]:
        """The keys of those that the builder of an idea which goes by these names must not see."""
        keys = keys_of(cases) if self.peers or self.held_out else set()
        return {key for key in keys if key in self.held_out or self.peers.get(key, own) - own}

    def makes_private(self, idea: Idea) -> bool:
        return bool(self.private) and not idea.private and not self.private.isdisjoint(_subjects(idea))


def keys_of(cases: Iterable[Case]) -> set[str]:
    return {case.key() for case in cases}


def without(keys: Container[str], cases: Iterable[Case]) -> tuple[Case, ...]:
    return tuple(case for case in cases if case.key() not in keys) if keys else tuple(cases)


def fit_to_show(idea: Idea, withheld: Container[str], *, has_patch: bool) -> Shown | None:
    """None where builders may see all of its replay."""
    replay = without(withheld, idea.replay)
    if len(replay) == len(idea.replay):
        return None
    found = f"Its replay has {count(len(idea.replay) - len(replay), 'case')} that builders must not see"
    cause = f"{found} (held out, or another idea's peer)"
    if replay or not has_patch:
        return Shown(idea.model_copy(update={"replay": replay}), f"{cause}, and goes on without.")
    # Private, or the replay would be committed as a test, where every later builder could read it.
    private = idea.model_copy(update={"private": True})
    return Shown(private, f"{cause}, so it is private, and only its patch is tried.", patch_only=True)


def _subjects(idea: Idea) -> set[str]:
    """Two ideas that share one of these tell of the same thing."""
    words = [] if idea.replay else [folded(idea.body), *([f"\0{idea.id}"] if idea.id else [])]
    return keys_of((*idea.replay, *idea.peers)) | {sha256(f"{idea.title}\0{more}") for more in words}
