"""What becomes of evidence when the branch, the cases or the gates change under it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from hiro_pipeline.gates.lineage import lacks_a_gate
from hiro_pipeline.git import refs
from hiro_pipeline.git.trees import merged
from hiro_pipeline.lifecycle.events import MergedElsewhere, StaleRevisionRequeued, State
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.lifecycle.retries import superseded
from hiro_pipeline.lifecycle.scheduler import Staleness
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.errors import Tampering

_COMMITS_SEARCHED = 20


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


def notice_merges(workspace: Workspace) -> None:
    """Close the ideas awaiting approval that a person has merged, squashed, rebased or picked elsewhere."""
    project, repository = workspace.project, workspace.repository
    with project.ledger.reading() as ledger:
        waiting = ledger.in_state(State.AWAITING_APPROVAL)
    for idea in waiting:
        if idea.owed.landing or not (commit := _merged_as(workspace, idea)):
            continue
        trailer = repository.text(
            "log", "-1", "--no-show-signature", "--format=%(trailers:key=Hiro-Candidate,valueonly)", commit
        )
        if trailer.strip() in ("", idea.progress.candidate):
            project.ledger.append(MergedElsewhere(idea_id=idea.id, commit=commit))
        else:
            project.ledger.append(superseded(idea.id, f"Another idea's fix, {commit[:10]}, holds its patch."))
        refs.withdraw(repository, idea.id)


def _merged_as(workspace: Workspace, idea: IdeaState) -> str | None:
    """The first commit that holds its patch. Later ones may have changed those lines again."""
    repository, offered = workspace.repository, idea.progress.commit
    candidate = workspace.project.packets.evidence(idea.progress).candidate
    if not (offered and candidate):
        return None
    if repository.contains(workspace.head, offered):
        return offered
    since = ("--first-parent", "--reverse", workspace.head, f"^{offered}", "--", *candidate.changed_files)
    commits = (repository.ask("rev-list", *since) or "").split()[-_COMMITS_SEARCHED:]
    holding = (one for one in commits if merged(repository, one, candidate.patch) == repository.tree_of(one))
    return next(holding, None)
