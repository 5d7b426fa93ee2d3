"""Putting a candidate on a ref of its own for the length of its canary."""

from hiro_pipeline.gates.lineage import checkpoint_minutes, may_land, waits_before
from hiro_pipeline.git import refs
from hiro_pipeline.lifecycle.events import CandidateIntegrated, State
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.project import Project, Workspace


def candidate_commit(workspace: Workspace, idea: IdeaState, tree: str, frozen_at: float) -> str:
    return workspace.repository.commit(tree, workspace.head, f"Candidate for {idea.id}", frozen_at)


def integrate(workspace: Workspace, idea: IdeaState) -> None:
    """The commit is the same however often it is made, so an interrupted integration just runs again."""
    project = workspace.project
    evidence = project.packets.evidence(idea.progress)
    candidate = evidence.candidate
    assert candidate
    commit = candidate_commit(workspace, idea, workspace.frozen_tree(candidate), candidate.finished_at)
    refs.point(project.repository, refs.integration_ref(idea.id), commit)
    waits = waits_before(checkpoint_minutes(workspace.policy.canary.minutes, approved=idea.approved))
    stacks = may_land(evidence, idea, project.idea(idea).kind, workspace.policy.promotion)
    project.ledger.append(CandidateIntegrated(idea_id=idea.id, waits=waits, stacks=stacks))


def undo_ended_integrations(project: Project) -> None:
    if not (integrated := refs.integrated(project.repository)):
        return
    with project.ledger.reading() as ledger:
        ideas = ledger.named(integrated)
    for idea in ideas:
        if idea.state not in (State.EVALUATING, State.CANARY):
            refs.drop(project.repository, refs.integration_ref(idea.id))
