"""What becomes of evidence when the branch, the cases or the gates change under it."""

from hiro_pipeline.gates.lineage import lacks_a_gate
from hiro_pipeline.git import refs
from hiro_pipeline.git.trees import merged
from hiro_pipeline.lifecycle.events import StaleRevisionRequeued
from hiro_pipeline.lifecycle.retries import superseded
from hiro_pipeline.lifecycle.standing import IdeaState
from hiro_pipeline.lifecycle.states import State
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.packets import Candidate


def requeue_if_stale(workspace: Workspace, idea: IdeaState) -> bool:
    evidence = workspace.project.packets.evidence(idea.work)
    if idea.work.base != workspace.head:
        requeue(workspace, idea, f"{workspace.branch} moved")
    elif evidence.report and evidence.report.suites != workspace.suites_digest:
        requeue(workspace, idea, "A case suite changed")
    elif lacks_a_gate(evidence):
        requeue(workspace, idea, "Hiro has a new gate")
    else:
        return False
    return True


def requeue(workspace: Workspace, idea: IdeaState, cause: str) -> None:
    reason = f"{cause}, so its patch goes through the gates again."
    workspace.project.ledger.append(StaleRevisionRequeued(idea_id=idea.id, reason=reason))
    workspace.project.say(f"{idea.id}: {reason}")


def supersede_merged(workspace: Workspace) -> None:
    """Close the ideas awaiting approval that a person has merged, squashed or picked elsewhere."""
    project, repository = workspace.project, workspace.repository
    with project.ledger.reading() as ledger:
        waiting = ledger.in_state(State.AWAITING_APPROVAL)
    for idea in waiting:
        if idea.landing or not (idea.work.commit and idea.work.candidate):
            continue
        if repository.contains(workspace.head, idea.work.commit) or _holds_patch(
            workspace, idea.work.candidate
        ):
            project.ledger.append(superseded(idea.id, f"A person merged its patch into {workspace.branch}."))
            refs.withdraw(repository, idea.id)


def _holds_patch(workspace: Workspace, candidate: str) -> bool:
    repository, patch = workspace.repository, workspace.project.packets.read(candidate, Candidate).patch
    return merged(repository, workspace.head, patch) == repository.tree_of(workspace.head)
