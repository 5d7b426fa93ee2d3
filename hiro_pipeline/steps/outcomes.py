"""Recording how a step went, and with it, in one transaction, what the supervisor makes of a failure."""

from hiro_pipeline.gates.registry import GateStage, gate_named
from hiro_pipeline.gates.rulings import blames_the_edit
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import Event
from hiro_pipeline.lifecycle.idea_state import OPEN, IdeaState
from hiro_pipeline.lifecycle.retries import after_failure
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.building import Failure
from hiro_pipeline.records.packets import Candidate, Origin
from hiro_pipeline.records.verdicts import Category
from hiro_pipeline.steps.situation import facts_in


def conclude(
    workspace: Workspace, idea: IdeaState, candidate: Candidate, failure: Failure | None, *evidence: Event
) -> None:
    project = workspace.project
    if failure is None:
        project.ledger.append(*evidence)
        return
    workspace.ensure_ready()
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
    news = failure.describe(private=idea.private) if idea.state in OPEN else f"{idea.state}. {idea.reason}"
    project.say(f"{idea.id}: {news}")


def attempt_failed(idea: IdeaState, candidate: Candidate, failure: Failure) -> ev.AttemptFailed:
    in_construction = gate_named(failure.gate).stage is GateStage.CONSTRUCTION
    spent = candidate.spent_meanings
    if candidate.meaning and not in_construction and blames_the_edit(failure):
        spent += (candidate.meaning,)
    is_builders_own = candidate.origin is Origin.BUILDER and idea.repair is None
    blamed = is_builders_own and in_construction and failure.category is Category.CONSTRUCTION_FAILURE
    builder = candidate.builder_fingerprint if blamed else None
    return ev.AttemptFailed(idea_id=idea.id, failure=failure, spent_meanings=spent, blamed_builder=builder)
