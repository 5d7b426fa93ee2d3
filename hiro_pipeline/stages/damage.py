"""Finding what was altered in the record, and going on without it."""

from contextlib import suppress

from hiro_pipeline.domain.errors import Refusal
from hiro_pipeline.domain.events import LossAccepted, Retried
from hiro_pipeline.domain.states import OPEN
from hiro_pipeline.domain.text import name_some
from hiro_pipeline.ledger.audit import Audit, audit
from hiro_pipeline.repository import refs
from hiro_pipeline.stages.harness import Harness


def look_for_damage(harness: Harness) -> Audit:
    """An audit takes too long for `hiro status`, which shows the note that this leaves."""
    found = audit(harness.ledger, harness.packets)
    with suppress(OSError):
        harness.damage_note.unlink(missing_ok=True)
        if found.faults:
            harness.damage_note.write_text(name_some(found.faults, 1), errors="replace")
    return found


def accept_damage(harness: Harness) -> None:
    """An idea that still rests on a lost packet starts again."""
    found = audit(harness.ledger, harness.packets)
    if found.broken_events:
        raise Refusal(f"{found.broken_events[0]}, and only a backup can mend the chain")
    with harness.ledger.writing() as book:
        book.rebuild_summaries()
        if lost := set(found.broken_packets):
            book.append(LossAccepted(packets=tuple(sorted(lost))))
        victims = [
            idea for idea in book.standings("attempts > 0") if idea.state in OPEN and lost & idea.packets
        ]
        book.append(*(Retried(idea_id=idea.id) for idea in victims))
    for digest in sorted(lost):
        harness.say(f"Given up as lost: {harness.packets.path(digest)}")
    for idea in victims:
        refs.withdraw(harness.repository, idea.id)
        harness.say(f"{idea.id} rested on a lost packet, and starts again")
