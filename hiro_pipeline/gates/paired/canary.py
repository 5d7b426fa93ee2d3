"""The gates of a canary checkpoint."""

from collections.abc import Sequence
from dataclasses import replace

from hiro_pipeline.gates.paired.regressions import Comparison, judge_tests
from hiro_pipeline.gates.replay import judge_replay
from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.runs import CaseRun
from hiro_pipeline.records.text import count
from hiro_pipeline.records.verdicts import Gate, GateResult, Outcome


def judge_canary_tests(comparison: Comparison | None) -> GateResult:
    """None stands for a policy that names no test."""
    if comparison is None:
        return Gate.CANARY_TESTS.failed("the canary has no independent test: its list in hiro.toml is empty")
    # A known bug that is marked as a strict expected failure starts to fail once it is fixed.
    broken = tuple(pair for pair in comparison.blamed if pair.stops_passing)
    answer = judge_tests(Gate.CANARY_TESTS, replace(comparison, blamed=broken))
    if answer.outcome is Outcome.INCONCLUSIVE:
        return Gate.CANARY_TESTS.failed("the canary has no independent test that passes", answer.detail)
    return answer


def judge_canary_replay(replay: Sequence[Case], run: CaseRun) -> GateResult:
    if not replay:
        return Gate.CANARY_REPLAY.not_configured("the idea has no replay")
    return judge_replay(replay, run).model_copy(update={"name": Gate.CANARY_REPLAY})


def missed_peers(run: CaseRun) -> tuple[int, ...]:
    return tuple(position for position, result in enumerate(run.results) if not result.held)


def judge_peers(run: CaseRun) -> GateResult:
    """Builders read the answer, so it gives counts and nothing else."""
    gate, missed = Gate.CANARY_PEERS, len(missed_peers(run))
    if not run.results:
        return gate.not_configured("the idea has no peers")
    if run.fault and not missed:
        return gate.answer(
            Outcome.INCONCLUSIVE, "the hidden cases, or their judges, did not run to a clean end"
        )
    peers = count(len(run.results), "hidden case")
    return gate.within(missed, 0, f"{missed} of {peers} like the incident failed with the patch")
