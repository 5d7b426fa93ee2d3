"""Verdicts that promote nothing."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from hiro_pipeline.cli.terminal import (
    AsJson,
    Exit,
    ensure_interpreter,
    open_project,
    open_workspace,
    tell,
    tell_json,
)
from hiro_pipeline.records.errors import InputError, RetryLater

if TYPE_CHECKING:
    from hiro_pipeline.gates.rulings import Ruling
    from hiro_pipeline.project import Workspace
    from hiro_pipeline.records.ideas import Idea

_EXITS = {
    "eligible": Exit.DONE,
    "rejected": Exit.REJECTED,
    "artifact_blocked": Exit.ARTIFACT_BLOCKED,
    "needs_approval": Exit.NEEDS_APPROVAL,
    "infrastructure_blocked": Exit.INFRASTRUCTURE,
}


def check(
    context: typer.Context,
    patch: Annotated[Path | None, typer.Option(metavar="FILE", help="A diff; - is standard input.")] = None,
    ref: Annotated[str | None, typer.Option(help="A branch or commit, whose commits are the patch.")] = None,
    incident: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The idea that it claims to fix.")
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(help="fix (the default), feature, refactor, or any to let the evidence choose."),
    ] = None,
    raises: Annotated[str | None, typer.Option(help="The exception that is the bug. Optional.")] = None,
    as_json: AsJson = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a summary for a pull request.")] = False,
) -> None:
    """Run every gate and checkpoint zero on one patch. Promotes nothing."""
    from hiro_pipeline.gates import check as gates
    from hiro_pipeline.gates.rulings import Ruling, Verdict
    from hiro_pipeline.inputs.files import read_patch
    from hiro_pipeline.inputs.idea_files import make_idea
    from hiro_pipeline.project import Workspace
    from hiro_pipeline.records.errors import as_outages
    from hiro_pipeline.records.privacy import kept_private

    subject = read_patch(patch) if patch else ref
    if subject is None or (patch and ref):
        raise InputError("give either --patch FILE or --ref REF")
    if as_json and markdown:
        raise InputError("give --json or --markdown, not both")
    if kind not in (None, "fix", "feature", "refactor", "any"):
        raise InputError(f"--kind is fix, feature, refactor or any, not {kind!r}")
    workspace = Workspace.for_check(open_project(context))
    # Before anything is run: a ref that is checked out may have named itself as the branch.
    if (
        ref
        and (commit := workspace.repository.resolve(f"{ref}^{{commit}}"))
        and workspace.repository.contains(workspace.head, commit)
    ):
        reason = f"{ref} adds nothing to {workspace.branch}"
        ruling = Ruling(verdict=Verdict.ARTIFACT_BLOCKED, reason=reason, base_commit=workspace.head)
        _answer(ruling, as_json=as_json, markdown=markdown)
    ensure_interpreter(workspace)
    idea = kept_private(workspace.secrets, _claim(workspace, incident, subject))
    if raises:
        idea = idea.model_copy(update={"raises": make_idea(title=idea.title, raises=raises).raises})
    if kind not in (None, "any"):
        claim = make_idea(title=idea.title, kind=kind, evidence=idea.evidence, replay=idea.replay)
        idea = idea.model_copy(update={"kind": claim.kind})
    try:
        with as_outages(), workspace.project.work_lock.held():
            workspace.project.tidy()
            ruling = gates.check(workspace, idea, subject, any_kind=kind == "any")
    except RetryLater as outage:
        ruling = Ruling(
            verdict=Verdict.INFRASTRUCTURE_BLOCKED, reason=str(outage), base_commit=workspace.head
        )
    _answer(ruling, as_json=as_json, markdown=markdown)


def _answer(ruling: "Ruling", *, as_json: bool, markdown: bool) -> NoReturn:
    tell_json(ruling) if as_json else _show(ruling, markdown)
    raise typer.Exit(_EXITS[ruling.verdict])


def shadow(
    context: typer.Context,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Default: every idea.")] = None,
    contrast: Annotated[bool, typer.Option("--contrast", help="Run the construction gates again.")] = False,
    paired: Annotated[bool, typer.Option("--paired", help="Run the paired evaluation again.")] = False,
    as_json: AsJson = False,
) -> None:
    """Judge retained candidates again under today's policy. Changes nothing."""
    from hiro_pipeline.cli.views import show_rows
    from hiro_pipeline.records.errors import as_outages
    from hiro_pipeline.steps import shadow as replay

    ensure_interpreter(workspace := open_workspace(context))
    with as_outages():
        found = list(replay.shadow(workspace, ids or (), contrast=contrast, paired=paired))
    if as_json:
        tell_json(found)
    elif found:
        rows = [(one.id, str(one.attempt), one.then, one.now or "undecided", one.reason) for one in found]
        show_rows(rows, ("Idea", "Attempt", "Then", "Now", "Why"))
    else:
        tell("There is no retained candidate yet.")


def _claim(workspace: "Workspace", incident: Path | None, subject: bytes | str) -> "Idea":
    from hiro_pipeline.gates.check import claim_of
    from hiro_pipeline.inputs.idea_files import read_ideas

    if incident is None:
        return claim_of(workspace, subject)
    if len(submissions := read_ideas(incident)) != 1:
        raise InputError(f"{incident} holds {len(submissions)} ideas; --incident takes exactly one")
    return submissions[0].idea


def _show(ruling: "Ruling", markdown: bool) -> None:
    from hiro_pipeline.cli.views import show_gates
    from hiro_pipeline.records.markup import evidence_page
    from hiro_pipeline.records.verdicts import idle_counts

    verdict = f"{ruling.verdict}: {ruling.reason}"
    counts = idle_counts(ruling.skipped_tests, ruling.already_red_tests)
    counts += f". Judged as a {ruling.kind}" if ruling.kind else ""
    if markdown:
        heading = f"Hiro: {verdict.replace('_', ' ', ruling.verdict.count('_'))}"
        tell(f"{evidence_page(heading, ruling.gates)}\n{counts}.")
        return
    show_gates(ruling.gates)
    tell(
        "\nThe code ran as a plain child process, with no sandbox." * (ruling.isolation == "process")
        + f"\n{counts}.\n{verdict}"
    )
