"""Investigating an idea on the branch head, and freezing a candidate for it."""

import os

from hiro_pipeline.builders.reflection import reflect
from hiro_pipeline.gates.construction import Prover
from hiro_pipeline.gates.replay.gate import reproduce
from hiro_pipeline.gates.rulings import construction_failure
from hiro_pipeline.git.trees import changes_between, draft, merged
from hiro_pipeline.intake.relapse import is_undone
from hiro_pipeline.intake.withholding import fit_to_show, keys_of
from hiro_pipeline.ledger.tables import LedgerReader
from hiro_pipeline.lifecycle.events import (
    Amended,
    AttemptStarted,
    CandidateFrozen,
    FixStands,
    State,
    Submitted,
)
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.lifecycle.retries import endings, superseded
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.building import BuildTask
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import Role
from hiro_pipeline.records.packets import Candidate, Construction, Origin
from hiro_pipeline.records.privacy import kept_private
from hiro_pipeline.records.verdicts import INCIDENT_REPRODUCES, PATCH_APPLIES, Judgement, Outcome
from hiro_pipeline.steps.building import build, first_task
from hiro_pipeline.steps.integrate import candidate_commit
from hiro_pipeline.steps.outcomes import conclude


def construct(workspace: Workspace, idea: IdeaState) -> None:
    project = workspace.project
    workspace.ensure_ready()
    with project.ledger.writing() as ledger:
        # A build that was cut short is redone under the same number.
        if idea.state is State.RETRYING:
            ledger.append(AttemptStarted(idea_id=idea.id, builder=workspace.builder.fingerprint))
        # A report may have changed the idea since this step was planned.
        ledger.append(*_without_held_out(workspace, ledger, ledger.idea_state(idea.id)))
        ledger.append(
            *_with_credentials_private(workspace, ledger.submission(ledger.idea_state(idea.id)).idea)
        )
        idea = ledger.idea_state(idea.id)
        submitted = ledger.submission(idea)
    construction = _construction(workspace, idea, submitted)
    isolation = workspace.runner.sandbox.isolation
    if construction is None and (commit := _promotion_on_the_branch(workspace, idea)):
        reason = f"Its fix, {commit[:10]}, still holds on {workspace.branch}."
        project.ledger.append(FixStands(idea_id=idea.id, reason=reason))
        project.say(f"{idea.id}: {reason}")
        return
    if construction is None:
        project.ledger.append(superseded(idea.id, f"Another commit on {workspace.branch} has fixed it."))
        project.say(f"{idea.id}: superseded, as another commit has fixed it")
        return
    finished = project.clock()
    candidate = Candidate(
        **dict(construction),
        idea_id=idea.id,
        attempt=idea.attempt,
        strategy=idea.strategy,
        builder_fingerprint=workspace.builder.fingerprint,
        commit=construction.tree and candidate_commit(workspace, idea, construction.tree, finished),
        finished_at=finished,
        isolation=isolation,
    )
    failure = construction_failure(candidate)
    frozen = CandidateFrozen(
        idea_id=idea.id,
        packet=project.packets.freeze(candidate),
        base=workspace.head,
        origin=candidate.origin,
        cleared=failure is None,
        contrast=candidate.proof.contrast,
        version=idea.reported.version,
    )
    conclude(workspace, idea, candidate, failure, frozen)


def _without_held_out(workspace: Workspace, ledger: LedgerReader, idea: IdeaState) -> list[Amended]:
    """The held-out suite may have grown since the idea arrived, or have been unreadable then."""
    if not idea.reported.buildable:
        return []
    held_out, submitted = keys_of(workspace.suites.held_out or ()), ledger.submission(idea)
    shown = fit_to_show(submitted.idea, held_out, has_patch=submitted.patch is not None)
    if shown is None:
        return []
    workspace.project.say(f"{idea.id}: {shown.news}")
    return [Amended(idea_id=idea.id, idea=shown.idea, reason=shown.news, patch_only=shown.patch_only)]


def _with_credentials_private(workspace: Workspace, idea: Idea) -> list[Amended]:
    """It may have been submitted from a shell that lacked them."""
    private, reason = (
        kept_private(workspace.secrets, idea),
        "It is private now, as a case holds a credential.",
    )
    return [] if private is idea else [Amended(idea_id=idea.id, idea=private, reason=reason)]


def _promotion_on_the_branch(workspace: Workspace, idea: IdeaState) -> str | None:
    repository, commit = (
        workspace.repository,
        idea.next_patch.promotion.commit if idea.next_patch.promotion else None,
    )
    return (
        commit
        if commit and repository.resolve(f"{commit}^{{tree}}") and repository.contains(workspace.head, commit)
        else None
    )


def _construction(workspace: Workspace, idea: IdeaState, submitted: Submitted) -> Construction | None:
    """None where the branch has come by a fix some other way."""
    prover = Prover(workspace, submitted.idea, repair=idea.repair is not None)
    incident = reproduce(workspace.runner, workspace.base, submitted.idea)
    if incident.outcome is Outcome.FAIL and idea.memory.reproduced_at == workspace.head:
        incident = Judgement.passed("it failed on this revision before, though not this time").named(
            INCIDENT_REPRODUCES
        )
    elif incident.outcome is Outcome.FAIL and (
        idea.memory.reproduced_at or _failed_on_arrival(workspace, submitted)
    ):
        return None
    if incident.blocks:
        return prover.refusal(Origin.NOTHING, incident)
    if (
        idea.next_patch.earlier_fix
        and not submitted.idea.replay
        and not is_undone(workspace, idea.next_patch.earlier_fix)
    ):
        return None
    if earlier := idea.next_patch.to_reapply or (
        idea.next_patch.supplied_is_due and idea.next_patch.earlier_fix
    ):
        made = _reapplied(prover, idea, earlier, submitted.patch or b"")
    elif submitted.patch is not None and (idea.next_patch.supplied_is_due or not idea.reported.buildable):
        made = prover.patch(submitted.patch, idea.memory.quarantined)
    else:
        made = build(prover, _task(prover, idea))
    return made and made.model_copy(update={"gates": (incident, *made.gates)})


def _failed_on_arrival(workspace: Workspace, submitted: Submitted) -> bool:
    workspace, revision = workspace, submitted.revision
    if (
        revision is None
        or revision == workspace.head
        or not workspace.repository.resolve(f"{revision}^{{tree}}")
    ):
        return False
    with workspace.exported(revision) as earlier:
        return reproduce(workspace.runner, earlier, submitted.idea).outcome is Outcome.PASS


def _reapplied(prover: Prover, idea: IdeaState, digest: str, supplied: bytes) -> Construction | None:
    workspace = prover.workspace
    repository, earlier = workspace.repository, workspace.project.packets.read(digest, Candidate)
    tree = merged(repository, workspace.head, earlier.patch)
    is_there = tree == repository.tree_of(workspace.head)
    if is_there and not (prover.idea.replay or idea.next_patch.earlier_fix):
        return None
    if tree and not is_there:
        tree = (
            _without_builders_tests(prover, tree, supplied) if idea.private and prover.idea.replay else tree
        )
        return prover.tree(tree, Origin.REAPPLIED, idea.memory.quarantined).model_copy(
            update={"summary": earlier.summary}
        )
    if idea.reported.buildable:
        return build(prover, _task(prover, idea))
    obstacle = Judgement.failed(
        f"{workspace.branch} holds the patch already, and has the bug all the same"
        if is_there
        else f"the patch conflicts with newer commits on {workspace.branch}"
    ).named(PATCH_APPLIES)
    return prover.refusal(Origin.REAPPLIED, obstacle).model_copy(update={"patch": earlier.patch})


def _without_builders_tests(prover: Prover, tree: str, supplied: bytes) -> str:
    """Written before the idea became private, they would take its replay into the commit."""
    workspace, layout = prover.workspace, prover.workspace.runner.layout
    changes = changes_between(workspace.repository, workspace.head, tree)
    with draft(workspace.repository, workspace.head) as index:
        index.take_changes(
            change
            for change in changes
            if layout.role_of(change) is not Role.TEST or os.fsencode(change.path) in supplied
        )
        return index.tree()


def _task(prover: Prover, idea: IdeaState) -> BuildTask:
    workspace = prover.workspace
    packets, notes = workspace.project.packets, idea.memory.notes
    if idea.repair:
        with workspace.project.ledger.reading() as ledger:
            notes += endings(ledger.named(set(ledger.pipeline().repairs[idea.repair.lineage]) - {idea.id}))
    failed = [
        (one.failure, packets.read(one.candidate, Candidate)) for one in idea.round.failed if one.candidate
    ]
    held_out = keys_of(workspace.suites.held_out or ())
    disclosed = (prover.idea.peers[peer] for peer in idea.memory.disclosed_peers)
    history = {
        "replay": (*prover.idea.replay, *(case for case in disclosed if case.key() not in held_out)),
        "strategy": idea.strategy,
        "reflections": reflect(failed),
        "spent_meanings": frozenset(idea.round.spent_edits + idea.memory.quarantined),
    }
    return first_task(workspace, prover.idea, notes, repair=prover.repair).model_copy(update=history)
