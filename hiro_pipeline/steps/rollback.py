"""Undoing a promotion with a new commit."""

from dataclasses import replace
from itertools import takewhile

from hiro_pipeline.git import landing
from hiro_pipeline.git.additions import takes_additions, with_needed_imports
from hiro_pipeline.git.signing import commit_for_a_branch
from hiro_pipeline.git.trees import changes_between, draft, merged
from hiro_pipeline.lifecycle.events import (
    CommandRan,
    Duty,
    DutyDone,
    LandingAbandoned,
    LandingStarted,
    Reverted,
    RevertFailed,
)
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.steps.commit_message import revert_message

_RESTART_TRIES = 3


def reverted_tree(workspace: Workspace, idea: IdeaState) -> str | None:
    """None where later commits conflict with undoing it."""
    repository, commit = workspace.repository, idea.progress.commit
    assert commit
    if (tree := merged(repository, workspace.head, repository.diff(commit, f"{commit}^"))) is None:
        return None
    with draft(repository, tree) as index:
        index.take_changes(
            replace(change, after=mended)
            for change in changes_between(repository, workspace.head, tree)
            if change.is_python and takes_additions(change.path) and change.before and change.after
            if (mended := with_needed_imports(change.before, change.after)) != change.after
        )
        return index.tree()


def revert(workspace: Workspace, idea: IdeaState) -> None:
    project, repository = workspace.project, workspace.repository
    tree = reverted_tree(workspace, idea)
    if tree is None:
        reason = (
            f"It should be rolled back, but later commits conflict; revert {idea.progress.commit} by hand."
        )
        project.ledger.append(RevertFailed(idea_id=idea.id, reason=reason))
        project.say(f"{idea.id}: {reason}")
        return
    if tree == repository.tree_of(workspace.head):
        record_revert(workspace, idea, workspace.head)
        return
    commit = commit_for_a_branch(repository, tree, workspace.head, revert_message(idea), project.clock())
    landing.ensure_room(repository, workspace.branch, workspace.head, commit)
    project.ledger.append(LandingStarted(idea_id=idea.id, commit=commit))
    if landing.fast_forward(repository, workspace.branch, workspace.head, commit):
        record_revert(workspace, idea, commit)
    else:
        project.ledger.append(LandingAbandoned(idea_id=idea.id))


def record_revert(workspace: Workspace, idea: IdeaState, commit: str) -> None:
    duties: tuple[Duty, ...] = (Duty.AFTER,) if workspace.promotion.after else ()
    duties += (Duty.HEALTH,) if idea.owed.on_suspicion else ()
    workspace.project.ledger.append(Reverted(idea_id=idea.id, commit=commit, duties=duties))
    workspace.project.say(f"{idea.id}: rolled back by {commit[:10]}")


def restart_after_revert(workspace: Workspace, idea: IdeaState) -> None:
    """There is nothing left to fall back on, so a failure is tried again, and then opens the breaker."""
    ledger, done = workspace.project.ledger, DutyDone(idea_id=idea.id, duty=Duty.AFTER)
    if not workspace.promotion.after:
        ledger.append(done)
        return
    tries, ran = _restarts_since_revert(workspace, idea) + 1, workspace.run_command(workspace.promotion.after)
    outcome = CommandRan(idea_id=idea.id, duty=Duty.AFTER, succeeded=ran.succeeded, output=ran.summary)
    fault = f"promotion.after failed after the revert, so the service may be down ({ran.summary})"
    if ran.succeeded:
        ledger.append(done, outcome)
    elif tries < _RESTART_TRIES:
        ledger.append(outcome)
        raise RetryLater(fault)
    else:
        ledger.append(outcome, RevertFailed(idea_id=idea.id, reason=f"{idea.reason} Then {fault}."))
        workspace.project.say(f"{idea.id}: {fault}")


def _restarts_since_revert(workspace: Workspace, idea: IdeaState) -> int:
    with workspace.project.ledger.reading() as ledger:
        latest_first = [entry.event for entry in reversed(ledger.history([idea]))]
    since = takewhile(lambda event: not isinstance(event, Reverted), latest_first)
    return len([event for event in since if isinstance(event, CommandRan)])
