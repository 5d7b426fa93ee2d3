"""What a patch's gates add up to: a verdict, and the one failure that decides an attempt."""

import re
from collections.abc import Iterable
from enum import StrEnum, auto

from hiro_pipeline.records.building import Failure
from hiro_pipeline.records.packets import Construction
from hiro_pipeline.records.record import Record, sha256
from hiro_pipeline.records.runs import Isolation
from hiro_pipeline.records.verdicts import (
    CANARY_GATES,
    MEASURED_GATES,
    Category,
    Contrast,
    Gate,
    GateResult,
    Measurement,
    Obstacle,
    Outcome,
    holds_in,
)

_FINDINGS = {
    **dict.fromkeys((*MEASURED_GATES, Gate.CAUSAL_TRIAL), Category.EVALUATION_REJECTION),
    **dict.fromkeys((Gate.SAFETY, Gate.SECURITY), Category.SAFETY_REJECTION),
    Gate.INCIDENT_REPRODUCES: Category.HYPOTHESIS_DISPROVEN,
}
_OBSTACLES = {
    **dict.fromkeys(CANARY_GATES, Obstacle.CANARY_MISS),
    **dict.fromkeys((Gate.REGRESSION, Gate.OWN_TESTS, Gate.FULL_SUITE), Obstacle.BROKEN_TESTS),
    **dict.fromkeys((Gate.BEHAVIOUR, Gate.GENERALITY), Obstacle.HOLLOW_PROOF),
    Gate.PATCH_APPLIES: Obstacle.PATCH_APPLICATION,
    Gate.PRIVACY: Obstacle.PRIVACY,
    Gate.SCOPE: Obstacle.SCOPE,
    Gate.COMPILES: Obstacle.SYNTAX,
    Gate.REPLAY: Obstacle.NOT_FIXED,
    Gate.CONTRAST: Obstacle.NO_CONTRAST,
    Gate.COMMANDS: Obstacle.FAILED_COMMAND,
}
# Quoted text, calls, paths, dotted or snake_case names, and anything with a digit in it.
_PARTICULARS = re.compile(r"""`[^`]*`|"[^"]*"|(?<!\w)'[^']*'|\S*\(.*\)|\S*(?:[\d/\\_]|\w\.\w)\S*""")


def failure_of(gates: Iterable[GateResult], obstacle: Obstacle | None = None) -> Failure | None:
    """`obstacle` is the builder's own word on why it has no edit."""
    gate = min((gate for gate in gates if gate.blocks), key=_weight, default=None)
    if gate is None:
        return None
    category = _category(gate)
    # A builder words its own obstacles freely, so only their kind tells two of them apart.
    kind = obstacle or " ".join(_PARTICULARS.sub(" ", gate.reason).split()[:12])
    return Failure(
        gate=gate.name,
        category=category,
        obstacle=(obstacle or _obstacle(gate)) if category is Category.CONSTRUCTION_FAILURE else None,
        reason=gate.reason,
        detail=gate.detail,
        fingerprint=sha256(f"{gate.name} {gate.outcome} {kind}")[:16],
    )


def construction_failure(construction: Construction) -> Failure | None:
    if not any(gate.name is Gate.PATCH_PROPOSED and gate.blocks for gate in construction.gates):
        return failure_of(construction.gates)
    builders_word = construction.tries[-1].proposal.obstacle if construction.tries else None
    return failure_of(construction.gates, builders_word or no_edit(construction))


def no_edit(construction: Construction) -> Obstacle:
    """Why the harness found nothing to judge in a patch."""
    return Obstacle.REPEATED_PATCH if construction.meaning else Obstacle.EMPTY_PLAN


def blames_the_edit(failure: Failure) -> bool:
    """Past construction: would the same production edit fail again, whatever came with it?"""
    return (
        failure.gate not in (Gate.OWN_TESTS, Gate.COMMANDS) and failure.obstacle is not Obstacle.NO_EVIDENCE
    )


def _category(gate: GateResult) -> Category:
    """Only a plain failure is evidence against the idea. An error or a doubt judges nothing."""
    finding = _FINDINGS.get(gate.name) if gate.outcome is Outcome.FAIL else None
    return finding or Category.CONSTRUCTION_FAILURE


def _obstacle(gate: GateResult) -> Obstacle:
    named = None if gate.outcome is Outcome.ERROR else _OBSTACLES.get(gate.name)
    return named or Obstacle.NO_EVIDENCE


def _weight(gate: GateResult) -> tuple[bool, bool]:
    return _category(gate) is not Category.SAFETY_REJECTION, gate.outcome is not Outcome.FAIL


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
        return failure.describe(private=False)
    return ". Also, ".join(gate.reason for gate in gates if gate.holds) or "it cleared every gate"
