"""The ledger while it is open for writing."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from hiro_pipeline.domain.events import Entry, Event, IdeaEvent, Submitted
from hiro_pipeline.domain.pipeline import Pipeline
from hiro_pipeline.domain.record import sha256
from hiro_pipeline.domain.redaction import Redaction
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.ledger.book import AMONG, Book
from hiro_pipeline.ledger.schema import EVENT_ROW, FORMAT_VERSION, IDEA_ROW, IDEA_SEAL, PIPELINE_SEAL
from hiro_pipeline.supervision import idea_fold, pipeline_fold

_BATCH = 5000
_CHARACTERS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class WritableBook(Book):
    clock: Callable[[], float]
    secrets: Redaction

    def upgrade(self) -> None:
        """Events are never rewritten. The new number keeps an older release from misreading later ones."""
        # Otherwise events are missing at the end, and new summaries would hide that.
        if self.query("SELECT seq, hash FROM pipeline") == [self.last_link()]:
            self.rebuild_summaries()
        self.query("UPDATE meta SET format_version = ?", FORMAT_VERSION)

    def append(self, *events: Event) -> None:
        """An event that is not legal raises `Refusal`, which undoes the whole transaction."""
        for start in range(0, len(events), _BATCH):
            self._append([self.secrets.record(event) for event in events[start : start + _BATCH]])

    def rebuild_summaries(self) -> None:
        self.query("DELETE FROM ideas")
        pipeline = Pipeline()
        seq, last_hash = self.last_link()
        for start in range(0, seq, _BATCH):
            pipeline = self._summarise(
                pipeline, list(self.entries("seq > ? AND seq <= ?", start, start + _BATCH))
            )
        self._keep(pipeline, seq, last_hash)

    def _append(self, events: Sequence[Event]) -> None:
        pipeline = self.pipeline()
        [(seq, previous)] = self.query("SELECT seq, hash FROM pipeline")
        # Rounded up, so that no wait counts from before the work finished.
        at_ms = math.ceil(self.clock() * 1000)
        entries = [Entry(seq + number, at_ms / 1000, event) for number, event in enumerate(events, 1)]
        rows = []
        for entry in entries:
            event = entry.event
            row = {"previous": previous, "seq": entry.seq, "at_ms": at_ms, "kind": event.kind}
            row |= {name: getattr(event, name, None) for name in ("idea_id", "packet")}
            row["body"] = event.model_dump_json()
            previous = sha256(" ".join(str(value) for value in row.values() if value is not None))
            rows.append({**row, "hash": previous})
        self._keep(self._summarise(pipeline, entries), entries[-1].seq, previous)
        self._insert("events", "*", EVENT_ROW, rows)

    def _summarise(self, pipeline: Pipeline, entries: Sequence[Entry]) -> Pipeline:
        events = [entry.event for entry in entries]
        known = {
            event.idea_id
            for event in events
            if isinstance(event, IdeaEvent) and not isinstance(event, Submitted)
        }
        ideas = {idea.id: idea for idea in self.named(known)}
        for entry in entries:
            pipeline = pipeline_fold.fold(pipeline, entry)
            if isinstance(entry.event, IdeaEvent):
                ideas[entry.event.idea_id] = idea_fold.fold(ideas.get(entry.event.idea_id), entry)
        if known:
            self.query(f"DELETE FROM ideas WHERE id {AMONG}", json.dumps(list(known)))
        if ideas:
            self._insert("ideas", f"*, {IDEA_SEAL}", IDEA_ROW, map(_row, ideas.values()))
        return pipeline

    def _keep(self, pipeline: Pipeline, seq: int, last_hash: str) -> None:
        self.query("DELETE FROM pipeline")
        given = "SELECT ?::BIGINT AS seq, ?::TEXT AS hash, ?::TEXT AS standing"
        sql = f"INSERT INTO pipeline SELECT *, {PIPELINE_SEAL} FROM ({given})"
        self.query(sql, seq, last_hash, pipeline.model_dump_json())

    def _insert(self, table: str, columns: str, shape: str, rows: Iterable[dict[str, object]]) -> None:
        # One JSON parameter: DuckDB binds Python values one by one, hundreds of times slower.
        given = f"SELECT unnest(from_json(?, '[{shape}]'), max_depth := 2)"
        for part in _in_parts(map(json.dumps, rows)):
            self.query(f"INSERT INTO {table} SELECT {columns} FROM ({given})", f"[{','.join(part)}]")


def _in_parts(rows: Iterable[str]) -> Iterator[list[str]]:
    """DuckDB takes many times a JSON text's size to read it."""
    part: list[str] = []
    size = 0
    for row in rows:
        if part and size + len(row) > _CHARACTERS_AT_ONCE:
            yield part
            part, size = [], 0
        part.append(row)
        size += len(row)
    yield part


def _row(idea: Standing) -> dict[str, object]:
    return {
        **{
            name: getattr(idea, name)
            for name in ("id", "identity", "title", "state", "category", "attempts", "rank")
        },
        "active": idea.is_active,
        "in_line": idea.is_in_line,
        "tried_under": idea.builders if idea.awaits_new_builder else None,
        "standing": idea.model_dump_json(exclude_defaults=True),
    }
