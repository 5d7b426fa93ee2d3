"""Holding the measurements of an earlier report to other limits, without measuring again."""

from hiro_pipeline.gates.paired.latency import Timing, limit_in_words
from hiro_pipeline.records.packets import Report
from hiro_pipeline.records.policy import EvidencePolicy
from hiro_pipeline.records.verdicts import Gate, GateResult, Outcome


def under_todays_limits(report: Report, today: EvidencePolicy) -> tuple[GateResult, ...]:
    return tuple(
        gate if gate.measured is None else _again(gate, gate.measured, report, today) for gate in report.gates
    )


def _again(gate: GateResult, measured: float, report: Report, today: EvidencePolicy) -> GateResult:
    then = report.policy.evidence
    if gate.name in (Gate.PUBLIC_CATEGORIES, Gate.HELD_OUT_CATEGORIES):
        # A drop that passed above its limit was put down to chance, and still is.
        was_chance = gate.clear and measured > then.category_drop
        if was_chance or today.category_drop == then.category_drop:
            return gate
        reason = f"the largest fall was {measured:.2f}; limit {today.category_drop:g}"
        return gate.name.within(measured, today.category_drop, reason)
    limits = today.latency_ratio, today.latency_floor_ms
    if gate.name is Gate.LATENCY and limits != (then.latency_ratio, then.latency_floor_ms):
        timings = [Timing(suite.baseline.p95_ms, suite.candidate.p95_ms) for suite in report.measurements]
        outcome = Outcome.FAIL if all(timing.is_slower(today) for timing in timings) else Outcome.PASS
        return gate.name.answer(outcome, f"p95: {', '.join(map(str, timings))}; {limit_in_words(today)}")
    return gate
