"""Measuring a frozen candidate against its base."""

from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.rulings import failure_of
from hiro_pipeline.gates.stages import evaluate
from hiro_pipeline.lifecycle.events import CandidateEvaluated
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.packets import Report
from hiro_pipeline.steps.outcomes import conclude


def evaluate_candidate(workspace: Workspace, idea: IdeaState) -> None:
    project = workspace.project
    candidate = project.packets.evidence(idea.progress).candidate
    assert candidate and idea.progress.candidate
    workspace.ensure_ready()
    changes = workspace.changes_of(candidate)
    evaluation = evaluate(
        GateContext(workspace, project.idea(idea), changes, reached=candidate.proof.reached)
    )
    report = Report(
        **dict(evaluation),
        candidate=idea.progress.candidate,
        base_commit=workspace.head,
        suites=workspace.suites_digest,
        policy=workspace.policy,
        finished_at=project.clock(),
        isolation=workspace.runner.sandbox.isolation,
    )
    failure = failure_of(report.gates)
    evaluated = CandidateEvaluated(
        idea_id=idea.id, packet=project.packets.freeze(report), cleared=failure is None
    )
    conclude(workspace, idea, candidate, failure, evaluated)
