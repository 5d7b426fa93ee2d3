"""The paired evaluation: does a patch break anything?"""

from collections.abc import Collection

from hiro_pipeline.gates.breakage import Breakage
from hiro_pipeline.gates.case_suites import CaseSuites
from hiro_pipeline.gates.checkpoint import checkpoint
from hiro_pipeline.gates.coverage import Coverage
from hiro_pipeline.gates.paired.versions import Versions
from hiro_pipeline.records.cases import Suites
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.verdicts import Checkpoint, Evaluation, all_clear
from hiro_pipeline.sandbox.baselines import Baselines
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner


def evaluate(
    runner: Runner,
    base: Tree,
    changes: tuple[FileChange, ...],
    idea: Idea,
    suites: Suites,
    baselines: Baselines,
    reached: Collection[str],
) -> Evaluation:
    """The gates run in their order, and end where one blocks. `reached` is what the contract ran."""
    return _evaluate(
        Breakage(runner, base, Versions(changes, runner.layout), baselines), idea, suites, reached
    )


def evaluate_and_checkpoint(
    runner: Runner,
    base: Tree,
    changes: tuple[FileChange, ...],
    idea: Idea,
    suites: Suites,
    baselines: Baselines,
    reached: Collection[str],
) -> tuple[Evaluation, Checkpoint | None]:
    """For a check that promotes nothing. A run of the canary's very tests, just made, is not made twice."""
    breakage = Breakage(runner, base, Versions(changes, runner.layout), baselines)
    evaluation = _evaluate(breakage, idea, suites, reached)
    if not all_clear(evaluation.gates):
        return evaluation, None
    just_run = breakage.compared.get(runner.policy.canary_tests(idea.mechanism))
    return evaluation, checkpoint(
        runner, base, changes, idea, evaluation.excused, baselines, just_run=just_run
    )


def _evaluate(breakage: Breakage, idea: Idea, suites: Suites, reached: Collection[str]) -> Evaluation:
    gates = []
    for gate in breakage.gates():
        gates.append(gate)
        if gate.blocks:
            break
    candidate = breakage.base.changed(breakage.versions.under_the_old_tests)
    cases = CaseSuites(breakage.runner, breakage.base, candidate)
    if all_clear(gates):
        gates += cases.gates(suites, is_experiment=idea.evidence == "superiority")
    if all_clear(gates):
        every_case = [*idea.replay, *idea.peers, *(suites.public or ()), *(suites.held_out or ())]
        gates += [cases.kept_cases(), Coverage(breakage, every_case, reached).gate()]
    regression = breakage.compared.get(breakage.runner.policy.regression)
    counted = regression if regression and not regression.baseline.fault else None
    return Evaluation(
        gates=tuple(gates),
        excused=breakage.excused,
        flaky=breakage.flaky,
        skipped=counted.skipped if counted else None,
        already_red=counted.already_red if counted else None,
        measurements=tuple(suite.measurement() for suite in cases.measured),
    )
