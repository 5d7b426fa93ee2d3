"""What happens to the idea whose turn it is."""

from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.repairs import BuilderIdentity, has_budget, open_repair
from hiro_pipeline.lifecycle.retries import blocked, superseded
from hiro_pipeline.lifecycle.scheduler import Facts
from hiro_pipeline.lifecycle.standing import IdeaState
from hiro_pipeline.lifecycle.states import State
from hiro_pipeline.records.verdicts import Category


def take_up(idea: IdeaState, facts: Facts, builder: BuilderIdentity) -> list[ev.Event]:
    start = ev.AttemptStarted(idea_id=idea.id, builder=builder.fingerprint)
    if repair := facts.find(idea.held_by):
        return _after_repair(idea, repair, facts, start)
    if idea.repair:
        original = facts.find(idea.repair.original)
        if original is None or original.held_by != idea.id:
            return [superseded(idea.id, f"{idea.repair.original} no longer waits for this repair.")]
    if idea.state is State.ARTIFACT_BLOCKED:
        return [ev.AttemptsRenewed(idea_id=idea.id, reason="The builder has changed."), start]
    return [start]


def _after_repair(idea: IdeaState, repair: IdeaState, facts: Facts, start: ev.Event) -> list[ev.Event]:
    assert repair.repair is not None
    lineage = repair.repair.lineage
    if repair.state in (State.IMPLEMENTED, State.SUPERSEDED):
        return [ev.AttemptsRenewed(idea_id=idea.id, reason=f"The repair {repair.id} has landed."), start]
    if has_budget(idea, facts.pipeline, lineage):
        return open_repair(idea, facts.pipeline, lineage)
    reason = "Not judged: the builder keeps failing on it, and the budget of builder repairs is spent."
    return [
        ev.SupervisorBuilderRepairBudgetExhausted(idea_id=idea.id, lineage=lineage),
        blocked(idea.id, Category.CONSTRUCTION_FAILURE, reason),
    ]
