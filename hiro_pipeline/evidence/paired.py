"""The paired evaluation: does a patch break anything?"""

from hiro_pipeline.domain.cases import Suites
from hiro_pipeline.domain.changes import FileChange
from hiro_pipeline.domain.ideas import Idea
from hiro_pipeline.domain.measurements import Checkpoint, Evaluation
from hiro_pipeline.domain.verdicts import all_clear
from hiro_pipeline.evidence.baselines import Baselines
from hiro_pipeline.evidence.breakage import Breakage
from hiro_pipeline.evidence.case_suites import CaseSuites
from hiro_pipeline.evidence.checkpoint import checkpoint
from hiro_pipeline.execution.lab import Lab
from hiro_pipeline.execution.trees import Tree
from hiro_pipeline.gates.paired.versions import Versions


def evaluate(
    lab: Lab, base: Tree, changes: tuple[FileChange, ...], idea: Idea, suites: Suites, baselines: Baselines
) -> Evaluation:
    """The gates run in their order, and end where one blocks."""
    return _evaluate(Breakage(lab, base, Versions(changes, lab.layout), baselines), idea, suites)


def evaluate_and_checkpoint(
    lab: Lab, base: Tree, changes: tuple[FileChange, ...], idea: Idea, suites: Suites, baselines: Baselines
) -> tuple[Evaluation, Checkpoint | None]:
    """For a check that promotes nothing. A run of the canary's very tests, just made, is not made twice."""
    breakage = Breakage(lab, base, Versions(changes, lab.layout), baselines)
    evaluation = _evaluate(breakage, idea, suites)
    if not all_clear(evaluation.gates):
        return evaluation, None
    just_run = breakage.compared.get(lab.policy.canary_tests(idea.mechanism))
    return evaluation, checkpoint(lab, base, changes, idea, evaluation.excused, baselines, just_run=just_run)


def _evaluate(breakage: Breakage, idea: Idea, suites: Suites) -> Evaluation:
    gates = []
    for gate in breakage.gates():
        gates.append(gate)
        if gate.blocks:
            return Evaluation(gates=tuple(gates), flaky=breakage.flaky)
    candidate = breakage.base.changed(breakage.versions.under_the_old_tests)
    cases = CaseSuites(breakage.lab, breakage.base, candidate)
    gates += cases.gates(suites, is_experiment=idea.evidence == "superiority")
    return Evaluation(
        gates=tuple(gates),
        excused=breakage.excused,
        flaky=breakage.flaky,
        measurements=tuple(suite.measurement() for suite in cases.measured),
    )
