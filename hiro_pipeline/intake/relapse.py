"""Whether the bug of a closed idea shows on the branch head. A report alone is no evidence of that."""

from hiro_pipeline.gates.replay import REPEATS
from hiro_pipeline.gates.replay.gate import judge_reproduction, reproduce
from hiro_pipeline.git.trees import changes_between, merged
from hiro_pipeline.intake.reports import Relapse
from hiro_pipeline.lifecycle.events import CandidateFrozen
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange, Role
from hiro_pipeline.records.packets import Candidate
from hiro_pipeline.records.runs import CaseRun, TestResult
from hiro_pipeline.records.verdicts import Outcome
from hiro_pipeline.sandbox.runs import Selection


def relapse_of(workspace: Workspace, idea_state: IdeaState, idea: Idea) -> Relapse | None:
    with workspace.project.ledger.reading() as ledger:
        events = [entry.event for entry in ledger.history([idea_state])]
    cleared = [event.packet for event in events if isinstance(event, CandidateFrozen) and event.cleared]
    fix = cleared[-1] if cleared else None
    # A candidate that cleared construction shows the bug, but may have failed a later gate.
    to_try = idea_state.progress.candidate if idea_state.progress.commit else None
    if idea.replay:
        if reproduce(workspace.runner, workspace.base, idea).outcome is Outcome.PASS:
            return Relapse(to_try)
        return Relapse(to_try, peer) if (peer := _failing_peer(workspace, idea)) else None
    return Relapse(to_try) if fix and is_undone(workspace, fix) else None


def is_undone(workspace: Workspace, digest: str) -> bool:
    """The tests that showed the fix are red again. They may have left the branch with it."""
    repository, fix = workspace.repository, workspace.project.packets.read(digest, Candidate)
    if not fix.proof.contract:
        return merged(repository, workspace.head, fix.patch) not in (None, repository.tree_of(workspace.head))
    on_the_head, as_it_was = (
        _changes(workspace, workspace.head, fix),
        _changes(workspace, fix.base_commit, fix),
    )
    tests = workspace.runner.layout.select(
        (as_it_was or ()) if on_the_head is None else on_the_head, Role.TEST
    )
    files = sorted({test.partition("::")[0] for test in fix.proof.contract})
    selection = Selection(workspace.policy.regression, files=files)
    now = workspace.runner.tests(workspace.base.changed(tests), selection)
    red = {test.id for test in now.having("failed") if _shows_a_bug(test)} & {*fix.proof.contract}
    if not red or as_it_was is None:
        return bool(red)
    # A test that was red with the fix too says nothing about it.
    with workspace.exported(fix.base_commit) as base:
        return any(
            test.id in red
            for test in workspace.runner.tests(base.changed(as_it_was), selection).having("passed")
        )


def _changes(workspace: Workspace, commit: str, fix: Candidate) -> tuple[FileChange, ...] | None:
    """None where the patch conflicts, or git no longer has the commit."""
    repository = workspace.repository
    tree = repository.resolve(f"{commit}^{{tree}}") and merged(repository, commit, fix.patch)
    return changes_between(repository, commit, tree) if tree else None


def _shows_a_bug(test: TestResult) -> bool:
    """A test that calls a function which has been renamed since is merely out of date."""
    return test.phase == "call" and any(
        error.through_production or not {"AssertionError", "Failed", "timeout"}.isdisjoint(error.lineage)
        for error in test.errors
    )


def _failing_peer(workspace: Workspace, idea: Idea) -> Case | None:
    if not idea.peers:
        return None
    run = workspace.runner.cases(workspace.base, idea.peers, times=REPEATS)
    for peer, result in zip(idea.peers, run.results, strict=True):
        alone = CaseRun(id=run.id, results=(result,), fault=run.fault)
        if judge_reproduction([peer], alone).outcome is Outcome.PASS:
            return peer
    return None
