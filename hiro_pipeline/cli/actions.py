"""The operator's actions."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hiro_pipeline.cli.terminal import Exit, IdeaId, open_project, say, tell
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.wording import in_state

if TYPE_CHECKING:
    from hiro_pipeline.lifecycle.idea_state import IdeaState
    from hiro_pipeline.project import Project

Reason = Annotated[str, typer.Option(help="Kept in the ledger.", show_default=False)]
_NOT_LANDED = {"rejected": Exit.REJECTED, "awaiting_approval": Exit.NEEDS_APPROVAL}


def approve(
    context: typer.Context,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", show_default=False)] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every waiting idea that no gate holds.")] = False,
) -> None:
    """Approve diffs, test them together, and land those that pass."""
    from hiro_pipeline.steps import actions

    if not (ids or everything):
        raise InputError("name the ideas to approve, or give --all")
    project, named = open_project(context), ids or []
    clear, held = actions.waiting(project) if everything else ([], [])
    if left := [name for name in held if name not in named]:
        say(f"Held by a gate, and so approved only by name: {', '.join(left)}")
    if not (chosen := list(dict.fromkeys([*named, *clear]))):
        tell("Nothing to approve.")
        return
    actions.approve(project, chosen)
    # One whose landing is only put off, as by a pause, has not failed.
    states = [idea.state for idea in _carry_out(project, chosen) if not idea.awaits_the_governor]
    if failed := [state for state in states if state not in ("implemented", "superseded")]:
        raise typer.Exit(min(_NOT_LANDED.get(state, Exit.ARTIFACT_BLOCKED) for state in failed))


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


def amend(
    context: typer.Context,
    idea_id: IdeaId,
    patch: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The whole fix; - is standard input.")
    ] = None,
    ref: Annotated[str | None, typer.Option(help="A branch or commit. Default: hiro/<id>.")] = None,
    message: Annotated[str | None, typer.Option(help="The commit's message.")] = None,
) -> None:
    """Replace an idea's patch or message with your own, to be proven again."""
    from hiro_pipeline.inputs.files import read_patch
    from hiro_pipeline.steps import actions

    if patch and ref:
        raise InputError("give --patch or --ref, not both")
    actions.amend(
        project := open_project(context), idea_id, read_patch(patch) if patch else None, ref, message
    )
    _tell_of(project, idea_id)
    say("`hiro run` or `hiro up` does that.")


def edit(
    context: typer.Context,
    idea_id: IdeaId,
    title: str | None = None,
    body: str | None = None,
    kind: Annotated[str | None, typer.Option(help="fix, feature or refactor.")] = None,
    severity: Annotated[str | None, typer.Option(help="low, medium, high or critical.")] = None,
    peers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="These replace its hidden cases.")
    ] = None,
) -> None:
    """Correct an idea. A new kind or new peers send its patch through the gates again."""
    from hiro_pipeline.inputs.case_files import read_cases
    from hiro_pipeline.steps import actions

    fields = {"title": title, "body": body, "kind": kind, "severity": severity}
    actions.edit(
        project := open_project(context), idea_id, **fields, peers=read_cases(peers) if peers else None
    )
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


COMMANDS = (approve, reject, retry, amend, edit, prioritize, quarantine, reclassify, rollback, pause, resume)


def _carry_out(project: "Project", ids: Collection[str]) -> list["IdeaState"]:
    from hiro_pipeline.defs.run import ForegroundDriver
    from hiro_pipeline.lifecycle.scheduler import serves

    why = ForegroundDriver(project).run(wanted=lambda facts, step: serves(step, ids, facts))
    with project.ledger.reading() as ledger:
        ideas = ledger.named(ids)
    if any(idea.awaits_the_governor for idea in ideas):
        say(f"It is recorded, and `hiro run` or `hiro up` will finish it. For now: {why}")
    for idea_id in ids:
        _tell_of(project, idea_id)
    return ideas


def _tell_of(project: "Project", idea_id: str) -> None:
    from hiro_pipeline.reporting.listing import line_of

    with project.ledger.reading() as ledger:
        idea = ledger.idea_state(idea_id)
        reason = line_of(idea, ledger.pipeline()).reason
    tell(in_state(idea.id, idea.state) + (" for now." if idea.awaits_the_governor else f". {reason}"))
