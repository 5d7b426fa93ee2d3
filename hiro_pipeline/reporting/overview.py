"""What each view of the page shows. But for the report, none grows with the number of ideas."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum, auto

from pydantic import Field

from hiro_pipeline.ledger.tables import LedgerReader
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.project import Project
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.verdicts import Category
from hiro_pipeline.reporting.advice import label
from hiro_pipeline.reporting.forms import actions_for
from hiro_pipeline.reporting.listing import IdeaSummary, line_of
from hiro_pipeline.reporting.status import Status, status_of
from hiro_pipeline.reporting.story import story_from

MOST_CARDS, MOST_ROWS, PAGE_SIZE = 20, 10, 50
_REPORTED_LINES, _REPORTED_STORIES = 1000, 100


class Section(StrEnum):
    """Each idea is in exactly one."""

    NEEDS_YOU = auto()
    IN_PROGRESS = auto()
    LANDED = auto()
    DID_NOT_LAND = auto()
    WAITING = auto()


_GROUP = f"""CASE
    WHEN state = '{State.AWAITING_APPROVAL}' AND NOT json_exists(standing, '$.approval')
        THEN '{Section.NEEDS_YOU}'
    WHEN state = '{State.ARTIFACT_BLOCKED}' AND json_exists(standing, '$.question') THEN '{Section.NEEDS_YOU}'
    WHEN state = '{State.IMPLEMENTED}' THEN '{Section.LANDED}'
    WHEN state = '{State.WAITING}' THEN '{Section.WAITING}'
    WHEN category NOTNULL THEN '{Section.DID_NOT_LAND}'
    ELSE '{Section.IN_PROGRESS}'
END"""
_CHANGED_AT = "(standing ->> '$.updated_at')::DOUBLE"
_LATEST_FIRST = f"{_CHANGED_AT} DESC, rank"
# A card keeps its place while it is read, and a new one comes last.
_ORDERS = {Section.NEEDS_YOU: "rank[-1]", Section.IN_PROGRESS: "rank", Section.WAITING: "rank"}


@dataclass(frozen=True)
class Item:
    idea: IdeaSummary
    """A `Story`, where the evidence is shown."""
    label: str
    changed_at: datetime
    actions: tuple[str, ...]
    candidate: str | None
    """The packet that an approval names."""


@dataclass(frozen=True)
class Overview:
    status: Status
    totals: dict[Section, int]
    groups: dict[Section, list[Item]]
    """The first few of each."""


class IdeaQuery(Record):
    q: str = Field(default="", max_length=500)
    group: Section | None = None
    state: State | None = None
    outcome: Category | None = None
    page: int = Field(default=1, ge=1, le=10**6)


@dataclass(frozen=True)
class Found:
    search: IdeaQuery
    items: list[Item]
    total: int

    @property
    def pages(self) -> int:
        return -(-self.total // PAGE_SIZE)


def overview_of(project: Project, most_cards: int = MOST_CARDS) -> Overview:
    with project.ledger.reading() as ledger:
        totals = dict.fromkeys(Section, 0) | {Section(name): n for name, n in ledger.counts(_GROUP).items()}
        groups = {}
        for group in Section:
            limit = most_cards if group is Section.NEEDS_YOU else MOST_ROWS
            ideas = _chosen(ledger, f"{_GROUP} = ?", [group.value], _ORDERS.get(group, _LATEST_FIRST), limit)
            groups[group] = _items(project, ledger, ideas, told=group in (Section.NEEDS_YOU, Section.LANDED))
    return Overview(status_of(project), totals, groups)


def find(project: Project, search: IdeaQuery) -> Found:
    text = "lower(concat_ws(' ', id, title, standing ->> '$.reason'))"
    filters = {f"{_GROUP} = ?": search.group, "state = ?": search.state, "category = ?": search.outcome}
    tests = [(test, value.value) for test, value in filters.items() if value]
    tests += [(f"contains({text}, lower(?))", word) for word in search.q.split()]
    condition, values = " AND ".join(test for test, _ in tests) or "true", [value for _, value in tests]
    order = "rank" if "waiting" in (search.group, search.state) else _LATEST_FIRST
    with project.ledger.reading() as ledger:
        [(total,)] = ledger.query(f"SELECT count(*) FROM ideas WHERE {condition}", *values)
        ideas = _chosen(ledger, condition, values, order, PAGE_SIZE, (search.page - 1) * PAGE_SIZE)
        return Found(search, _items(project, ledger, ideas, told=False), total)


def item_of(project: Project, idea_id: str) -> Item:
    with project.ledger.reading() as ledger:
        return _items(project, ledger, [ledger.idea_state(idea_id)], told=True)[0]


def reported(project: Project, overview: Overview) -> list[Item]:
    """For a file, which cannot ask for more: the ideas last worked on, and the next in line."""
    with project.ledger.reading() as ledger:
        shown = ledger.named([item.idea.id for items in overview.groups.values() for item in items])
        worked_on = _chosen(ledger, "state != ?", [State.WAITING.value], _LATEST_FIRST, _REPORTED_LINES)
        waiting = _chosen(ledger, "state = ?", [State.WAITING.value], "rank", _REPORTED_LINES)
        ideas = list({idea.id: idea for idea in (*shown, *worked_on, *waiting)}.values())
        return [
            *_items(project, ledger, ideas[:_REPORTED_STORIES], told=True),
            *_items(project, ledger, ideas[_REPORTED_STORIES:], told=False),
        ]


def _chosen(
    ledger: LedgerReader, condition: str, values: Sequence[str], order: str, limit: int, skip: int = 0
) -> list[IdeaState]:
    sql = f"SELECT id FROM ideas WHERE {condition} ORDER BY {order} LIMIT {limit} OFFSET {skip}"
    ids = [idea_id for (idea_id,) in ledger.query(sql, *values)]
    ideas = {idea.id: idea for idea in ledger.named(ids)}
    return [ideas[idea_id] for idea_id in ids]


def _items(project: Project, ledger: LedgerReader, ideas: list[IdeaState], *, told: bool) -> list[Item]:
    """From one reading of the ledger, so that a card's diff is that of the candidate which it names."""
    if not ideas:
        return []
    pipeline = ledger.pipeline()
    lines = [project.secrets.shown(line_of(idea, pipeline)) for idea in ideas]
    if told:
        histories = defaultdict(list)
        for entry in ledger.history(ideas):
            assert isinstance(entry.event, ev.IdeaEvent)
            histories[entry.event.idea_id].append(entry)
        lines = [
            story_from(project.packets, line, submitted.idea, idea.memory.notes, histories[idea.id])
            for idea, line, submitted in zip(ideas, lines, ledger.submissions(ideas), strict=True)
        ]
    return [
        Item(
            idea=line,
            label=label(idea),
            changed_at=datetime.fromtimestamp(idea.updated_at, UTC),
            actions=actions_for(idea),
            candidate=idea.progress.candidate,
        )
        for idea, line in zip(ideas, lines, strict=True)
    ]
