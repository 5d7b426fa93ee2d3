"""The ledger while it is open: what can be asked of it."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection
from pydantic import ValidationError

from hiro_pipeline.domain.errors import InputError, Tampering
from hiro_pipeline.domain.events import KINDS, Amended, Entry, Submitted
from hiro_pipeline.domain.ideas import Idea, is_valid_id
from hiro_pipeline.domain.pipeline import Pipeline
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.states import State
from hiro_pipeline.domain.text import clip
from hiro_pipeline.ledger.schema import EVENT_HASH, IDEA_SEAL, PIPELINE_SEAL

AMONG = """IN (SELECT unnest(from_json(?, '["TEXT"]')))"""


@dataclass(frozen=True)
class Book:
    connection: DuckDBPyConnection

    def query(self, sql: str, *parameters: object) -> list[Any]:
        return self.connection.execute(sql, parameters).fetchall()

    def pipeline(self) -> Pipeline:
        match self.query(f"SELECT standing, seal = {PIPELINE_SEAL} FROM pipeline"):
            case [(standing, True)]:
                return Pipeline.model_validate_json(standing)
        raise Tampering("the ledger's summary of the pipeline was altered")

    def standing(self, idea_id: str) -> Standing:
        if is_valid_id(idea_id) and (found := self.standings("id = ?", idea_id)):
            return found[0]
        raise InputError(f"there is no idea {clip(idea_id, 80)!r}; `hiro list` shows them all")

    def standings(self, condition: str, *parameters: object, limit: int | None = None) -> list[Standing]:
        """Best ranked first."""
        chosen = f"SELECT * FROM ideas WHERE {condition} ORDER BY rank {f'LIMIT {limit}' if limit else ''}"
        rows = self.query(
            f"SELECT id, standing, seal = {IDEA_SEAL} FROM ({chosen}) ORDER BY rank", *parameters
        )
        if altered := [idea_id for idea_id, _, is_whole in rows if not is_whole]:
            raise Tampering(f"the ledger's summary of the idea {altered[0]} was altered")
        return [Standing.model_validate_json(standing) for _, standing, _ in rows]

    def named(self, ids: Collection[str]) -> list[Standing]:
        return self.standings(f"id {AMONG}", json.dumps(list(ids))) if ids else []

    def in_state(self, state: State) -> list[Standing]:
        return self.standings("state = ?", state.value)

    def active(self) -> list[Standing]:
        active = self.standings("active")
        ended_repairs = {idea.held_by for idea in active if idea.held_by} - {idea.id for idea in active}
        return active + self.named(ended_repairs)

    def next_in_line(self, builder: str) -> Standing | None:
        """A blocked idea is back in line once there is a builder that it was not tried under."""
        return next(
            iter(self.standings("in_line OR NOT list_contains(tried_under, ?)", builder, limit=1)), None
        )

    def last_link(self) -> tuple[int, str]:
        """The number and the hash of the last event."""
        return next(iter(self.query("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1")), (0, ""))

    def counts(self, column: str) -> dict[str, int]:
        return dict(
            self.query(f"SELECT {column}, count(*) FROM ideas WHERE {column} NOTNULL GROUP BY 1 ORDER BY 1")
        )

    def submission(self, idea: Standing) -> Submitted:
        """With all that later reports have added to the idea."""
        return self.submissions([idea])[0]

    def submissions(self, ideas: Sequence[Standing]) -> list[Submitted]:
        wanted = [seq for idea in ideas for seq in (idea.arrival, idea.amended) if seq]
        if not wanted:
            return []
        among = """seq BETWEEN ? AND ? AND seq IN (SELECT unnest(from_json(?, '["BIGINT"]')))"""
        events = {
            entry.seq: entry.event
            for entry in self.entries(among, min(wanted), max(wanted), json.dumps(wanted))
        }
        found = []
        for idea in ideas:
            match events.get(idea.arrival), events.get(latest := idea.amended or idea.arrival):
                case Submitted() as first, Submitted() | Amended() as last:
                    found.append(first if last is first else first.model_copy(update={"idea": last.idea}))
                case first, _:
                    raise Tampering(f"the ledger's event {latest if first else idea.arrival} is missing")
        return found

    def resembling(self, ideas: Collection[Idea], *, only_withholding: bool) -> list[Standing]:
        """Those that share a title or a call with these. `only_withholding` wants privacy or peers too."""
        calls = {case.call or "null" for idea in ideas for case in (*idea.replay, *idea.peers)}
        withholds = """AND (contains(body, '"private":true') OR contains(body, '"peers":[{'))"""
        told = (
            f"SELECT idea_id, body FROM events WHERE kind IN (?, ?) {withholds if only_withholding else ''}"
        )
        names = """regexp_extract_all(body, '"call":"?([^,"]*)', 1)"""
        called = f"SELECT idea_id, unnest({names}) AS name FROM ({told})"
        kinds, titles = (Submitted.kind, Amended.kind), [idea.title for idea in ideas if not idea.replay]
        return self.standings(
            f"id IN (SELECT idea_id FROM ({called}) WHERE name {AMONG})"
            f" OR (title {AMONG} AND id IN (SELECT idea_id FROM ({told})))",
            *(*kinds, json.dumps(list(calls)), json.dumps(titles), *kinds),
        )

    def history(self, ideas: Sequence[Standing]) -> list[Entry]:
        since = min((idea.arrival for idea in ideas), default=0)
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
