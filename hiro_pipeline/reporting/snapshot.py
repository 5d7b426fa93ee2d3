"""The record as a DuckDB file of its own, which a notebook can keep open without stopping the pipeline."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from importlib.resources import files
from pathlib import Path

import duckdb

from hiro_pipeline.ledger.files import write_whole
from hiro_pipeline.ledger.ledger import Ledger, sql_text
from hiro_pipeline.lifecycle.events import Entry, IdeaEvent
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.lifecycle.machine import fold
from hiro_pipeline.lifecycle.totals import Pipeline
from hiro_pipeline.project import Project
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.reporting.listing import line_of
from hiro_pipeline.reporting.story import moment_of, story_from
from hiro_pipeline.sandbox.folders import scratch
from hiro_pipeline.steps.results import idea_in

_BATCH = 2000
_CANNOT_QUOTE_A_CASE = {"commit", "packet", "cleared", "state", "category", "tokens"}
_SETTINGS = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false"}
# Many notebooks still have DuckDB 1.x, which cannot open a later format.
_OLD_FORMAT = {"storage_compatibility_version": "v1.0.0"}


def write_snapshot(project: Project, file: Path) -> None:
    pipeline, entries = _read(project.ledger)
    _ensure_replaceable(file, project.ledger)
    histories = _by_idea(entries)
    ideas = [reduce(fold, rest, fold(None, first)) for first, *rest in histories.values()]
    private = {idea.id for idea in ideas if idea.private}
    with scratch() as folder:
        _write_lines(folder / "stories", _stories(project, pipeline, ideas, histories))
        _write_lines(folder / "events", (_event_row(entry, private) for entry in entries))
        with duckdb.connect(folder / "draft.duckdb", config={**_SETTINGS, **_OLD_FORMAT}) as draft:
            draft.execute(f"SET VARIABLE folder = {sql_text(str(folder))}")
            draft.execute(files(__package__).joinpath("snapshot.sql").read_text("utf-8"))
        write_whole(file, (folder / "draft.duckdb").read_bytes())


def _read(ledger: Ledger) -> tuple[Pipeline, list[Entry]]:
    """Events are only ever appended, so the ledger can be let go between batches."""
    with ledger.reading() as reader:
        pipeline, [(last,)] = reader.pipeline(), reader.query("SELECT seq FROM pipeline")
    entries: list[Entry] = []
    for start in range(0, last, _BATCH):
        with ledger.reading() as reader:
            entries += reader.entries("seq > ? AND seq <= ?", start, min(start + _BATCH, last))
    return pipeline, entries


def _ensure_replaceable(file: Path, ledger: Ledger) -> None:
    if file.resolve().is_relative_to(ledger.path.parent) and file.resolve().name.startswith(ledger.path.name):
        raise InputError(f"{file} belongs to the ledger itself; choose another name")
    if file.exists() and not (file.is_file() and _is_a_snapshot(file)):
        raise InputError(
            f"{file} exists, and is not a snapshot or is open for writing; close it, or choose another name"
        )


def _is_a_snapshot(file: Path) -> bool:
    with duckdb.connect(config={**_SETTINGS}) as connection:
        try:
            connection.execute(f"ATTACH {sql_text(str(file.absolute()))} AS old (TYPE duckdb, READ_ONLY)")
            connection.execute("DESCRIBE old.hiro_snapshot.stories")
        except duckdb.Error:
            return False
    return True


def _by_idea(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    histories = defaultdict(list)
    for entry in entries:
        if isinstance(entry.event, IdeaEvent):
            histories[entry.event.idea_id].append(entry)
    return histories


def _stories(
    project: Project, pipeline: Pipeline, ideas: Sequence[IdeaState], histories: dict[str, list[Entry]]
) -> Iterator[dict[str, object]]:
    for rank, idea in enumerate(sorted(ideas, key=lambda idea: idea.rank), 1):
        history = histories[idea.id]
        story = story_from(
            project.packets, line_of(idea, pipeline), idea_in(history), idea.memory.notes, history
        )
        for fault in story.damage:
            project.say(f"Left out of the snapshot: {fault}")
        yield {**story.model_dump(mode="json"), "rank": rank}


def _event_row(entry: Entry, private: set[str]) -> dict[str, object]:
    event, idea_id = entry.event, getattr(entry.event, "idea_id", None)
    moment = moment_of(entry, private=idea_id in private)
    # What was submitted is in `ideas` and `attempts`, but for the peers, which stay hidden.
    shown = _CANNOT_QUOTE_A_CASE if idea_id in private else None
    return {
        "seq": entry.seq,
        "at_ms": round(entry.at * 1000),
        "kind": event.kind,
        "idea_id": idea_id,
        "summary": moment and moment.text,
        "body": event.model_dump(mode="json", include=shown, exclude={"idea", "patch"}),
    }


def _write_lines(file: Path, rows: Iterable[dict[str, object]]) -> None:
    with file.open("w", encoding="utf-8", errors="replace") as lines:
        lines.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
