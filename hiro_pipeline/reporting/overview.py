"""All that the report page shows."""

from dataclasses import dataclass
from datetime import UTC, datetime

from hiro_pipeline.domain.states import State
from hiro_pipeline.reporting.listing import Line, line_of
from hiro_pipeline.reporting.status import Status, status_of
from hiro_pipeline.reporting.story import Story, story_of
from hiro_pipeline.stages.harness import Harness

MOST_LINES, MOST_STORIES = 2000, 100


@dataclass(frozen=True)
class Overview:
    made_at: datetime
    status: Status
    lines: tuple[Line, ...]
    """Best ranked first. In a long queue, the ideas last worked on and the next in line."""
    stories: dict[str, Story]
    """By id, the latest first: the ideas that await approval, and those last worked on."""


def overview_of(harness: Harness) -> Overview:
    lately = """id IN (
        SELECT idea_id FROM events WHERE kind != 'submitted' GROUP BY 1 ORDER BY max(seq) DESC LIMIT ?
    )"""
    with harness.ledger.reading() as book:
        pipeline = book.pipeline()
        worked_on = book.standings(f"state = ? OR {lately}", State.AWAITING_APPROVAL.value, MOST_LINES // 2)
        ideas = {idea.id: idea for idea in (*worked_on, *book.standings("true", limit=MOST_LINES // 2))}
    worked_on.sort(key=lambda idea: (idea.state is not State.AWAITING_APPROVAL, -idea.updated_at))
    return Overview(
        made_at=datetime.fromtimestamp(harness.clock(), UTC),
        status=status_of(harness),
        lines=tuple(line_of(idea, pipeline) for idea in sorted(ideas.values(), key=lambda idea: idea.rank)),
        stories={idea.id: story_of(harness, idea.id) for idea in worked_on[:MOST_STORIES]},
    )
