"""What a patch's gates add up to."""

from enum import StrEnum, auto

from hiro_pipeline.domain.measurements import Measurement
from hiro_pipeline.domain.proofs import Contrast
from hiro_pipeline.domain.record import Record
from hiro_pipeline.domain.runs import Isolation
from hiro_pipeline.domain.verdicts import Category, GateResult, Obstacle, holds_in
from hiro_pipeline.supervision.failures import describe, failure_of


class Verdict(StrEnum):
    ELIGIBLE = auto()
    REJECTED = auto()
    ARTIFACT_BLOCKED = auto()
    NEEDS_APPROVAL = auto()
    INFRASTRUCTURE_BLOCKED = auto()


class Ruling(Record):
    verdict: Verdict
    reason: str
    base_commit: str
    obstacle: Obstacle | None = None
    gates: tuple[GateResult, ...] = ()
    contrast: Contrast | None = None
    contract: tuple[str, ...] = ()
    changed_files: tuple[str, ...] = ()
    excused_tests: tuple[str, ...] = ()
    flaky_tests: tuple[str, ...] = ()
    skipped_tests: int | None = None
    already_red_tests: int | None = None
    """Both are None where the patch was stopped before the suite ran."""
    measurements: tuple[Measurement, ...] = ()
    isolation: Isolation | None = None


def verdict_on(gates: tuple[GateResult, ...]) -> Verdict:
    if failure := failure_of(gates):
        return (
            Verdict.ARTIFACT_BLOCKED
            if failure.category is Category.CONSTRUCTION_FAILURE
            else Verdict.REJECTED
        )
    return Verdict.NEEDS_APPROVAL if holds_in(gates) else Verdict.ELIGIBLE


def reason_for(gates: tuple[GateResult, ...]) -> str:
    if failure := failure_of(gates):
        return describe(failure, private=False)
    return ". Also, ".join(gate.reason for gate in gates if gate.holds) or "it cleared every gate"
