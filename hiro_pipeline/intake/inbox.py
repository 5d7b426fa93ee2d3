"""Idea files that are dropped into the state folder's inbox."""

import os
import time
from contextlib import suppress
from pathlib import Path

from hiro_pipeline.inputs.idea_files import read_ideas
from hiro_pipeline.intake.submit import submit
from hiro_pipeline.ledger.files import locked
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import HiroError, InputError
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.text import clip, count, one_line

_IDEA_FILES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv")
_STILL_BEING_WRITTEN_SECONDS = 2
_STEM_BYTES = 200
"""Leaves room in a file's name for a time and for `.why`."""


def dropped_files(project: Project) -> list[Path]:
    project.inbox.mkdir(parents=True, exist_ok=True)
    return sorted(
        file
        for file in project.inbox.iterdir()
        if file.is_file() and file.suffix.lower() in _IDEA_FILES and not file.name.startswith((".", "~$"))
    )


def take_inbox(project: Project) -> None:
    """Each file moves on to `done/`, or to `refused/` with the reason beside it."""
    with locked(project.home / "inbox.lock"):
        for file in dropped_files(project):
            with suppress(FileNotFoundError):
                if _has_settled(file):
                    _take(Workspace.of(project), file)


def _has_settled(file: Path) -> bool:
    before = file.stat()
    time.sleep(
        _STILL_BEING_WRITTEN_SECONDS - min(abs(time.time() - before.st_mtime), _STILL_BEING_WRITTEN_SECONDS)
    )
    return file.stat().st_mtime_ns == before.st_mtime_ns


def _take(workspace: Workspace, file: Path) -> None:
    say, drop = workspace.project.say, f"{file.name!r} {file.stat().st_mtime_ns}"
    try:
        # With a sighting each, a crash between the ledger and the move counts nothing twice.
        sighted = [
            submission.model_copy(update={"sightings": (sha256(f"{drop} {number}"),)})
            for number, submission in enumerate(read_ideas(file, say))
        ]
    except InputError as fault:
        _refuse(workspace.project, file, str(fault))
        return
    try:
        arrivals = submit(workspace, sighted)
    except (HiroError, OSError):
        raise
    except Exception as error:
        # Left where it is, the file would break every later step in the same way.
        _refuse(workspace.project, file, f"{file}: cannot be queued: {clip(one_line(repr(error)), 300)}")
        return
    _file_under(workspace.project, file, "done")
    say(f"The inbox took {count(len(arrivals), 'idea')} from {file.name}")


def _refuse(project: Project, file: Path, why: str) -> None:
    if kept := _file_under(project, file, "refused"):
        with suppress(OSError):
            kept.with_name(f"{kept.name}.why").write_text(f"{why}\n", encoding="utf-8", errors="replace")
    project.say(f"The inbox refused a file: {why}")


def _file_under(project: Project, file: Path, folder: str) -> Path | None:
    kept = (file.parent / folder / file.name).with_stem(os.fsdecode(os.fsencode(file.stem)[:_STEM_BYTES]))
    try:
        kept.parent.mkdir(exist_ok=True)
        return file.replace(kept.with_stem(f"{kept.stem}-{time.time_ns()}") if kept.exists() else kept)
    except OSError as error:
        project.say(f"The inbox cannot move {file.name} to {folder}/: {error.strerror}")
        return None
