"""Whether a patch makes the target slower."""

from collections.abc import Sequence
from dataclasses import dataclass

from hiro_pipeline.gates.paired.suite_runs import SuiteRuns
from hiro_pipeline.records.policy import EvidencePolicy
from hiro_pipeline.records.verdicts import Gate, GateResult, Outcome

_SHORTEST_MS = 0.001


@dataclass(frozen=True)
class Timing:
    base_ms: float
    candidate_ms: float

    @property
    def ratio(self) -> float:
        return max(self.candidate_ms, _SHORTEST_MS) / max(self.base_ms, _SHORTEST_MS)

    def is_slower(self, policy: EvidencePolicy) -> bool:
        return (
            self.ratio > policy.latency_ratio and self.candidate_ms - self.base_ms > policy.latency_floor_ms
        )

    def __str__(self) -> str:
        return f"{self.base_ms:.2f} ms to {self.candidate_ms:.2f} ms (ratio {self.ratio:.2f})"


def judge_latency(suites: Sequence[SuiteRuns], policy: EvidencePolicy) -> GateResult:
    if not suites:
        return Gate.LATENCY.not_configured("there is no suite of cases")
    timed = [suite for suite in suites if suite.timed]
    if not timed:
        return Gate.LATENCY.not_configured("no case holds on both sides, so there is nothing to time")
    overall = [
        Timing(suite.p95_ms(suite.of("baseline")), suite.p95_ms(suite.of("candidate"))) for suite in timed
    ]
    fail_to_pass = overall if len(timed) > 1 else overall + _pairs(timed[0])
    slower = [timing.is_slower(policy) for timing in fail_to_pass]
    figures = ", ".join(f"{suite.suite} {timing}" for suite, timing in zip(timed, overall, strict=True))
    reason = f"p95: {figures}; {limit_in_words(policy)}"
    if any(slower) and not all(slower):
        reason += f"; a spike that did not repeat in {'both suites' if len(timed) > 1 else 'every pair'}"
    answer = Gate.LATENCY.answer(Outcome.FAIL if all(slower) else Outcome.PASS, reason)
    ratio = min(timing.ratio for timing in overall)
    return answer.model_copy(update={"measured": ratio, "limit": policy.latency_ratio})


def limit_in_words(policy: EvidencePolicy) -> str:
    return f"limit {policy.latency_ratio:.2f} above a floor of {policy.latency_floor_ms:g} ms"


def _pairs(suite: SuiteRuns) -> list[Timing]:
    neighbours = zip(suite.of("baseline"), suite.of("candidate"), strict=True)
    return [Timing(suite.p95_ms([base]), suite.p95_ms([candidate])) for base, candidate in neighbours]
