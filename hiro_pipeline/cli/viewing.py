"""Looking at the queue."""

import sys
from typing import Annotated

import typer

from hiro_pipeline.cli.terminal import AsJson, IdeaId, open_project, tell, tell_json
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.wording import in_state


def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Say what is happening, what comes next, and what holds the queue up."""
    from hiro_pipeline.cli.views import show_status
    from hiro_pipeline.reporting.status import status_of

    project = open_project(context)
    (tell_json if as_json else show_status)(status_of(project))
    # The queue can be shown without a policy, but a script should still learn that it is faulty.
    project.policy()


def list_(
    context: typer.Context,
    state: Annotated[
        State | None, typer.Option(case_sensitive=False, help="Only ideas in this state.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the ideas, best ranked first."""
    from hiro_pipeline.cli.views import show_lines
    from hiro_pipeline.reporting.listing import listing

    lines = listing(open_project(context), state)
    if as_json:
        tell_json(lines)
    elif lines:
        show_lines(lines)
    else:
        tell(
            f"{in_state('No idea', state)}."
            if state
            else "There are no ideas yet; add one with `hiro submit`."
        )


def show(
    context: typer.Context,
    idea_id: IdeaId,
    as_json: AsJson = False,
    patch: Annotated[bool, typer.Option("--patch", help="Print only its latest patch.")] = False,
    prompts: Annotated[bool, typer.Option("--prompts", help="Print prompts and answers in full.")] = False,
    reveal: Annotated[bool, typer.Option("--reveal", help="Do not withhold a private idea's cases.")] = False,
) -> None:
    """Show one idea's attempts, diffs, gates and timeline."""
    from hiro_pipeline.cli.views import show_story
    from hiro_pipeline.reporting.story import latest_patch, story_of

    project = open_project(context)
    if patch and as_json:
        raise InputError("give --json or --patch, not both")
    if as_json:
        tell_json(story_of(project, idea_id, reveal=reveal))
    elif not patch:
        show_story(story_of(project, idea_id, reveal=reveal), prompts=prompts)
    elif (content := latest_patch(project, idea_id, reveal=reveal)) is None:
        raise InputError(f"{idea_id} has no patch to show; a private idea's unscreened patches need --reveal")
    elif sys.stdout.isatty():
        tell(content.decode(errors="replace").rstrip("\n"))
    else:
        sys.stdout.buffer.write(content)
