"""The one door to every step past intake. Whoever knocks, the ledger decides whether it is due."""

from collections.abc import Callable

from hiro_pipeline.domain.errors import Refusal, SetAside, Unqualified
from hiro_pipeline.domain.events import ClockSetBack
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.steps import Stage, Step
from hiro_pipeline.domain.text import duration
from hiro_pipeline.stages.aftercare import discharge
from hiro_pipeline.stages.canary import run_checkpoint
from hiro_pipeline.stages.construct import construct
from hiro_pipeline.stages.evaluate import evaluate_candidate
from hiro_pipeline.stages.govern import govern
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.integrate import integrate, undo_ended_integrations
from hiro_pipeline.stages.interruptions import recording_interruptions
from hiro_pipeline.stages.site import Site
from hiro_pipeline.stages.situation import facts_in, survey
from hiro_pipeline.stages.staleness import requeue_if_stale
from hiro_pipeline.supervision.admission import take_up
from hiro_pipeline.supervision.agenda import Facts, plan

_ON_A_CANDIDATE: dict[Stage, Callable[[Site, Standing], None]] = {
    Stage.PAIRED_REPORT: evaluate_candidate,
    Stage.INTEGRATION: integrate,
    Stage.CANARY_RECEIPT: run_checkpoint,
    Stage.PROMOTION: govern,
}


def advance(harness: Harness, step: Step) -> None:
    """Do the step, or raise `Refusal` and change nothing."""
    with harness.work_lock.held():
        facts = survey(harness)
        why = _why_due(step, facts, now := harness.clock())
        idea = facts.find(step.idea_id) or facts.next_in_line
        assert idea is not None
        harness.say(why[0].upper() + why[1:])
        try:
            with recording_interruptions(harness, step):
                site = Site.of(harness)
                if facts.head not in (None, site.head):
                    raise Unqualified("the branch has just moved")
                _perform(step, site, idea, now)
                undo_ended_integrations(harness)
        except SetAside:
            undo_ended_integrations(harness)
            raise


def _why_due(step: Step, facts: Facts, now: float) -> str:
    planned = plan(facts, now)
    if planned.step != step:
        if facts.unqualified:
            raise Unqualified(facts.unqualified)
        raise Refusal(f"{step} is not due: {'the next step is to ' if planned.step else ''}{planned.why}")
    if planned.due > now:
        raise Refusal(f"{step} is not due for another {duration(planned.due - now)}")
    return planned.why


def _perform(step: Step, site: Site, idea: Standing, now: float) -> None:
    """`now` is the moment at which the step was found to be due."""
    harness = site.harness
    if step.stage is Stage.IDEA:
        with harness.ledger.writing() as book:
            if book.standing(idea.id).state is not idea.state:
                raise Refusal(f"the operator has just acted on {idea.id}")
            book.append(*take_up(idea, facts_in(book, site), site.builder))
    elif idea.timer and idea.timer.starts_after(now):
        harness.ledger.append(ClockSetBack(idea_id=idea.id))
        harness.say("The clock was set back, so the wait starts again")
    elif step.stage is Stage.FROZEN_CANDIDATE:
        construct(site, idea)
    elif idea.landing or idea.duties:
        discharge(site, idea)
    elif not requeue_if_stale(site, idea):
        _ON_A_CANDIDATE[step.stage](site, idea)
