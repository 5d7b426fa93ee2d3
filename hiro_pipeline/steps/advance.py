"""The one door to every step past intake. Whoever knocks, the ledger decides whether it is due."""

from collections.abc import Callable

from hiro_pipeline.lifecycle.admission import take_up
from hiro_pipeline.lifecycle.events import ClockSetBack
from hiro_pipeline.lifecycle.scheduler import Facts, plan
from hiro_pipeline.lifecycle.standing import IdeaState
from hiro_pipeline.lifecycle.steps import Stage, Step
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import NotAllowed, QualifyFirst, TakeNextIdea
from hiro_pipeline.records.text import duration
from hiro_pipeline.steps.canary import run_checkpoint
from hiro_pipeline.steps.construct import construct
from hiro_pipeline.steps.evaluate import evaluate_candidate
from hiro_pipeline.steps.integrate import integrate, undo_ended_integrations
from hiro_pipeline.steps.interruptions import recording_interruptions
from hiro_pipeline.steps.promote import govern
from hiro_pipeline.steps.situation import facts_in, survey
from hiro_pipeline.steps.staleness import requeue_if_stale
from hiro_pipeline.steps.watch import discharge

_ON_A_CANDIDATE: dict[Stage, Callable[[Workspace, IdeaState], None]] = {
    Stage.PAIRED_REPORT: evaluate_candidate,
    Stage.INTEGRATION: integrate,
    Stage.CANARY_RECEIPT: run_checkpoint,
    Stage.PROMOTION: govern,
}


def advance(project: Project, step: Step) -> None:
    """Do the step, or raise `NotAllowed` and change nothing."""
    with project.work_lock.held():
        facts = survey(project)
        why = _why_due(step, facts, now := project.clock())
        idea = facts.find(step.idea_id) or facts.next_in_line
        assert idea is not None
        project.say(why[0].upper() + why[1:])
        try:
            with recording_interruptions(project, step):
                workspace = Workspace.of(project)
                if facts.head not in (None, workspace.head):
                    raise QualifyFirst("the branch has just moved")
                _perform(step, workspace, idea, now)
                undo_ended_integrations(project)
        except TakeNextIdea:
            undo_ended_integrations(project)
            raise


def _why_due(step: Step, facts: Facts, now: float) -> str:
    planned = plan(facts, now)
    if planned.step != step:
        if facts.unqualified:
            raise QualifyFirst(facts.unqualified)
        raise NotAllowed(f"{step} is not due: {'the next step is to ' if planned.step else ''}{planned.why}")
    if planned.due > now:
        raise NotAllowed(f"{step} is not due for another {duration(planned.due - now)}")
    return planned.why


def _perform(step: Step, workspace: Workspace, idea: IdeaState, now: float) -> None:
    """`now` is the moment at which the step was found to be due."""
    project = workspace.project
    if step.stage is Stage.IDEA:
        with project.ledger.writing() as ledger:
            if ledger.idea_state(idea.id).state is not idea.state:
                raise NotAllowed(f"the operator has just acted on {idea.id}")
            ledger.append(*take_up(idea, facts_in(ledger, workspace), workspace.builder))
    elif idea.timer and idea.timer.starts_after(now):
        project.ledger.append(ClockSetBack(idea_id=idea.id))
        project.say("The clock was set back, so the wait starts again")
    elif step.stage is Stage.FROZEN_CANDIDATE:
        construct(workspace, idea)
    elif idea.landing or idea.duties:
        discharge(workspace, idea)
    elif not requeue_if_stale(workspace, idea):
        _ON_A_CANDIDATE[step.stage](workspace, idea)
