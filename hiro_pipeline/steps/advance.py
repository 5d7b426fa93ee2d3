"""The one door to every step past intake. Whoever knocks, the ledger decides whether it is due."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from hiro_pipeline.lifecycle.events import ClockSetBack
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.lifecycle.retries import take_up
from hiro_pipeline.lifecycle.scheduler import Action, Facts, Plan, Staleness, plan
from hiro_pipeline.lifecycle.steps import Step
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import NotAllowed, QualifyFirst, TakeNextIdea
from hiro_pipeline.records.text import duration
from hiro_pipeline.steps import watch
from hiro_pipeline.steps.batch import land_batch
from hiro_pipeline.steps.canary import run_checkpoint
from hiro_pipeline.steps.construct import construct
from hiro_pipeline.steps.evaluate import evaluate_candidate
from hiro_pipeline.steps.integrate import integrate, undo_ended_integrations
from hiro_pipeline.steps.interruptions import recording_interruptions
from hiro_pipeline.steps.outcomes import conclude_deferred
from hiro_pipeline.steps.promote import govern
from hiro_pipeline.steps.publish import publish
from hiro_pipeline.steps.rollback import revert
from hiro_pipeline.steps.situation import facts_in, survey
from hiro_pipeline.steps.staleness import requeue


@dataclass(frozen=True)
class Due:
    action: Action
    workspace: Workspace
    idea: IdeaState
    facts: Facts


def advance(project: Project, step: Step) -> Action:
    """Do the step, or raise `NotAllowed` and change nothing."""
    with due(project, step) as work:
        perform(work)
    return work.action


@contextmanager
def due(project: Project, step: Step) -> Iterator[Due]:
    """Holds the work lock for the block, and records whatever interrupts it."""
    with project.work_lock.held():
        facts = survey(project)
        planned = _planned(step, facts, project.clock())
        idea = facts.find(step.idea_id) or facts.next_in_line
        assert idea and planned.action
        project.say(planned.why[0].upper() + planned.why[1:])
        try:
            with recording_interruptions(project, step), _workspace(project, facts, planned) as workspace:
                yield Due(planned.action, workspace, idea, facts)
                undo_ended_integrations(project)
        except TakeNextIdea:
            undo_ended_integrations(project)
            raise


def perform(work: Due) -> None:
    if work.action is Action.REQUEUE:
        requeue(work.workspace, work.idea, work.facts.staleness(work.idea) or Staleness.BRANCH)
    elif work.action is Action.LAND_BATCH:
        land_batch(work.workspace, work.facts.batch)
    else:
        _ACTIONS[work.action](work.workspace, work.idea)


def _workspace(project: Project, facts: Facts, planned: Plan) -> Workspace:
    workspace = Workspace.of(project)
    if facts.head not in (None, workspace.head):
        raise QualifyFirst("the branch has just moved")
    return replace(workspace, head=planned.base or workspace.head, stacked=planned.stacked)


def _planned(step: Step, facts: Facts, now: float) -> Plan:
    planned = plan(facts, now)
    if planned.step != step:
        if facts.unqualified:
            raise QualifyFirst(facts.unqualified)
        raise NotAllowed(f"{step} is not due: {'the next step is to ' if planned.step else ''}{planned.why}")
    if planned.due > now:
        raise NotAllowed(f"{step} is not due for another {duration(planned.due - now)}")
    return planned


def admit(workspace: Workspace, idea: IdeaState) -> None:
    with workspace.project.ledger.writing() as ledger:
        if ledger.idea_state(idea.id).state is not idea.state:
            raise NotAllowed(f"the operator has just acted on {idea.id}")
        ledger.append(*take_up(idea, facts_in(ledger, workspace), workspace.builder))


def _restart_timer(workspace: Workspace, idea: IdeaState) -> None:
    workspace.project.ledger.append(ClockSetBack(idea_id=idea.id))


_ACTIONS: dict[Action, Callable[[Workspace, IdeaState], None]] = {
    Action.TAKE_UP: admit,
    Action.BUILD: construct,
    Action.EVALUATE: evaluate_candidate,
    Action.INTEGRATE: integrate,
    Action.CHECKPOINT: run_checkpoint,
    Action.GOVERN: govern,
    Action.CONCLUDE: conclude_deferred,
    Action.RESTART_TIMER: _restart_timer,
    Action.RECONCILE: watch.reconcile,
    Action.PUBLISH: publish,
    Action.RESTART: watch.restart,
    Action.POLL_HEALTH: watch.poll_health,
    Action.REVERT: revert,
}
