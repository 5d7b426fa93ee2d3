"""The asset checks: one for each gate, and two that every step has.

A gate only warns, since a refused candidate is not a broken machine. The other two block.
"""

import warnings
from collections.abc import Iterable, Iterator

import dagster as dg

from hiro_pipeline.gates.registry import GateStage, gates_in
from hiro_pipeline.lifecycle.steps import ATTEMPT_STAGES, Stage, Step
from hiro_pipeline.records.markup import difference_list, escaped, fenced
from hiro_pipeline.records.packets import DRILL_CHECKS, TARGET_CHECKS, Qualification
from hiro_pipeline.records.text import count, printable
from hiro_pipeline.records.verdicts import GateResult, Outcome
from hiro_pipeline.steps.results import StepRecord

_LINEAGE, _QUALIFIED = "lineage_is_intact", "qualification_is_current"
_BLOCKING = {
    _LINEAGE: "The step before is on record, and the candidate's events and packets match their hashes.",
    _QUALIFIED: "The qualification is for this revision, policy and code.",
}
_GATE_STAGES = {
    Stage.FROZEN_CANDIDATE: GateStage.CONSTRUCTION,
    Stage.PAIRED_REPORT: GateStage.EVALUATION,
    Stage.CANARY_RECEIPT: GateStage.CANARY,
    Stage.PROMOTION: GateStage.PROMOTION,
}

QUALIFICATION_SPECS = [
    dg.AssetCheckSpec(name, asset=Stage.QUALIFICATION.value) for name in (*TARGET_CHECKS, *DRILL_CHECKS)
]


def check_specs(stage: Stage, partitions: dg.PartitionsDefinition) -> list[dg.AssetCheckSpec]:
    claims = _BLOCKING | _gates_at(stage)
    # Checks on partitions are a preview feature, which is one reason why Dagster's version is pinned.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return [
            dg.AssetCheckSpec(
                name,
                asset=stage.value,
                description=claim,
                blocking=name in _BLOCKING,
                partitions_def=partitions,
            )
            for name, claim in claims.items()
        ]


def lineage_is_intact(step: Step, record: StepRecord, *, blocks: bool) -> dg.AssetCheckResult:
    if record.damage:
        return _result(_LINEAGE, False, record.damage, blocks=blocks)
    earlier = ATTEMPT_STAGES[: ATTEMPT_STAGES.index(step.stage)]
    if missing := [stage for stage in earlier if not record.has_reached(stage)]:
        # Nothing is broken: a person asked too early, or for a candidate that was refused.
        return _result(_LINEAGE, False, f"{step.partition} has no {missing[0]}")
    return _result(_LINEAGE, True, f"{count(len(record.packets), 'packet')} read and verified", blocks=blocks)


def qualification_is_current(why_not: str | None, *, blocks: bool) -> dg.AssetCheckResult:
    reason = why_not or "the revision, the policy and the code are those that were qualified"
    return _result(_QUALIFIED, why_not is None, reason, blocks=blocks)


def gate_checks(stage: Stage, gates: Iterable[GateResult]) -> Iterator[dg.AssetCheckResult]:
    """A gate that is not configured, or was not reached, has no result: green would say that it passed."""
    for gate in {gate.name: gate for gate in gates if gate.name in _gates_at(stage)}.values():
        if gate.outcome is not Outcome.NOT_CONFIGURED:
            numbers = {"measured": gate.measured, "limit": gate.limit}
            listed = difference_list(gate.differences)
            lines = {path: list(numbers) for path, numbers in gate.untested_lines.items()}
            result = _result(gate.name, gate.clear and not gate.survivors, gate.reason)
            yield result.with_metadata(
                {
                    **result.metadata,
                    "outcome": str(gate.label),
                    **{name: float(number) for name, number in numbers.items() if number is not None},
                    **({"detail": dg.MetadataValue.md(fenced(gate.detail))} if gate.detail else {}),
                    **({"untested_lines": dg.MetadataValue.json(lines)} if lines else {}),
                    **({"survivors": dg.MetadataValue.json(list(gate.survivors))} if gate.survivors else {}),
                    **({"differences": dg.MetadataValue.md(listed)} if listed else {}),
                }
            )


def qualification_checks(packet: Qualification) -> list[dg.AssetCheckResult]:
    found = {one.name: (one.passed, one.detail) for one in packet.findings}
    unreached = (False, "not reached, because an earlier check failed")
    return [_result(spec.name, *found.get(spec.name, unreached)) for spec in QUALIFICATION_SPECS]


def _gates_at(stage: Stage) -> dict[str, str]:
    """With what each claims."""
    gates = gates_in(_GATE_STAGES[stage]) if stage in _GATE_STAGES else ()
    return {gate.name: f"{gate.description}." for gate in gates}


def _result(name: str, passed: bool, reason: str, *, blocks: bool = False) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=name,
        passed=passed,
        severity=dg.AssetCheckSeverity.ERROR if blocks else dg.AssetCheckSeverity.WARN,
        # The UI renders a description as Markdown, and metadata text as it is.
        description=escaped(reason),
        metadata={"reason": printable(reason)},
    )
