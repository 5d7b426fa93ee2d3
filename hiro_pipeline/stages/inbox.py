"""Idea files that are dropped into the state folder's inbox."""

import os
import time
from contextlib import suppress
from pathlib import Path

from hiro_pipeline.domain.errors import HiroError, InputError
from hiro_pipeline.domain.record import sha256
from hiro_pipeline.domain.text import clip, count, one_line
from hiro_pipeline.intake.idea_files import read_ideas
from hiro_pipeline.ledger.locks import locked
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.site import Site
from hiro_pipeline.stages.submit import submit

_IDEA_FILES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv")
_STILL_BEING_WRITTEN_SECONDS = 2
_STEM_BYTES = 200
"""Leaves room in a file's name for a time and for `.why`."""


def dropped_files(harness: Harness) -> list[Path]:
    harness.inbox.mkdir(parents=True, exist_ok=True)
    return sorted(
        file
        for file in harness.inbox.iterdir()
        if file.is_file() and file.suffix.lower() in _IDEA_FILES and not file.name.startswith((".", "~$"))
    )


def take_inbox(harness: Harness) -> None:
    """Each file moves on to `done/`, or to `refused/` with the reason beside it."""
    with locked(harness.home / "inbox.lock"):
        for file in dropped_files(harness):
            with suppress(FileNotFoundError):
                if _has_settled(file):
                    _take(Site.of(harness), file)


def _has_settled(file: Path) -> bool:
    before = file.stat()
    time.sleep(
        _STILL_BEING_WRITTEN_SECONDS - min(abs(time.time() - before.st_mtime), _STILL_BEING_WRITTEN_SECONDS)
    )
    return file.stat().st_mtime_ns == before.st_mtime_ns


def _take(site: Site, file: Path) -> None:
    say, drop = site.harness.say, f"{file.name!r} {file.stat().st_mtime_ns}"
    try:
        # With a sighting each, a crash between the ledger and the move counts nothing twice.
        sighted = [
            submission.model_copy(update={"sightings": (sha256(f"{drop} {number}"),)})
            for number, submission in enumerate(read_ideas(file, say))
        ]
    except InputError as fault:
        _refuse(site.harness, file, str(fault))
        return
    try:
        arrivals = submit(site, sighted)
    except (HiroError, OSError):
        raise
    except Exception as error:
        # Left where it is, the file would break every later step in the same way.
        _refuse(site.harness, file, f"{file}: cannot be queued: {clip(one_line(repr(error)), 300)}")
        return
    _file_under(site.harness, file, "done")
    say(f"The inbox took {count(len(arrivals), 'idea')} from {file.name}")


def _refuse(harness: Harness, file: Path, why: str) -> None:
    if kept := _file_under(harness, file, "refused"):
        with suppress(OSError):
            kept.with_name(f"{kept.name}.why").write_text(f"{why}\n", encoding="utf-8", errors="replace")
    harness.say(f"The inbox refused a file: {why}")


def _file_under(harness: Harness, file: Path, folder: str) -> Path | None:
    kept = (file.parent / folder / file.name).with_stem(os.fsdecode(os.fsencode(file.stem)[:_STEM_BYTES]))
    try:
        kept.parent.mkdir(exist_ok=True)
        return file.replace(kept.with_stem(f"{kept.stem}-{time.time_ns()}") if kept.exists() else kept)
    except OSError as error:
        harness.say(f"The inbox cannot move {file.name} to {folder}/: {error.strerror}")
        return None
