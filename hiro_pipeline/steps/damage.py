"""Finding what was altered in the record, and going on without it."""

from contextlib import suppress

from hiro_pipeline.git import refs
from hiro_pipeline.ledger.audit import Audit, audit
from hiro_pipeline.lifecycle.events import LossAccepted, Retried
from hiro_pipeline.lifecycle.idea_state import OPEN
from hiro_pipeline.project import Project
from hiro_pipeline.records.errors import NotAllowed
from hiro_pipeline.records.text import name_some


def look_for_damage(project: Project) -> Audit:
    """An audit takes too long for `hiro status`, which shows the note that this leaves."""
    found = audit(project.ledger, project.packets)
    with suppress(OSError):
        project.damage_note.unlink(missing_ok=True)
        if found.faults:
            project.damage_note.write_text(name_some(found.faults, 1), errors="replace")
    return found


def accept_damage(project: Project) -> None:
    """An idea that still rests on a lost packet starts again."""
    found = audit(project.ledger, project.packets)
    if found.broken_events:
        raise NotAllowed(f"{found.broken_events[0]}, and only a backup can mend the chain")
    with project.ledger.writing() as ledger:
        ledger.rebuild_summaries()
        if lost := set(found.broken_packets):
            ledger.append(LossAccepted(packets=tuple(sorted(lost))))
        victims = [
            idea for idea in ledger.idea_states("attempts > 0") if idea.state in OPEN and lost & idea.packets
        ]
        ledger.append(*(Retried(idea_id=idea.id) for idea in victims))
    for digest in sorted(lost):
        project.say(f"Given up as lost: {project.packets.path(digest)}")
    for idea in victims:
        refs.withdraw(project.repository, idea.id)
        project.say(f"{idea.id} rested on a lost packet, and starts again")
