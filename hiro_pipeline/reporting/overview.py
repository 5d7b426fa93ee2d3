"""All that the report page shows."""

from dataclasses import dataclass
from datetime import UTC, datetime

from hiro_pipeline.lifecycle.events import Promoted, State, Submitted
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.project import Project
from hiro_pipeline.reporting.listing import IdeaSummary, line_of
from hiro_pipeline.reporting.status import Status, status_of
from hiro_pipeline.reporting.story import Story, story_of

MOST_LINES, MOST_STORIES, _MOST_LANDED = 2000, 100, 20


@dataclass(frozen=True)
class Overview:
    made_at: datetime
    status: Status
    lines: tuple[IdeaSummary, ...]
    """Best ranked first. In a long queue, the ideas last worked on and the next in line."""
    stories: dict[str, Story]
    """By id, the latest first: the ideas that await approval, those that landed, and those last worked on."""


def overview_of(project: Project) -> Overview:
    with project.ledger.reading() as ledger:
        pipeline = ledger.pipeline()
        offered = _latest_first(ledger.in_state(State.AWAITING_APPROVAL))
        landed = _latest_first(ledger.idea_states(_lately("kind = ?"), Promoted.kind, _MOST_LANDED))
        worked_on = _latest_first(ledger.idea_states(_lately("kind != ?"), Submitted.kind, MOST_LINES // 2))
        waiting = ledger.idea_states("state = ?", State.WAITING.value, limit=MOST_LINES // 2)
    told = {idea.id: idea for idea in (*offered[: MOST_STORIES - len(landed)], *landed, *worked_on)}
    ideas = {idea.id: idea for idea in (*offered, *told.values(), *waiting)}
    return Overview(
        made_at=datetime.fromtimestamp(project.clock(), UTC),
        status=status_of(project),
        lines=tuple(line_of(idea, pipeline) for idea in sorted(ideas.values(), key=lambda idea: idea.rank)),
        stories={idea_id: story_of(project, idea_id) for idea_id in list(told)[:MOST_STORIES]},
    )


def _lately(events: str) -> str:
    return f"id IN (SELECT idea_id FROM events WHERE {events} GROUP BY 1 ORDER BY max(seq) DESC LIMIT ?)"


def _latest_first(ideas: list[IdeaState]) -> list[IdeaState]:
    return sorted(ideas, key=lambda idea: -idea.updated_at)
