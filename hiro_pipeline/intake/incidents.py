"""Gathering cases that fail into ideas."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from hiro_pipeline.domain.cases import Case
from hiro_pipeline.domain.ideas import Idea, Severity, Submission
from hiro_pipeline.domain.text import clip, one_line

_LOGGED_IN_REPLAY = 3
_MOST_CASES = 50


@dataclass(frozen=True)
class Sighted:
    case: Case
    private: bool
    sightings: tuple[str, ...]


def incidents(failing: Iterable[Sighted]) -> list[Submission]:
    groups = defaultdict(list)
    for seen in failing:
        groups[_group(seen.case)].append(seen)
    return [_incident(group, members) for group, members in groups.items()]


def _group(case: Case) -> str:
    # Two expressions have nothing in common that we could know of.
    return case.group or f"{case.call or case.inputs().digest()[:12]} in {case.category}"


def _incident(group: str, members: list[Sighted]) -> Submission:
    """A builder can read the public suite, so only logged cases can be withheld as peers."""
    public = [seen.case for seen in members if not seen.private][:_MOST_CASES]
    logged = [seen.case for seen in members if seen.private][:_MOST_CASES]
    first = members[0].case
    idea = Idea(
        id=first.group or "",
        title=_title(first),
        severity=Severity.HIGH if any(seen.case.invariant for seen in members) else Severity.MEDIUM,
        mechanism=first.category,
        replay=(*public, *logged[:_LOGGED_IN_REPLAY]),
        peers=tuple(logged[_LOGGED_IN_REPLAY:]),
        private=bool(logged),
    )
    sightings = tuple(sighting for seen in members for sighting in seen.sightings)
    return Submission(idea=idea, group=group, sightings=sightings, discovered=True)


def _title(case: Case) -> str:
    """It goes into a commit message, so it holds no argument, expression or result."""
    subject = case.call.partition(":")[2] if case.call else "An expression"
    return clip(one_line(f"{subject} fails {case.group or case.category} cases"), 200)
