"""Making the pipeline work."""

import math
import re
from pathlib import Path
from typing import Annotated

import typer

from hiro_pipeline.cli.terminal import AsJson, ensure_interpreter, open_workspace, say, tell, tell_json
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.wording import plain

_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_SPAN = r"(\d+(?:\.\d+)?) *(min|[smhd]|$) *"


def run(
    context: typer.Context,
    span: Annotated[
        str | None,
        typer.Option("--for", metavar="DURATION", help="Start no step after, say, 90s, 30m or 8h."),
    ] = None,
) -> None:
    """Work in the foreground, waiting out timers, until nothing is left that can advance."""
    seconds, workspace = math.inf if span is None else _seconds(span), open_workspace(context)
    ensure_interpreter(workspace)
    from hiro_pipeline.defs.run import ForegroundDriver
    from hiro_pipeline.steps.situation import survey

    why = ForegroundDriver(workspace.project).run(seconds)
    if (facts := survey(workspace.project)).misconfigured:
        raise InputError(facts.unqualified)
    with workspace.project.ledger.reading() as ledger:
        counts = ", ".join(f"{number} {plain(state)}" for state, number in ledger.counts("state").items())
    tell(f"Stopped: {why}.\nIdeas: {counts or 'none'}.")


def up(
    context: typer.Context, port: Annotated[int, typer.Option(min=1, max=65535, help="The UI's port.")] = 3000
) -> None:
    """Serve the review page and Dagster's UI on loopback, with automation on."""
    ensure_interpreter(workspace := open_workspace(context))
    say("Starting Dagster")
    from hiro_pipeline.defs.up import serve

    def ready(dagster: str, review: str) -> None:
        tell(f"Hiro is ready at {dagster} (Ctrl-C stops it)\nStart with the review page: {review}")

    serve(workspace.project, port, ready)
    say("Stopped")


def qualify(
    context: typer.Context,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Repeat the drill, even if nothing has changed.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check the target, drill the pipeline, and write the qualification packet."""
    from hiro_pipeline.cli.views import show_rows
    from hiro_pipeline.selftest import qualify as qualification

    ensure_interpreter(workspace := open_workspace(context))
    packet = qualification.qualify(workspace.project, fresh=fresh)
    if as_json:
        tell_json({"qualified": packet.qualified, "reason": packet.verdict, **dict(packet)})
    else:
        show_rows((check.name, "pass" if check.passed else "fail", check.detail) for check in packet.findings)
    if fault := qualification.fault_in(packet):
        raise fault
    say(f"Qualified at {packet.basis.revision:.10}")


def adopt(
    context: typer.Context, folder: Annotated[Path, typer.Argument(help="The state folder to take over.")]
) -> None:
    """Give this checkout the state of an earlier one, where Hiro cannot tell that it is the same."""
    from hiro_pipeline.git.repository import Repository
    from hiro_pipeline.ledger import home

    home.adopt(repository := Repository.around(context.obj), folder := folder.expanduser().resolve())
    tell(f"The state of {repository.root} is now {folder}.")


def _seconds(span: str) -> float:
    if not re.fullmatch(f"(?:{_SPAN})+", text := span.strip().lower()):
        raise InputError(f"--for takes a duration such as 90s, 30m, 8h or 1h30m, not {span!r}")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_SPAN, text))


def worker(context: typer.Context) -> None:
    """Run tests and cases for a coordinator elsewhere. Needs the `cluster` extra."""
    from hiro_pipeline.project import OwnCode
    from hiro_pipeline.sandbox.cluster import redis_address

    redis_address()
    from hiro_pipeline.sandbox.cluster.worker import work_in

    # Read now, so that a worker that was upgraded but not restarted does not pass for the new version.
    work_in(context.obj, OwnCode.read().whole)
