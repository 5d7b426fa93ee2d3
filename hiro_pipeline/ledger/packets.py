"""Frozen evidence: JSON files named by their SHA-256, and verified on every read."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from hiro_pipeline.ledger.files import write_whole
from hiro_pipeline.lifecycle.idea_state import CandidateProgress
from hiro_pipeline.records.errors import InputError, Tampering
from hiro_pipeline.records.packets import PACKET_VERSION, CanaryReceipt, Candidate, Evidence, Packet, Report
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.redaction import Redaction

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

    def evidence(self, progress: CandidateProgress) -> Evidence:
        return Evidence(
            self.read(progress.candidate, Candidate) if progress.candidate else None,
            self.read(progress.report, Report) if progress.report else None,
            tuple(self.read(receipt, CanaryReceipt) for receipt in progress.receipts),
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
