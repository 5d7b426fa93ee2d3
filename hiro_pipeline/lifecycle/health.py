"""What follows a restart or a health poll. Reverting from the newest finds the promotion to blame."""

from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.lifecycle.scheduler import Facts


def after_command(idea: IdeaState, ran: ev.CommandRan, facts: Facts) -> list[ev.Event]:
    """For a promotion, or one that was reverted on suspicion."""
    watched = facts.watched
    # The operator may have acted while the command ran.
    if idea.owed.duties[:1] != (ran.duty,):
        return []
    if idea.state is ev.State.IMPLEMENTED:
        newest = idea if ran.duty is ev.Duty.AFTER else watched[-1]
        # A promotion that would not revert has left the watch and opened the breaker, but is still there.
        has_company = any(other.id != newest.id for other in watched) or bool(facts.pipeline.breaker)
        return _done(idea, ran) if ran.succeeded else [_revert(newest, ran, on_suspicion=has_company)]
    if ran.succeeded and ran.duty is ev.Duty.AFTER:
        return [ev.DutyDone(idea_id=idea.id, duty=ran.duty)]
    verdict = ev.HealthAfterRevert(idea_id=idea.id, recovered=ran.succeeded)
    if ran.succeeded:
        return [verdict]
    if watched:
        return [verdict, _revert(watched[-1], ran, on_suspicion=True)]
    reason = f"promotion.{ran.duty} still fails with every promotion under watch reverted ({ran.output})."
    return [verdict, ev.RevertFailed(idea_id=idea.id, reason=reason)]


def _done(idea: IdeaState, ran: ev.CommandRan) -> list[ev.Event]:
    done = ev.DutyDone(idea_id=idea.id, duty=ran.duty)
    return [done, ev.PromotionSettled(idea_id=idea.id)] if len(idea.owed.duties) == 1 else [done]


def _revert(idea: IdeaState, ran: ev.CommandRan, *, on_suspicion: bool) -> ev.RevertOrdered:
    reason = f"Rolled back, because promotion.{ran.duty} failed ({ran.output})."
    return ev.RevertOrdered(idea_id=idea.id, reason=reason, automatic=True, on_suspicion=on_suspicion)
