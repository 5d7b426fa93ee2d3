"""The operator's actions."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated

import typer

from hiro_pipeline.cli.terminal import IdeaId, open_project, say, tell

if TYPE_CHECKING:
    from hiro_pipeline.project import Project

Reason = Annotated[str, typer.Option(help="Kept in the ledger.", show_default=False)]


def approve(context: typer.Context, ids: Annotated[list[str], typer.Argument(metavar="ID...")]) -> None:
    """Approve diffs, and land them one at a time."""
    from hiro_pipeline.steps import actions

    actions.approve(project := open_project(context), ids)
    _carry_out(project, ids)


def reject(context: typer.Context, idea_id: IdeaId, reason: Reason = "") -> None:
    """End an idea as rejected."""
    from hiro_pipeline.steps import actions

    actions.reject(project := open_project(context), idea_id, reason)
    _tell_of(project, idea_id)


def retry(
    context: typer.Context,
    idea_id: IdeaId,
    note: Annotated[str, typer.Option(help="Advice that the builder is shown.", show_default=False)] = "",
) -> None:
    """Give an idea fresh attempts."""
    from hiro_pipeline.steps import actions

    actions.retry(project := open_project(context), idea_id, note)
    _tell_of(project, idea_id)


def prioritize(
    context: typer.Context, idea_id: IdeaId, priority: Annotated[int, typer.Argument(metavar="N")]
) -> None:
    """Move an idea within its lane. Higher goes first, and every idea starts at 0."""
    from hiro_pipeline.steps import actions

    actions.prioritize(open_project(context), idea_id, priority)
    tell(f"{idea_id} has priority {priority}.")


def quarantine(context: typer.Context, idea_id: IdeaId, reason: Reason = "") -> None:
    """Void an idea's candidate, and refuse the same edit from now on."""
    from hiro_pipeline.steps import actions

    actions.quarantine(project := open_project(context), idea_id, reason)
    _tell_of(project, idea_id)


def reclassify(context: typer.Context, idea_id: IdeaId, reason: Reason = "") -> None:
    """Move an idea between rejected and artifact_blocked."""
    from hiro_pipeline.steps import actions

    actions.reclassify(project := open_project(context), idea_id, reason)
    _tell_of(project, idea_id)


def rollback(context: typer.Context, idea_id: IdeaId, reason: Reason = "") -> None:
    """Revert a promotion with a new commit."""
    from hiro_pipeline.steps import actions

    actions.rollback(project := open_project(context), idea_id, reason)
    _carry_out(project, [idea_id])


def pause(context: typer.Context) -> None:
    """Take no further step. Intake goes on."""
    from hiro_pipeline.steps import actions

    actions.pause(open_project(context))
    tell("Paused. `hiro resume` starts the pipeline again.")


def resume(context: typer.Context) -> None:
    """End a pause, and close the circuit breaker."""
    from hiro_pipeline.steps import actions

    actions.resume(open_project(context))
    tell("Resumed.")


COMMANDS = (approve, reject, retry, prioritize, quarantine, reclassify, rollback, pause, resume)


def _carry_out(project: "Project", ids: Collection[str]) -> None:
    from hiro_pipeline.defs.run import ForegroundDriver
    from hiro_pipeline.lifecycle.scheduler import serves

    why = ForegroundDriver(project).run(wanted=lambda facts, step: serves(step, ids, facts))
    with project.ledger.reading() as ledger:
        if any(idea.awaits_the_governor for idea in ledger.named(ids)):
            say(f"It is recorded, and `hiro run` or `hiro up` will finish it. For now: {why}")
    for idea_id in ids:
        _tell_of(project, idea_id)


def _tell_of(project: "Project", idea_id: str) -> None:
    with project.ledger.reading() as ledger:
        idea = ledger.idea_state(idea_id)
    tell(f"{idea.id} is {idea.state}" + (" for now." if idea.awaits_the_governor else f". {idea.reason}"))
