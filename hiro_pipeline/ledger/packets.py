"""Frozen evidence: JSON files named by their SHA-256, and verified on every read."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from hiro_pipeline.domain.errors import InputError, Tampering
from hiro_pipeline.domain.packets import PACKET_VERSION, Candidate, Packet, Receipt, Report
from hiro_pipeline.domain.record import sha256
from hiro_pipeline.domain.redaction import Redaction
from hiro_pipeline.domain.standing import Work
from hiro_pipeline.gates.lineage import Dossier
from hiro_pipeline.ledger.files import write_whole

P = TypeVar("P", bound=Packet)


@dataclass(frozen=True)
class Packets:
    folder: Path
    secrets: Callable[[], Redaction] = Redaction

    def freeze(self, packet: Packet) -> str:
        content = self.secrets().record(packet).model_dump_json(indent=1).encode()
        digest = sha256(content)
        write_whole(self.path(digest), content)
        return digest

    def read(self, digest: str, kind: type[P]) -> P:
        content = self.verified(digest)
        if (version := json.loads(content)["format_version"]) > PACKET_VERSION:
            raise InputError(f"the packet {self.path(digest)} has format {version}; upgrade Hiro to read it")
        return kind.model_validate_json(content)

    def dossier(self, work: Work) -> Dossier:
        return Dossier(
            self.read(work.candidate, Candidate) if work.candidate else None,
            self.read(work.report, Report) if work.report else None,
            tuple(self.read(receipt, Receipt) for receipt in work.receipts),
        )

    def verified(self, digest: str) -> bytes:
        try:
            content = self.path(digest).read_bytes()
        except FileNotFoundError:
            raise Tampering(f"the packet {self.path(digest)} is missing") from None
        if sha256(content) != digest:
            raise Tampering(f"the packet {self.path(digest)} was altered")
        return content

    def path(self, digest: str) -> Path:
        return self.folder / f"{digest}.json"
