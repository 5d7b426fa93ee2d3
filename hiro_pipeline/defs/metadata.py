"""What the Dagster UI shows of each materialisation: the diff, the measurements and links."""

from urllib.parse import quote

import dagster as dg

from hiro_pipeline.gates.rulings import redacted
from hiro_pipeline.lifecycle.steps import Stage
from hiro_pipeline.records.markup import diff_block, gate_table
from hiro_pipeline.records.packets import Evidence
from hiro_pipeline.records.privacy import WITHHELD, may_be_shown
from hiro_pipeline.records.verdicts import GateResult, Measurement
from hiro_pipeline.steps.results import CandidateHistory

Metadata = dict[str, dg.MetadataValue[str] | str | int | float | bool]


def gates_at(stage: Stage, trail: CandidateHistory, evidence: Evidence) -> tuple[GateResult, ...]:
    packets = {
        Stage.FROZEN_CANDIDATE: evidence.candidate,
        Stage.PAIRED_REPORT: evidence.report,
        Stage.CANARY_RECEIPT: evidence.receipts[-1] if evidence.receipts else None,
    }
    if stage is Stage.PROMOTION and trail.full_suite:
        return (trail.full_suite,)
    return redacted(packet.gates, private=trail.idea.private) if (packet := packets.get(stage)) else ()


def metadata_at(stage: Stage, trail: CandidateHistory, evidence: Evidence) -> Metadata:
    idea, candidate, gates = trail.idea, evidence.candidate, gates_at(stage, trail, evidence)
    assert candidate
    diff = candidate.diff if may_be_shown(candidate, private=idea.private) else WITHHELD
    return {
        "idea": dg.MetadataValue.md(
            f"[`{idea.id}`](/assets/idea?view=partitions&partition={quote(idea.id)})"
        ),
        "title": idea.title,
        "state": idea.state.value,
        "attempt": candidate.attempt,
        **({"gates": dg.MetadataValue.md(gate_table(gates))} if gates else {}),
        **({"diff": dg.MetadataValue.md(diff_block(diff))} if diff else {}),
        **_particulars(stage, trail, evidence),
    }


def _particulars(stage: Stage, trail: CandidateHistory, evidence: Evidence) -> Metadata:
    work, candidate = trail.idea.progress, evidence.candidate
    assert candidate
    if stage is Stage.FROZEN_CANDIDATE:
        return {
            "strategy": candidate.strategy.value,
            "origin": candidate.origin.value,
            "base_commit": candidate.base_commit,
            "tries": len(candidate.tries),
            "tokens": sum(made.proposal.tokens for made in candidate.tries),
            "packet": str(work.candidate),
        }
    if stage is Stage.PAIRED_REPORT and evidence.report:
        figures = {
            name: value for suite in evidence.report.measurements for name, value in _figures(suite).items()
        }
        return {**figures, "isolation": evidence.report.isolation, "packet": str(work.report)}
    if stage is Stage.CANARY_RECEIPT:
        done = f"{len(work.receipts)} of {len(work.waits)}"
        return {
            "minute": float(evidence.receipts[-1].minute),
            "checkpoints": done,
            "packet": work.receipts[-1],
        }
    if stage is Stage.PROMOTION:
        return {"commit": str(work.commit), "outcome": trail.idea.reason}
    return {"commit": str(candidate.commit)}


def _figures(measured: Measurement) -> dict[str, float]:
    sides = {"baseline": measured.baseline, "candidate": measured.candidate}
    return {
        f"{measured.suite}_{figure}_{side}": float(getattr(aggregate, figure))
        for figure in ("score", "p95_ms")
        for side, aggregate in sides.items()
    }
