"""Recording how a step went, and with it, in one transaction, what the supervisor makes of a failure."""

from hiro_pipeline.gates.registry import GateStage, gate_named
from hiro_pipeline.gates.rulings import blames_the_edit
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import Event
from hiro_pipeline.lifecycle.idea_state import OPEN, IdeaState
from hiro_pipeline.lifecycle.retries import after_failure, superseded
from hiro_pipeline.lifecycle.scheduler import Staleness
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.building import Failure
from hiro_pipeline.records.packets import Candidate, Origin
from hiro_pipeline.records.verdicts import PATCH_APPLIES, Category
from hiro_pipeline.records.wording import plain
from hiro_pipeline.steps.situation import facts_in
from hiro_pipeline.steps.staleness import requeue


def conclude(
    workspace: Workspace, idea: IdeaState, candidate: Candidate, failure: Failure | None, *evidence: Event
) -> None:
    project = workspace.project
    if failure is None:
        project.ledger.append(*evidence)
        return
    workspace.ensure_ready()
    if workspace.stacked:
        _defer(workspace, idea, failure, *evidence)
        return
    failed = attempt_failed(idea, candidate, failure)
    with project.ledger.writing() as ledger:
        ledger.append(*evidence, failed)
        cooldown, blamed = workspace.policy.supervisor.cooldown_minutes, failed.blamed_builder is not None
        ledger.append(
            *after_failure(
                ledger.idea_state(idea.id),
                facts_in(ledger, workspace),
                workspace.builder,
                cooldown,
                blamed=blamed,
            )
        )
        idea = ledger.idea_state(idea.id)
    news = (
        failure.describe(private=idea.private)
        if idea.state in OPEN
        else f"{plain(idea.state)}. {idea.reason}"
    )
    project.say(f"{idea.id}: {news}")


def conclude_fixed(workspace: Workspace, idea: IdeaState) -> None:
    """Its bug is gone, with no new patch."""
    if workspace.stacked:
        _defer(workspace, idea, None)
        return
    repository, promotion = workspace.repository, idea.next_patch.promotion
    commit = promotion and promotion.commit
    ending: ev.FixStands | ev.IdeaEnded = superseded(
        idea.id, f"Another commit on {workspace.branch} has fixed it."
    )
    if (
        commit
        and repository.resolve(f"{commit}^{{tree}}")
        and repository.contains(repository.head(workspace.branch), commit)
    ):
        ending = ev.FixStands(
            idea_id=idea.id, reason=f"Its fix, {commit[:10]}, still holds on {workspace.branch}."
        )
    workspace.project.ledger.append(ending)
    workspace.project.say(f"{idea.id}: {ending.reason}")


def conclude_deferred(workspace: Workspace, idea: IdeaState) -> None:
    """All that it was built on has landed, so what was found is its own."""
    assert idea.progress.deferred
    candidate = workspace.project.packets.evidence(idea.progress).candidate
    failure = idea.progress.deferred.failure
    if (
        candidate
        and failure
        and (candidate.origin, failure.gate) == (Origin.REAPPLIED, PATCH_APPLIES)
        and idea.buildable
    ):
        # A conflict goes back to the builder, and costs no attempt.
        requeue(workspace, idea, Staleness.STACK)
    elif candidate and failure:
        conclude(workspace, idea, candidate, failure)
    else:
        conclude_fixed(workspace, idea)


def _defer(workspace: Workspace, idea: IdeaState, failure: Failure | None, *evidence: Event) -> None:
    deferred = ev.VerdictDeferred(idea_id=idea.id, base=workspace.head, failure=failure)
    workspace.project.ledger.append(*evidence, deferred)
    found = failure.describe(private=idea.private) if failure else "its bug is gone"
    workspace.project.say(
        f"{idea.id}: {found}. It was tried on top of other patches, so that counts once they have landed"
    )


def attempt_failed(idea: IdeaState, candidate: Candidate, failure: Failure) -> ev.AttemptFailed:
    in_construction = gate_named(failure.gate).stage is GateStage.CONSTRUCTION
    spent = candidate.spent_meanings
    if candidate.meaning and not in_construction and blames_the_edit(failure):
        spent += (candidate.meaning,)
    is_builders_own = candidate.origin is Origin.BUILDER and idea.repair is None
    blamed = is_builders_own and in_construction and failure.category is Category.CONSTRUCTION_FAILURE
    builder = candidate.builder_fingerprint if blamed else None
    return ev.AttemptFailed(idea_id=idea.id, failure=failure, spent_meanings=spent, blamed_builder=builder)
