"""The whole loop, on the bundled example."""

import os
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from hiro_pipeline.cli.terminal import say, tell
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.text import count


def demo(
    folder: Annotated[
        Path | None, typer.Option("--dir", metavar="DIR", help="Default: a new temporary folder.")
    ] = None,
    base_url: Annotated[str | None, typer.Option(help="An OpenAI-compatible server to build with.")] = None,
    model: Annotated[str | None, typer.Option(help="The model on that server.")] = None,
) -> None:
    """Run the whole loop on the bundled example."""
    from hiro_pipeline.cli.views import show_lines
    from hiro_pipeline.defs.run import ForegroundDriver
    from hiro_pipeline.example.install import install_example
    from hiro_pipeline.inputs.idea_files import read_ideas
    from hiro_pipeline.intake.submit import submit
    from hiro_pipeline.project import Project, Workspace
    from hiro_pipeline.reporting.listing import listing
    from hiro_pipeline.reporting.page import write_report

    folder = (folder or Path(tempfile.mkdtemp(prefix="hiro-demo-"))).expanduser().resolve()
    if (folder / "state/ledger.duckdb").exists():
        raise InputError(f"{folder} already holds a demo; choose another folder")
    example = install_example(folder, base_url, model)
    os.environ["HIRO_HOME"] = str(folder / "state")
    project = Project.at(example.repo, say)
    say(f"The example is a library's help-desk assistant, in {example.repo}.")
    say("Its policy shortens the timers: a real canary lasts an hour, and this one seconds.")
    say("It is in mode auto, so a fix that no gate holds lands without asking.\n")
    submit(Workspace.of(project), read_ideas(example.ideas))
    ForegroundDriver(project).run()
    write_report(project, folder / "report.html")
    tell("")
    show_lines(lines := listing(project))
    hiro = f"HIRO_HOME={shlex.quote(str(project.home))} {_program()} -C {shlex.quote(str(example.repo))}"
    tell(f"\nThe commits:  git -C {shlex.quote(str(example.repo))} log --stat")
    tell(f"The report:   {(folder / 'report.html').as_uri()}")
    tell(f"One idea:     {hiro} show late-fee")
    tell(f"A held fix:   {hiro} show half-days")
    waiting = sum(line.state is State.AWAITING_APPROVAL for line in lines)
    left = f"{count(waiting, 'change')} left for you to approve" if waiting else "all of this"
    tell(f"\nThe review page has {left}. Run this, and open the review page's address that it prints:")
    tell(f"\n    {hiro} up")


def _program() -> str:
    return shlex.join(
        [sys.argv[0]] if Path(sys.argv[0]).name == "hiro" else [sys.executable, "-m", "hiro_pipeline"]
    )
