"""Idea files that are dropped into the state folder's inbox."""

import time
from contextlib import suppress
from pathlib import Path

from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.domain.record import sha256
from hiro_pipeline.domain.text import count
from hiro_pipeline.intake.idea_files import read_ideas
from hiro_pipeline.ledger.locks import locked
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.site import Site
from hiro_pipeline.stages.submit import submit

_IDEA_FILES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv")
_STILL_BEING_WRITTEN_SECONDS = 2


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
        submissions = read_ideas(file)
    except InputError as fault:
        kept = _file_under(file, "refused")
        kept.with_name(f"{kept.name}.why").write_text(f"{fault}\n", encoding="utf-8", errors="replace")
        say(f"The inbox refused a file: {fault}")
        return
    # With a sighting each, a crash between the ledger and the move counts nothing twice.
    sighted = [
        submission.model_copy(update={"sightings": (sha256(f"{drop} {number}"),)})
        for number, submission in enumerate(submissions)
    ]
    arrivals = submit(site, sighted)
    _file_under(file, "done")
    say(f"The inbox took {count(len(arrivals), 'idea')} from {file.name}")


def _file_under(file: Path, folder: str) -> Path:
    kept = file.parent / folder / file.name
    kept.parent.mkdir(exist_ok=True)
    return file.replace(kept.with_stem(f"{kept.stem}-{time.time_ns()}") if kept.exists() else kept)
