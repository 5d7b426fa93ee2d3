"""Going on without packets that were altered."""

from hiro_pipeline.domain.errors import Refusal
from hiro_pipeline.domain.events import LossAccepted, Retried
from hiro_pipeline.domain.states import OPEN
from hiro_pipeline.ledger.audit import audit
from hiro_pipeline.repository import refs
from hiro_pipeline.stages.harness import Harness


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
    for idea in victims:
        refs.withdraw(harness.repository, idea.id)
