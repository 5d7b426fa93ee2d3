"""What a patch's gates add up to: a verdict, the failure that decides an attempt, and what may be shown."""

import re
from collections.abc import Iterable
from enum import StrEnum, auto

from pydantic import Field

from hiro_pipeline.gates.registry import Effect, gate_named
from hiro_pipeline.records.building import Failure, Try
from hiro_pipeline.records.ideas import Kind
from hiro_pipeline.records.packets import Construction
from hiro_pipeline.records.privacy import WITHHELD
from hiro_pipeline.records.record import Record, sha256
from hiro_pipeline.records.runs import Isolation
from hiro_pipeline.records.text import count
from hiro_pipeline.records.verdicts import (
    PATCH_PROPOSED,
    BehaviourChange,
    Category,
    Contrast,
    GateResult,
    Measurement,
    Obstacle,
    Outcome,
    differences_in,
    holds_in,
)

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
    if not any(gate.name == PATCH_PROPOSED and gate.blocks for gate in construction.gates):
        return failure_of(construction.gates)
    builders_word = construction.tries[-1].proposal.obstacle if construction.tries else None
    return failure_of(construction.gates, builders_word or no_edit(construction))


def no_edit(construction: Construction) -> Obstacle:
    """Why there was nothing to judge in a patch."""
    return Obstacle.REPEATED_PATCH if construction.meaning else Obstacle.EMPTY_PLAN


def blames_the_edit(failure: Failure) -> bool:
    """Past construction: would the same production edit fail again, whatever came with it?"""
    return gate_named(failure.gate).blames_edit and failure.obstacle is not Obstacle.NO_EVIDENCE


def _category(result: GateResult) -> Category:
    """Only a plain failure is evidence against the idea. An error or a doubt judges nothing."""
    gate = gate_named(result.name)
    rejects = gate.on_failure is Effect.REJECT and result.outcome is Outcome.FAIL
    return gate.category if rejects else Category.CONSTRUCTION_FAILURE


def _obstacle(result: GateResult) -> Obstacle:
    return Obstacle.NO_EVIDENCE if result.outcome is Outcome.ERROR else gate_named(result.name).obstacle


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
    differences: tuple[BehaviourChange, ...] = ()
    untested_lines: dict[str, tuple[int, ...]] = Field(default_factory=dict)
    kind: Kind | None = None
    """What it was judged as."""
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
    shown = len(differences_in(gates))
    but = f", but see the {count(shown, 'difference')} that it makes" if shown else ""
    return ". Also, ".join(gate.reason for gate in gates if gate.holds) or f"it cleared every gate{but}"


def redacted(gates: Iterable[GateResult], *, private: bool) -> tuple[GateResult, ...]:
    return tuple(
        gate.model_copy(update={"reason": WITHHELD, "detail": "", "differences": ()})
        if private and gate_named(gate.name).sees_private_cases
        else gate
        for gate in gates
    )


def without_mutants(gates: Iterable[GateResult]) -> tuple[GateResult, ...]:
    """For a patch that is withheld, whose lines they quote."""
    return tuple(gate.model_copy(update={"survivors": ()}) for gate in gates)


def redacted_try(made: Try) -> Try:
    blank = {"prompt": WITHHELD, "answer": WITHHELD}
    exchanges = tuple(exchange.model_copy(update=blank) for exchange in made.proposal.exchanges)
    proposal = made.proposal.model_copy(update={"summary": WITHHELD, "exchanges": exchanges, "inputs": ()})
    return made.model_copy(
        update={
            "proposal": proposal,
            "diff": "",
            "gates": without_mutants(redacted(made.gates, private=True)),
        }
    )
