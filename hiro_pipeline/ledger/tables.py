"""Reading and writing the open ledger. `ideas` and `pipeline` only summarise `events`, and can be rebuilt."""

import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection
from pydantic import ValidationError

from hiro_pipeline.lifecycle import machine, totals
from hiro_pipeline.lifecycle.events import (
    KINDS,
    Amended,
    Entry,
    Event,
    IdeaEvent,
    PatchAmended,
    State,
    Submitted,
)
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.lifecycle.totals import Pipeline
from hiro_pipeline.records.errors import InputError, Tampering
from hiro_pipeline.records.ideas import Idea, is_valid_id
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.redaction import Redaction
from hiro_pipeline.records.text import clip

FORMAT_VERSION = 2

TABLES = f"""
CREATE TABLE meta AS SELECT {FORMAT_VERSION} AS format_version;
CREATE TABLE events (
    seq BIGINT, at_ms BIGINT, kind TEXT, idea_id TEXT, packet TEXT, body TEXT, previous TEXT, hash TEXT
);
CREATE TABLE ideas (
    id TEXT, identity TEXT, title TEXT, state TEXT, category TEXT, attempts INTEGER, rank BIGINT[],
    active BOOLEAN, in_line BOOLEAN, tried_under TEXT[], standing TEXT, seal TEXT
);
CREATE TABLE pipeline (seq BIGINT, hash TEXT, standing TEXT, seal TEXT);
"""

EVENT_ROW = """{
    "seq": "BIGINT", "at_ms": "BIGINT", "kind": "TEXT", "idea_id": "TEXT", "packet": "TEXT", "body": "TEXT",
    "previous": "TEXT", "hash": "TEXT"
}"""
IDEA_ROW = """{
    "id": "TEXT", "identity": "TEXT", "title": "TEXT", "state": "TEXT", "category": "TEXT",
    "attempts": "INTEGER", "rank": ["BIGINT"], "active": "BOOLEAN", "in_line": "BOOLEAN",
    "tried_under": ["TEXT"], "standing": "TEXT"
}"""

EVENT_HASH = "sha256(concat_ws(' ', previous, seq, at_ms, kind, idea_id, packet, body))"
IDEA_SEAL = """sha256(concat_ws(' ', id, identity, title, state, category, attempts, rank::TEXT,
    active, in_line, tried_under::TEXT, standing))"""
PIPELINE_SEAL = "sha256(concat_ws(' ', seq, hash, standing))"


AMONG = """IN (SELECT unnest(from_json(?, '["TEXT"]')))"""


_BATCH = 5000
_CHARACTERS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class LedgerReader:
    connection: DuckDBPyConnection

    def query(self, sql: str, *parameters: object) -> list[Any]:
        return self.connection.execute(sql, parameters).fetchall()

    def pipeline(self) -> Pipeline:
        match self.query(f"SELECT standing, seal = {PIPELINE_SEAL} FROM pipeline"):
            case [(summary, True)]:
                return Pipeline.model_validate_json(summary)
        raise Tampering("the ledger's summary of the pipeline was altered")

    def idea_state(self, idea_id: str) -> IdeaState:
        if is_valid_id(idea_id) and (found := self.idea_states("id = ?", idea_id)):
            return found[0]
        raise InputError(f"there is no idea {clip(idea_id, 80)!r}; `hiro list` shows them all")

    def idea_states(self, condition: str, *parameters: object, limit: int | None = None) -> list[IdeaState]:
        """Best ranked first."""
        chosen = f"SELECT * FROM ideas WHERE {condition} ORDER BY rank {f'LIMIT {limit}' if limit else ''}"
        rows = self.query(
            f"SELECT id, standing, seal = {IDEA_SEAL} FROM ({chosen}) ORDER BY rank", *parameters
        )
        if altered := [idea_id for idea_id, _, is_whole in rows if not is_whole]:
            raise Tampering(f"the ledger's summary of the idea {altered[0]} was altered")
        return [IdeaState.model_validate_json(idea_state) for _, idea_state, _ in rows]

    def named(self, ids: Collection[str]) -> list[IdeaState]:
        return self.idea_states(f"id {AMONG}", json.dumps(list(ids))) if ids else []

    def in_state(self, state: State) -> list[IdeaState]:
        return self.idea_states("state = ?", state.value)

    def active(self) -> list[IdeaState]:
        active = self.idea_states("active")
        ended_repairs = {idea.held_by for idea in active if idea.held_by} - {idea.id for idea in active}
        return active + self.named(ended_repairs)

    def next_in_line(self, builder: str) -> IdeaState | None:
        """A blocked idea is back in line once there is a builder that it was not tried under."""
        return next(
            iter(self.idea_states("in_line OR NOT list_contains(tried_under, ?)", builder, limit=1)), None
        )

    def last_link(self) -> tuple[int, str]:
        """The number and the hash of the last event."""
        return next(iter(self.query("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1")), (0, ""))

    def changed_since(self, seq: int) -> list[str]:
        """The ids of the ideas with a later event, the latest first."""
        later = "SELECT idea_id FROM events WHERE seq > ? AND idea_id NOTNULL"
        return [idea_id for (idea_id,) in self.query(f"{later} GROUP BY 1 ORDER BY max(seq) DESC", seq)]

    def counts(self, column: str) -> dict[str, int]:
        return dict(
            self.query(f"SELECT {column}, count(*) FROM ideas WHERE {column} NOTNULL GROUP BY 1 ORDER BY 1")
        )

    def submission(self, idea: IdeaState) -> Submitted:
        """With all that later reports have added to the idea, and with a person's version of its patch."""
        [submitted], seq = self.submissions([idea]), idea.amendment.patch_event
        for entry in self.entries("seq = ?", seq) if seq else ():
            assert isinstance(entry.event, PatchAmended)
            return submitted.model_copy(update={"patch": entry.event.patch, "revision": entry.event.revision})
        return submitted

    def submissions(self, ideas: Sequence[IdeaState]) -> list[Submitted]:
        wanted = [seq for idea in ideas for seq in (idea.place.arrival, idea.reported.amended) if seq]
        if not wanted:
            return []
        among = """seq BETWEEN ? AND ? AND seq IN (SELECT unnest(from_json(?, '["BIGINT"]')))"""
        events = {
            entry.seq: entry.event
            for entry in self.entries(among, min(wanted), max(wanted), json.dumps(wanted))
        }
        found = []
        for idea in ideas:
            match (
                events.get(idea.place.arrival),
                events.get(latest := idea.reported.amended or idea.place.arrival),
            ):
                case Submitted() as first, Submitted() | Amended() as last:
                    found.append(first if last is first else first.model_copy(update={"idea": last.idea}))
                case first, _:
                    raise Tampering(
                        f"the ledger's event {latest if first else idea.place.arrival} is missing"
                    )
        return found

    def resembling(self, ideas: Collection[Idea], *, only_withholding: bool) -> list[IdeaState]:
        """Those that share a title or a call with these. `only_withholding` wants privacy or peers too."""
        calls = {case.call or "null" for idea in ideas for case in (*idea.replay, *idea.peers)}
        withholds = """AND (contains(body, '"private":true') OR contains(body, '"peers":[{'))"""
        told = (
            f"SELECT idea_id, body FROM events WHERE kind IN (?, ?) {withholds if only_withholding else ''}"
        )
        names = """regexp_extract_all(body, '"call":"?([^,"]*)', 1)"""
        called = f"SELECT idea_id, unnest({names}) AS name FROM ({told})"
        kinds, titles = (Submitted.kind, Amended.kind), [idea.title for idea in ideas if not idea.replay]
        return self.idea_states(
            f"id IN (SELECT idea_id FROM ({called}) WHERE name {AMONG})"
            f" OR (title {AMONG} AND id IN (SELECT idea_id FROM ({told})))",
            *(*kinds, json.dumps(list(calls)), json.dumps(titles), *kinds),
        )

    def history(self, ideas: Sequence[IdeaState]) -> list[Entry]:
        since = min((idea.place.arrival for idea in ideas), default=0)
        return list(
            self.entries(f"seq >= ? AND idea_id {AMONG}", since, json.dumps([idea.id for idea in ideas]))
        )

    def entries(self, condition: str, *parameters: object) -> Iterator[Entry]:
        sql = f"SELECT seq, at_ms, kind, body, hash = {EVENT_HASH} FROM events WHERE {condition} ORDER BY seq"
        for seq, at_ms, kind, body, is_whole in self.query(sql, *parameters):
            if not is_whole:
                raise Tampering(f"the ledger's event {seq} ({kind}) was altered")
            try:
                yield Entry(seq, at_ms / 1000, KINDS[kind].model_validate_json(body))
            except (KeyError, ValidationError):
                raise InputError(f"the ledger's event {seq} ({kind}) is from a later Hiro; upgrade") from None


@dataclass(frozen=True)
class LedgerWriter(LedgerReader):
    clock: Callable[[], float]
    secrets: Redaction

    def upgrade(self) -> None:
        """Events are never rewritten. The new number keeps an older release from misreading later ones."""
        # Otherwise events are missing at the end, and new summaries would hide that.
        if self.query("SELECT seq, hash FROM pipeline") == [self.last_link()]:
            self.rebuild_summaries()
        self.query("UPDATE meta SET format_version = ?", FORMAT_VERSION)

    def append(self, *events: Event) -> None:
        """An event that is not legal raises `NotAllowed`, which undoes the whole transaction."""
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
            pipeline = totals.fold(pipeline, entry)
            if isinstance(entry.event, IdeaEvent):
                ideas[entry.event.idea_id] = machine.fold(ideas.get(entry.event.idea_id), entry)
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


def _row(idea: IdeaState) -> dict[str, object]:
    return {
        **{name: getattr(idea, name) for name in ("id", "title", "state", "category", "attempts", "rank")},
        "identity": idea.reported.identity,
        "active": idea.is_active,
        "in_line": idea.is_in_line,
        "tried_under": idea.memory.builders if idea.awaits_new_builder else None,
        "standing": idea.model_dump_json(exclude_defaults=True),
    }
