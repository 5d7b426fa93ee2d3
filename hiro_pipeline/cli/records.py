"""The record as a whole: its page, its snapshot and its audit."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from hiro_pipeline.cli.terminal import AsJson, Exit, open_project, say, tell, tell_json
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.text import count


def report(
    context: typer.Context,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: in the state folder.")
    ] = None,
) -> None:
    """Write one self-contained HTML page, and print its path."""
    from hiro_pipeline.reporting.page import write_report

    project = open_project(context)
    with _writing(file := output or project.home / "report.html"):
        write_report(project, file)
    tell(str(file))


def export(context: typer.Context, file: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    """Write a DuckDB snapshot with views, for notebooks."""
    from hiro_pipeline.reporting.snapshot import write_snapshot

    with _writing(file):
        write_snapshot(open_project(context), file)
    tell(str(file))


def verify(
    context: typer.Context,
    as_json: AsJson = False,
    accept: Annotated[
        bool, typer.Option("--accept", help="Give altered packets up as lost, and rebuild the summaries.")
    ] = False,
) -> None:
    """Check the ledger's chain and every packet."""
    from hiro_pipeline.steps.damage import accept_damage, look_for_damage

    project = open_project(context)
    if accept:
        accept_damage(project)
    found = look_for_damage(project)
    if as_json:
        tell_json(
            {
                "intact": not found.faults,
                "events": found.events,
                "packets": found.packets,
                "faults": found.faults,
            }
        )
    else:
        tell(
            "\n".join(found.faults)
            or f"Intact: {count(found.events, 'event')}, {count(found.packets, 'packet')}."
        )
    if found.faults:
        other_way = "" if found.broken_events else ", or go on without it by `hiro verify --accept`"
        say(f"Restore what is named from a backup{other_way}.")
        raise typer.Exit(Exit.REJECTED)


@contextmanager
def _writing(file: Path) -> Iterator[None]:
    try:
        yield
    except (
        IsADirectoryError,
        NotADirectoryError,
        FileExistsError,
        FileNotFoundError,
        PermissionError,
    ) as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None
