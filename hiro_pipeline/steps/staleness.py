"""What becomes of evidence when the branch, the cases or the gates change under it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from hiro_pipeline.gates.lineage import lacks_a_gate
from hiro_pipeline.git import refs
from hiro_pipeline.git.trees import merged
from hiro_pipeline.lifecycle.events import StaleRevisionRequeued, State
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.lifecycle.retries import superseded
from hiro_pipeline.lifecycle.scheduler import Staleness
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.errors import Tampering
from hiro_pipeline.records.packets import Candidate


def outdated(workspace: Workspace, ideas: Iterable[IdeaState]) -> Iterator[tuple[str, Staleness]]:
    for idea in ideas:
        # The step that reads an altered packet says so.
        with suppress(Tampering):
            evidence = workspace.project.packets.evidence(idea.progress)
            if evidence.report and evidence.report.suites != workspace.suites_digest:
                yield idea.id, Staleness.SUITES
            elif not idea.progress.deferred and lacks_a_gate(evidence):
                yield idea.id, Staleness.GATES


def requeue(workspace: Workspace, idea: IdeaState, cause: Staleness) -> None:
    reason = f"Its patch goes through the gates again, as {cause}."
    workspace.project.ledger.append(
        StaleRevisionRequeued(idea_id=idea.id, reason=reason, counts=cause is not Staleness.STACK)
    )
    workspace.project.say(f"{idea.id}: {reason}")


def supersede_merged(workspace: Workspace) -> None:
    """Close the ideas awaiting approval that a person has merged, squashed or picked elsewhere."""
    project, repository = workspace.project, workspace.repository
    with project.ledger.reading() as ledger:
        waiting = ledger.in_state(State.AWAITING_APPROVAL)
    for idea in waiting:
        if idea.owed.landing or not (idea.progress.commit and idea.progress.candidate):
            continue
        if repository.contains(workspace.head, idea.progress.commit) or _holds_patch(
            workspace, idea.progress.candidate
        ):
            project.ledger.append(superseded(idea.id, f"A person merged its patch into {workspace.branch}."))
            refs.withdraw(repository, idea.id)


def _holds_patch(workspace: Workspace, candidate: str) -> bool:
    repository, patch = workspace.repository, workspace.project.packets.read(candidate, Candidate).patch
    return merged(repository, workspace.head, patch) == repository.tree_of(workspace.head)
