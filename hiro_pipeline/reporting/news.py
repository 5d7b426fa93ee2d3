"""Following the ledger, for someone who watches `hiro up` or reads its journal."""

from contextlib import suppress

from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.project import Project
from hiro_pipeline.records.errors import RetryLater, Tampering
from hiro_pipeline.records.text import one_line
from hiro_pipeline.reporting.story import moment_of

# An import brings these by the thousand.
_UNTOLD = (ev.Submitted.kind, ev.SeenAgain.kind)


class News:
    def __init__(self, project: Project) -> None:
        self._project, self._written_at = project, 0
        self._told_up_to: int | None = None
        self._hold_up: str | None = None

    def tell(self) -> None:
        """Say what has happened since the last time. The first time only finds its place."""
        with suppress(RetryLater, Tampering, OSError):
            earlier, self._hold_up = self._hold_up, self._project.why_unwritable()
            if self._hold_up != earlier:
                self._project.say(f"Held up: {self._hold_up}" if self._hold_up else "No longer held up")
            written_at = self._project.ledger.path.stat().st_mtime_ns
            if written_at != self._written_at and not self._hold_up:
                for line in self._lines():
                    self._project.say(one_line(line))
                self._written_at = written_at

    def _lines(self) -> list[str]:
        with self._project.ledger.reading() as ledger:
            last, _ = ledger.last_link()
            since = last if self._told_up_to is None else self._told_up_to
            entries = list(ledger.entries("seq > ? AND kind NOT IN (?, ?)", since, *_UNTOLD))
            ids = {entry.event.idea_id for entry in entries if isinstance(entry.event, ev.IdeaEvent)}
            private = {idea.id for idea in ledger.named(ids) if idea.private}
        self._told_up_to = last
        return [line for entry in entries if (line := _line(entry, private))]


def _line(entry: ev.Entry, private: set[str]) -> str | None:
    match entry.event:
        case ev.IdeaEvent(idea_id=idea_id) if moment := moment_of(entry, private=idea_id in private):
            return f"{idea_id}: {moment.text}"
        case ev.QualificationRecorded(qualified=True, basis=basis):
            return f"Qualified at {basis.revision:.10}"
        case ev.StepInterrupted(cause=cause):
            return f"Held up: {cause}"
    return None
