"""Queueing ideas."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hiro_pipeline.cli.terminal import AsJson, ensure_interpreter, open_workspace, say, tell, tell_json
from hiro_pipeline.records.text import clip, count, name_some
from hiro_pipeline.records.wording import in_state

if TYPE_CHECKING:
    from hiro_pipeline.intake.reports import Arrival
    from hiro_pipeline.project import Workspace
    from hiro_pipeline.records.ideas import Submission


def submit(
    context: typer.Context,
    title: Annotated[str, typer.Argument(metavar="TITLE")],
    body: Annotated[str | None, typer.Option(help="The report, in words.")] = None,
    patch: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A diff to try first; - is standard input.")
    ] = None,
    idea_id: Annotated[str | None, typer.Option("--id", help="Default: made from the title.")] = None,
    severity: Annotated[str | None, typer.Option(help="low, medium, high or critical.")] = None,
    kind: Annotated[str | None, typer.Option(help="fix (the default), feature or refactor.")] = None,
    mechanism: Annotated[str | None, typer.Option(help="Chooses the canary's tests.")] = None,
    raises: Annotated[
        str | None, typer.Option(help="The exception that is the bug, as a hint to the builder.")
    ] = None,
    evidence: Annotated[str | None, typer.Option(help="targeted, or superiority for an experiment.")] = None,
    replay: Annotated[Path | None, typer.Option(metavar="FILE", help="The failing cases.")] = None,
    peers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Like cases, withheld from the builder.")
    ] = None,
    private: Annotated[
        bool, typer.Option("--private", help="Keep its words and cases out of commits.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Queue one idea, and print its id."""
    from hiro_pipeline.inputs.case_files import read_cases
    from hiro_pipeline.inputs.files import read_patch
    from hiro_pipeline.inputs.idea_files import make_idea
    from hiro_pipeline.intake import submit as queue
    from hiro_pipeline.records.ideas import Submission

    workspace = open_workspace(context)
    cases = {name: read_cases(file) for name, file in (("replay", replay), ("peers", peers)) if file}
    words = {"severity": severity, "mechanism": mechanism, "raises": raises, "evidence": evidence}
    submission = Submission(
        idea=make_idea(id=idea_id, title=title, body=body, kind=kind, private=private, **words, **cases),
        patch=read_patch(patch) if patch else None,
    )
    [arrival] = queue.submit(workspace, [submission])
    if arrival.is_new and submission.patch and (cause := queue.why_unappliable(workspace, submission.patch)):
        say(f"Warning: the patch does not apply to {workspace.branch} as it stands: {cause}")
    _warn_of_words_alone(workspace, [submission])
    _warn_of_other_ids([submission], [arrival])
    if not arrival.is_new:
        _say_where_it_stands(workspace, arrival.id)
    tell_json(arrival) if as_json else tell(arrival.id)


def import_(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="- is standard input.")],
    as_json: AsJson = False,
) -> None:
    """Queue ideas from JSON, JSON Lines, CSV or `gh issue list --json`: all of them, or none."""
    from hiro_pipeline.inputs.idea_files import read_ideas
    from hiro_pipeline.intake import submit as queue

    workspace = open_workspace(context)
    submissions = [submission for file in files for submission in read_ideas(file, say)]
    _report(arrivals := queue.submit(workspace, submissions), as_json)
    queued = [submission for submission in submissions if not submission.settled]
    _warn_of_other_ids(queued, arrivals)
    _warn_of_words_alone(workspace, queued)


def discover(context: typer.Context, as_json: AsJson = False) -> None:
    """Look for ideas once, as the `discover` schedule does."""
    from hiro_pipeline.intake.discovery import discover_ideas

    ensure_interpreter(workspace := open_workspace(context))
    _report(discover_ideas(workspace.project), as_json)


def _say_where_it_stands(workspace: "Workspace", idea_id: str) -> None:
    from hiro_pipeline.lifecycle.events import State

    with workspace.project.ledger.reading() as ledger:
        idea = ledger.idea_state(idea_id)
    advice = ""
    if idea.is_thought_fixed:
        advice = (
            f" Its bug does not show on {workspace.branch}."
            if idea.reported.rechecked_at == workspace.head
            else ""
        )
    elif idea.state in (State.REJECTED, State.ARTIFACT_BLOCKED, State.ROLLED_BACK):
        advice = f" `hiro retry {idea.id}` gives it fresh attempts."
    say(f"It is known already, was counted again, {in_state('and', idea.state)}.{advice}")


def _warn_of_other_ids(submissions: Sequence["Submission"], arrivals: Sequence["Arrival"]) -> None:
    changed = [
        f"{clip(submission.idea.id, 100)} becomes {arrival.id}"
        for submission, arrival in zip(submissions, arrivals, strict=True)
        if arrival.is_new and submission.idea.id not in ("", arrival.id)
    ]
    if changed:
        say(f"An id that is taken or cannot name a branch is replaced: {name_some(changed)}.")


def _warn_of_words_alone(workspace: "Workspace", submissions: Sequence["Submission"]) -> None:
    wordy = sum(not (submission.patch or submission.idea.replay) for submission in submissions)
    if wordy and workspace.policy.builder.kind == "templates":
        say(
            f"Warning: the built-in search cannot work on {count(wordy, 'idea')} with no replay or patch. "
            "Name a model or an agent under [builder] in hiro.toml."
        )


def _report(arrivals: Sequence["Arrival"], as_json: bool) -> None:
    known = sum(not arrival.is_new for arrival in arrivals)
    if as_json:
        tell_json(arrivals)
    elif arrivals:
        tell("\n".join(arrival.id for arrival in arrivals))
    say(f"Queued {count(len(arrivals) - known, 'idea')}" + (f"; {known} known already." if known else "."))
