"""Investigating an idea on the branch head, and freezing a candidate for it."""

import os

from hiro_pipeline.builders.reflection import reflect
from hiro_pipeline.gates.construction import Constructor
from hiro_pipeline.gates.replay.gate import reproduce
from hiro_pipeline.gates.rulings import construction_failure
from hiro_pipeline.git.trees import changes_between, draft, merged
from hiro_pipeline.inputs.files import mail_summary
from hiro_pipeline.intake.relapse import is_undone
from hiro_pipeline.intake.withholding import fit_to_show, keys_of
from hiro_pipeline.ledger.tables import LedgerReader
from hiro_pipeline.lifecycle.events import (
    Amended,
    AttemptStarted,
    CandidateFrozen,
    State,
    Submitted,
)
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.lifecycle.retries import endings
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.building import BuildTask
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import Role
from hiro_pipeline.records.packets import Candidate, Construction, Origin
from hiro_pipeline.records.privacy import kept_private
from hiro_pipeline.records.text import clip
from hiro_pipeline.records.verdicts import INCIDENT_REPRODUCES, PATCH_APPLIES, Judgement, Outcome, all_clear
from hiro_pipeline.steps.building import build, first_task
from hiro_pipeline.steps.integrate import candidate_commit
from hiro_pipeline.steps.outcomes import conclude, conclude_fixed

_OFFERED_CHARACTERS = 4000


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
    if (construction := _construction(workspace, idea, submitted)) is None:
        conclude_fixed(workspace, idea)
        return
    candidate, frozen = freeze(workspace, idea, construction)
    conclude(workspace, idea, candidate, construction_failure(candidate), frozen)


def freeze(
    workspace: Workspace, idea: IdeaState, construction: Construction
) -> tuple[Candidate, CandidateFrozen]:
    finished = workspace.project.clock()
    candidate = Candidate(
        **dict(construction),
        idea_id=idea.id,
        attempt=idea.attempt,
        strategy=idea.strategy,
        builder_fingerprint=workspace.builder.fingerprint,
        commit=construction.tree and candidate_commit(workspace, idea, construction.tree, finished),
        finished_at=finished,
        isolation=workspace.runner.sandbox.isolation,
    )
    return candidate, CandidateFrozen(
        idea_id=idea.id,
        packet=workspace.project.packets.freeze(candidate),
        base=workspace.head,
        origin=candidate.origin,
        cleared=construction_failure(candidate) is None,
        contrast=candidate.proof.contrast,
        version=idea.reported.version,
        commit=candidate.commit,
        stacked=workspace.stacked,
    )


def _without_held_out(workspace: Workspace, ledger: LedgerReader, idea: IdeaState) -> list[Amended]:
    """The held-out suite may have grown since the idea arrived, or have been unreadable then."""
    if not idea.buildable:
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


def _construction(workspace: Workspace, idea: IdeaState, submitted: Submitted) -> Construction | None:
    """None where the branch has come by a fix some other way."""
    constructor = Constructor(workspace, submitted.idea, repair=idea.repair is not None)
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
        return constructor.refusal(Origin.NOTHING, incident)
    if (
        idea.next_patch.earlier_fix
        and not submitted.idea.replay
        and not is_undone(workspace, idea.next_patch.earlier_fix)
    ):
        return None
    due = idea.next_patch
    digest = due.to_reapply or (due.supplied_is_due and due.earlier_fix)
    earlier = workspace.project.packets.read(digest, Candidate) if digest else None
    # An attempt that failed on a stack which then fell is made again from the start.
    if earlier and (earlier.origin is Origin.REAPPLIED or all_clear(earlier.gates)):
        made = _reapplied(constructor, idea, earlier, submitted.patch or b"")
    elif submitted.patch is not None and (
        due.supplied_is_due or not idea.buildable or (earlier and earlier.origin is Origin.SUPPLIED)
    ):
        made = constructor.patch(
            _on_todays_head(workspace, submitted.patch, submitted.revision), idea.memory.quarantined
        )
        made = made.model_copy(update={"summary": _summary_of(workspace, idea, submitted.patch)})
    else:
        made = build(constructor, _task(constructor, idea))
    return made and made.model_copy(update={"gates": (incident, *made.gates)})


def _on_todays_head(workspace: Workspace, patch: bytes, revision: str | None) -> bytes:
    """Others may have landed, or be ahead of it, since it was given."""
    repository = workspace.repository
    if revision in (None, workspace.head) or not repository.resolve(f"{revision}^{{tree}}"):
        return patch
    assert revision
    with draft(repository, revision) as index:
        as_given = None if index.apply(patch) else repository.diff(revision, index.tree())
    tree = as_given and merged(repository, workspace.head, as_given)
    return (tree and repository.diff(workspace.head, tree)) or patch


def _summary_of(workspace: Workspace, idea: IdeaState, patch: bytes) -> str:
    """An amendment with no words of its own keeps those of the patch that it touches up."""
    if (words := mail_summary(patch)) or not (idea.amendment.patch_event and idea.memory.offered):
        return words
    return workspace.project.packets.read(idea.memory.offered, Candidate).summary


def _failed_on_arrival(workspace: Workspace, submitted: Submitted) -> bool:
    revision = submitted.revision
    if (
        revision is None
        or revision == workspace.head
        or not workspace.repository.resolve(f"{revision}^{{tree}}")
    ):
        return False
    with workspace.exported(revision) as earlier:
        return reproduce(workspace.runner, earlier, submitted.idea).outcome is Outcome.PASS


def _reapplied(
    constructor: Constructor, idea: IdeaState, earlier: Candidate, supplied: bytes
) -> Construction | None:
    workspace = constructor.workspace
    repository = workspace.repository
    tree = merged(repository, workspace.head, earlier.patch)
    constructor = constructor.trying(made.proposal for made in earlier.tries)
    is_there = tree == repository.tree_of(workspace.head)
    if is_there and not (constructor.idea.replay or idea.next_patch.earlier_fix):
        return None
    if tree and not is_there:
        tree = (
            _without_builders_tests(constructor, tree, supplied)
            if idea.private and constructor.idea.replay
            else tree
        )
        return constructor.tree(tree, Origin.REAPPLIED, idea.memory.quarantined).model_copy(
            update={"summary": earlier.summary}
        )
    # A conflict with one that may never land is no reason to give the patch up.
    can_wait = (
        workspace.stacked
        and not tree
        and merged(repository, repository.head(workspace.branch), earlier.patch)
    )
    if idea.buildable and not can_wait:
        return build(constructor, _task(constructor, idea))
    obstacle = Judgement.failed(
        f"{workspace.branch} holds the patch already, and has the bug all the same"
        if is_there
        else f"the patch conflicts with newer commits on {workspace.branch}"
    ).named(PATCH_APPLIES)
    return constructor.refusal(Origin.REAPPLIED, obstacle).model_copy(
        update={"patch": earlier.patch, "summary": earlier.summary}
    )


def _without_builders_tests(constructor: Constructor, tree: str, supplied: bytes) -> str:
    """Written before the idea became private, they would take its replay into the commit."""
    workspace, layout = constructor.workspace, constructor.workspace.runner.layout
    changes = changes_between(workspace.repository, workspace.head, tree)
    with draft(workspace.repository, workspace.head) as index:
        index.take_changes(
            change
            for change in changes
            if layout.role_of(change) is not Role.TEST or os.fsencode(change.path) in supplied
        )
        return index.tree()


def _task(constructor: Constructor, idea: IdeaState) -> BuildTask:
    workspace = constructor.workspace
    packets, notes = workspace.project.packets, idea.memory.notes
    if idea.repair:
        with workspace.project.ledger.reading() as ledger:
            notes += endings(ledger.named(set(ledger.pipeline().repairs[idea.repair.lineage]) - {idea.id}))
    if notes and idea.memory.offered and not idea.round.failed:
        offered = clip(packets.read(idea.memory.offered, Candidate).diff, _OFFERED_CHARACTERS)
        notes += (f"The notes are about this earlier patch, which is not applied:\n{offered}",)
    failed = [
        (one.failure, packets.read(one.candidate, Candidate)) for one in idea.round.failed if one.candidate
    ]
    held_out = keys_of(workspace.suites.held_out or ())
    disclosed = (constructor.idea.peers[peer] for peer in idea.memory.disclosed_peers)
    history = {
        "replay": (*constructor.idea.replay, *(case for case in disclosed if case.key() not in held_out)),
        "strategy": idea.strategy,
        "reflections": reflect(failed),
        "spent_meanings": frozenset(idea.round.spent_edits + idea.memory.quarantined),
    }
    return first_task(workspace, constructor.idea, notes, repair=constructor.repair).model_copy(
        update=history
    )
