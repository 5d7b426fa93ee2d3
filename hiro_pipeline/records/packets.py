"""The evidence that is frozen at each step. Each packet names the one before it by digest."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Literal

from pydantic import Field

from hiro_pipeline.records.building import Strategy, Try
from hiro_pipeline.records.policy import Policy
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.runs import Isolation
from hiro_pipeline.records.verdicts import Evaluation, GateResult, Proof, holds_in

PACKET_VERSION = 2
TARGET_CHECKS = ("suites_load", "tests_collect_from_the_tree", "approval_branches_are_free")
DRILL_CHECKS = (
    "builds_and_measures",
    "stages_without_promoting",
    "undoes_a_failed_canary",
    "keeps_its_episode_over_a_restart",
    "resumes_integration",
    "promotes",
    "never_rewrites_attempts",
    "escalates_a_shared_failure",
)


class Packet(Record):
    format_version: int = PACKET_VERSION
    finished_at: float
    isolation: Isolation


class Origin(StrEnum):
    BUILDER = auto()
    SUPPLIED = auto()
    REAPPLIED = auto()
    NOTHING = auto()
    """The incident did not reproduce, so nothing was built."""


class Construction(Record):
    """A patch on a base, and how it fared at the construction gates."""

    origin: Origin
    base_commit: str
    gates: tuple[GateResult, ...]
    tree: str | None = None
    patch: bytes = b""
    changed_files: tuple[str, ...] = ()
    summary: str = ""
    meaning: str | None = None
    proof: Proof = Field(default_factory=Proof)
    tries: tuple[Try, ...] = ()
    spent_meanings: tuple[str, ...] = ()
    """The production edits among the tries that caused their own failure."""
    screened_as_private: bool = False

    @property
    def diff(self) -> str:
        return self.patch.decode(errors="replace")


class Candidate(Packet, Construction):
    kind: Literal["candidate"] = "candidate"
    idea_id: str
    attempt: int
    strategy: Strategy
    builder_fingerprint: str
    commit: str | None


class Report(Packet, Evaluation):
    kind: Literal["report"] = "report"
    candidate: str
    base_commit: str
    suites: str
    policy: Policy
    tested_with: tuple[str, ...] = ()
    """The ideas of a batch, whose patches were measured together and landed in one move."""
    historical_latency_used: Literal[False] = False


class CanaryReceipt(Packet):
    kind: Literal["receipt"] = "receipt"
    report: str
    minute: float
    waited_since: float
    started_at: float
    gates: tuple[GateResult, ...]
    trial: Construction | None = None
    candidate_authored_test_used: Literal[False] = False
    production_endpoint_used: Literal[False] = False


class Basis(Record):
    """What a qualification is bound to."""

    revision: str
    policy: str
    pipeline_code: str
    suites: str


class Finding(Record):
    name: str
    passed: bool
    detail: str


class Drill(Record):
    exercised: str
    """A digest of the pipeline's code, the policy, the interpreter and the packages."""
    cycles: tuple[tuple[Finding, ...], ...]
    seconds: float

    @property
    def passed(self) -> bool:
        return bool(self.cycles) and all(check.passed for cycle in self.cycles for check in cycle)


class Qualification(Packet):
    kind: Literal["qualification"] = "qualification"
    basis: Basis
    checks: tuple[Finding, ...]
    drill: Drill | None
    """None where the target's own checks failed first."""
    installed: dict[str, str] = Field(default_factory=dict)
    """By folder, a digest of the target's packages and of Hiro's."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The target's checks, and the drill's last cycle: a cycle that fails is the last."""
        return (*self.checks, *(self.drill.cycles[-1] if self.drill else ()))

    @property
    def faults(self) -> list[Finding]:
        return [check for check in self.findings if not check.passed]

    @property
    def qualified(self) -> bool:
        return self.drill is not None and self.drill.passed and not self.faults

    @property
    def verdict(self) -> str:
        return next((f"{fault.name}: {fault.detail}" for fault in self.faults), "every check passed")


@dataclass(frozen=True)
class Evidence:
    """The packets that an idea's work names, each verified against its digest."""

    candidate: Candidate | None = None
    report: Report | None = None
    receipts: tuple[CanaryReceipt, ...] = ()

    @property
    def gates(self) -> list[GateResult]:
        packets = (self.candidate, self.report, *self.receipts[-1:])
        return [gate for packet in packets if packet for gate in packet.gates]

    @property
    def holds(self) -> tuple[str, ...]:
        """All that an approval of this evidence covers."""
        earlier = (gate for receipt in self.receipts[:-1] for gate in receipt.gates)
        excused = self.report.excused if self.report else ()
        return tuple(dict.fromkeys([*excused, *holds_in([*self.gates, *earlier])]))
