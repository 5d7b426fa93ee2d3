"""A canary checkpoint: tests that the patch had no hand in, the incident, and its hidden peers."""

from dataclasses import replace

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.paired_tests import Comparison, Matchup
from hiro_pipeline.gates.regression import SuiteTrials, judge_tests
from hiro_pipeline.gates.replay import REPEATS
from hiro_pipeline.gates.replay.gate import judge_replay
from hiro_pipeline.records.runs import CaseRun
from hiro_pipeline.records.text import count
from hiro_pipeline.records.verdicts import Judgement, Outcome


def collect_tests(context: GateContext) -> Judgement:
    arguments, excused = context.policy.canary_tests(context.idea.mechanism), set(context.excused)
    # In a check, the evaluation may have just run these very tests.
    if just_run := context.once(SuiteTrials).compared.get(arguments):
        return judge_canary_tests(just_run.excusing(excused))
    # No arguments mean all of pytest's tests only where the regression suite is given that way.
    if not arguments and context.policy.regression:
        return judge_canary_tests(None)
    matchup = Matchup(context.runner, context.base, context.under_the_old_tests, arguments)
    first = matchup.run(context.workspace.baselines)
    return judge_canary_tests(
        matchup.compare(first, lambda pair: pair.stops_passing and pair.test.id not in excused)
    )


def collect_replay(context: GateContext) -> Judgement:
    if not context.idea.replay:
        return Judgement.not_configured("the idea has no replay")
    return judge_replay(context.idea.replay, context.once(replay_and_peers)[0])


def collect_peers(context: GateContext) -> Judgement:
    return judge_peers(context.once(replay_and_peers)[1])


def replay_and_peers(context: GateContext) -> tuple[CaseRun, CaseRun]:
    runner, idea, patched = context.runner, context.idea, context.under_the_old_tests
    return runner.side_by_side(
        lambda: runner.cases(patched, idea.replay, times=REPEATS),
        lambda: runner.cases(patched, idea.peers, times=REPEATS),
    )


def judge_canary_tests(comparison: Comparison | None) -> Judgement:
    """None stands for a policy that names no test."""
    if comparison is None:
        return Judgement.failed("the canary has no independent test: its list in hiro.toml is empty")
    # A known bug that is marked as a strict expected failure starts to fail once it is fixed.
    broken = tuple(pair for pair in comparison.blamed if pair.stops_passing)
    answer = judge_tests(replace(comparison, blamed=broken))
    if answer.outcome is Outcome.INCONCLUSIVE:
        return Judgement.failed("the canary has no independent test that passes", answer.detail)
    return answer


def missed_peers(run: CaseRun) -> tuple[int, ...]:
    return tuple(position for position, result in enumerate(run.results) if not result.held)


def judge_peers(run: CaseRun) -> Judgement:
    """Builders read the answer, so it gives counts and nothing else."""
    missed = len(missed_peers(run))
    if not run.results:
        return Judgement.not_configured("the idea has no peers")
    if run.fault and not missed:
        return Judgement.of(
            Outcome.INCONCLUSIVE, "the hidden cases, or their judges, did not run to a clean end"
        )
    peers = count(len(run.results), "hidden case")
    return Judgement.within(missed, 0, f"{missed} of {peers} like the incident failed with the patch")
