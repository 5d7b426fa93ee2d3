"""What the governor owes after a verdict: restarting, the health watch and reverting.

None of it needs a qualification, since a promotion itself makes the qualification stale.
"""

import math
from collections.abc import Sequence

from hiro_pipeline.git import landing, refs
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import Duty, State
from hiro_pipeline.lifecycle.health import after_command
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.project import Workspace
from hiro_pipeline.sandbox.children import Ran
from hiro_pipeline.steps.rollback import record_revert, restart_after_revert
from hiro_pipeline.steps.situation import facts_in

_FEWEST_POLLS, _MOST_POLLS = 3, 60


def record_promotion(workspace: Workspace, idea: IdeaState, commit: str) -> None:
    promotion = workspace.promotion
    watch = promotion.watch_minutes
    polls = min(max(math.ceil(watch), _FEWEST_POLLS), _MOST_POLLS) if watch else 1
    with workspace.project.ledger.reading() as ledger:
        is_last = not any(other.owed.landing and other.id != idea.id for other in ledger.active())
    # A batch has one restart.
    duties = [Duty.AFTER] if promotion.after and is_last else []
    duties += [Duty.HEALTH] * polls if promotion.health else []
    # Its other members stay under watch until that restart has gone well.
    duties = duties or ([Duty.HEALTH] if promotion.after else [])
    promoted = ev.Promoted(
        idea_id=idea.id,
        commit=commit,
        candidate_commit=idea.progress.candidate_commit,
        duties=tuple(duties),
        poll_seconds=watch * 60 / polls if promotion.health else 0,
    )
    refs.withdraw(workspace.repository, idea.id)
    workspace.project.ledger.append(promoted, *([] if duties else [ev.PromotionSettled(idea_id=idea.id)]))
    workspace.project.say(f"{idea.id}: promoted as {commit[:10]}")


def reconcile(workspace: Workspace, idea: IdeaState) -> None:
    assert idea.owed.landing
    commit, onto = idea.owed.landing.commit, idea.owed.landing.onto
    if not landing.finish(workspace.repository, workspace.branch, onto or f"{commit}^", commit):
        workspace.project.ledger.append(ev.LandingAbandoned(idea_id=idea.id))
    elif idea.state is State.IMPLEMENTED:
        record_revert(workspace, idea, commit)
    else:
        record_promotion(workspace, idea, commit)


def restart(workspace: Workspace, idea: IdeaState) -> None:
    if idea.state is State.IMPLEMENTED or Duty.HEALTH in idea.owed.duties:
        _run(workspace, idea, Duty.AFTER, workspace.promotion.after)
    else:
        restart_after_revert(workspace, idea)


def poll_health(workspace: Workspace, idea: IdeaState) -> None:
    _run(workspace, idea, Duty.HEALTH, workspace.promotion.health)


def _run(workspace: Workspace, idea: IdeaState, duty: Duty, command: Sequence[str] | None) -> None:
    ran = workspace.run_command(command) if command else Ran(True, "")
    outcome = ev.CommandRan(idea_id=idea.id, duty=duty, succeeded=ran.succeeded, output=ran.summary)
    with workspace.project.ledger.writing() as ledger:
        following = after_command(ledger.idea_state(idea.id), outcome, facts_in(ledger, workspace))
        ledger.append(*([outcome] if command else []), *following)
