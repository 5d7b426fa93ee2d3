"""The paired evaluation: does a patch break anything?"""

from collections.abc import Collection

from hiro_pipeline.domain.cases import Suites
from hiro_pipeline.domain.changes import FileChange
from hiro_pipeline.domain.ideas import Idea
from hiro_pipeline.domain.measurements import Checkpoint, Evaluation
from hiro_pipeline.domain.verdicts import all_clear
from hiro_pipeline.evidence.baselines import Baselines
from hiro_pipeline.evidence.breakage import Breakage
from hiro_pipeline.evidence.case_suites import CaseSuites
from hiro_pipeline.evidence.checkpoint import checkpoint
from hiro_pipeline.evidence.coverage import Coverage
from hiro_pipeline.execution.lab import Lab
from hiro_pipeline.execution.trees import Tree
from hiro_pipeline.gates.paired.versions import Versions


def evaluate(
    lab: Lab,
    base: Tree,
    changes: tuple[FileChange, ...],
    idea: Idea,
    suites: Suites,
    baselines: Baselines,
    reached: Collection[str],
) -> Evaluation:
    """The gates run in their order, and end where one blocks. `reached` is what the contract ran."""
    return _evaluate(Breakage(lab, base, Versions(changes, lab.layout), baselines), idea, suites, reached)


def evaluate_and_checkpoint(
    lab: Lab,
    base: Tree,
    changes: tuple[FileChange, ...],
    idea: Idea,
    suites: Suites,
    baselines: Baselines,
    reached: Collection[str],
) -> tuple[Evaluation, Checkpoint | None]:
    """For a check that promotes nothing. A run of the canary's very tests, just made, is not made twice."""
    breakage = Breakage(lab, base, Versions(changes, lab.layout), baselines)
    evaluation = _evaluate(breakage, idea, suites, reached)
    if not all_clear(evaluation.gates):
        return evaluation, None
    just_run = breakage.compared.get(lab.policy.canary_tests(idea.mechanism))
    return evaluation, checkpoint(lab, base, changes, idea, evaluation.excused, baselines, just_run=just_run)


def _evaluate(breakage: Breakage, idea: Idea, suites: Suites, reached: Collection[str]) -> Evaluation:
    gates = []
    for gate in breakage.gates():
        gates.append(gate)
        if gate.blocks:
            break
    candidate = breakage.base.changed(breakage.versions.under_the_old_tests)
    cases = CaseSuites(breakage.lab, breakage.base, candidate)
    if all_clear(gates):
        gates += cases.gates(suites, is_experiment=idea.evidence == "superiority")
    if all_clear(gates):
        every_case = [*idea.replay, *idea.peers, *(suites.public or ()), *(suites.held_out or ())]
        gates += [cases.kept_cases(), Coverage(breakage, every_case, reached).gate()]
    regression = breakage.compared.get(breakage.lab.policy.regression)
    counted = regression if regression and not regression.baseline.fault else None
    return Evaluation(
        gates=tuple(gates),
        excused=breakage.excused,
        flaky=breakage.flaky,
        skipped=counted.skipped if counted else None,
        already_red=counted.already_red if counted else None,
        measurements=tuple(suite.measurement() for suite in cases.measured),
    )
