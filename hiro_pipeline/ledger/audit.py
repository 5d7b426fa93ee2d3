"""Finding what was altered in the ledger or among the packets."""

from collections.abc import Iterator
from dataclasses import dataclass

from hiro_pipeline.ledger.ledger import Ledger
from hiro_pipeline.ledger.packets import Packets
from hiro_pipeline.ledger.tables import EVENT_HASH, IDEA_SEAL, PIPELINE_SEAL, LedgerReader
from hiro_pipeline.lifecycle.events import LossAccepted, QualificationRecorded, Submitted
from hiro_pipeline.records.errors import Tampering

_MOST_NAMED = 50


@dataclass(frozen=True)
class Audit:
    events: int
    packets: int
    broken_events: list[str]
    broken_summaries: list[str]
    broken_packets: dict[str, str]
    """By digest."""

    @property
    def faults(self) -> list[str]:
        return [*self.broken_events, *self.broken_summaries, *self.broken_packets.values()]


def audit(ledger: Ledger, packets: Packets, *, qualifications: bool = True) -> Audit:
    """Earlier qualifications may be left out: each was replaced, and nothing rests on it any more."""
    with ledger.reading() as reader:
        [(events,)] = reader.query("SELECT count(*) FROM events")
        broken_events, broken_summaries = list(_broken_events(reader)), list(_broken_summaries(reader))
        skipped = "" if qualifications else QualificationRecorded.kind
        named = reader.query("SELECT DISTINCT packet FROM events WHERE packet NOTNULL AND kind != ?", skipped)
        losses = (
            [] if broken_events else [entry.event for entry in reader.entries("kind = ?", LossAccepted.kind)]
        )
    accepted = {digest for loss in losses if isinstance(loss, LossAccepted) for digest in loss.packets}
    broken_packets = {}
    for digest in sorted({digest for (digest,) in named} - accepted):
        try:
            packets.verified(digest)
        except Tampering as fault:
            broken_packets[digest] = str(fault)
    return Audit(events, len(named), broken_events, broken_summaries, broken_packets)


def _broken_events(reader: LedgerReader) -> Iterator[str]:
    altered = f"SELECT seq, kind FROM events WHERE hash IS DISTINCT FROM {EVENT_HASH} ORDER BY seq LIMIT ?"
    yield from (
        f"the ledger's event {seq} ({kind}) was altered" for seq, kind in reader.query(altered, _MOST_NAMED)
    )
    links = """SELECT seq, previous,
        lag(seq, 1, 0) OVER chain AS seq_before, lag(hash, 1, '') OVER chain AS link
        FROM events WINDOW chain AS (ORDER BY seq)"""
    unlinked = (
        f"SELECT seq, seq_before FROM ({links}) WHERE previous != link OR seq != seq_before + 1 LIMIT ?"
    )
    for seq, seq_before in reader.query(unlinked, _MOST_NAMED):
        fault = (
            f"{seq_before + 1} is missing"
            if seq > seq_before + 1
            else f"{seq} does not follow the one before it"
        )
        yield f"the ledger's event {fault}"
    for head in reader.query(f"SELECT seq, hash FROM pipeline WHERE seal = {PIPELINE_SEAL}"):
        if head != reader.last_link():
            yield f"the ledger's last event, {head[0]}, is missing or was replaced"


def _broken_summaries(reader: LedgerReader) -> Iterator[str]:
    try:
        reader.pipeline()
    except Tampering as fault:
        yield str(fault)
    altered = f"SELECT id FROM ideas WHERE seal IS DISTINCT FROM {IDEA_SEAL}"
    missing = "SELECT idea_id FROM events WHERE kind = ? EXCEPT SELECT id FROM ideas"
    for (idea_id,) in reader.query(f"({altered}) UNION ({missing}) LIMIT ?", Submitted.kind, _MOST_NAMED):
        yield f"the ledger's summary of the idea {idea_id} was altered"
