"""The `hiro` command. Each command imports what it needs when it runs, so that quick ones stay quick."""

import gc
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from hiro_pipeline import __version__
from hiro_pipeline.cli import actions, demo, intake, judging, onboarding, records, viewing, working
from hiro_pipeline.cli.terminal import Exit, complain
from hiro_pipeline.records.errors import HiroError, InputError, NotAllowed, RetryLater

app = typer.Typer(
    name="hiro",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Start": (demo.demo, onboarding.init, onboarding.doctor, working.adopt),
    "Queue ideas": (intake.submit, intake.import_, intake.discover),
    "Work": (working.run, working.up, working.qualify, judging.check, judging.shadow, working.worker),
    "Look": (viewing.status, viewing.list_, viewing.show, records.report, records.export, records.verify),
    "Act": actions.COMMANDS,
}
for panel, commands in _PANELS.items():
    for command in commands:
        # A negative priority looks like an option.
        settings = {"ignore_unknown_options": command is actions.prioritize}
        app.command(command.__name__.rstrip("_"), rich_help_panel=panel, context_settings=settings)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"hiro {__version__}")
        raise typer.Exit


@app.callback()
def _choose_target(
    context: typer.Context,
    repository: Annotated[
        Path, typer.Option("-C", metavar="REPO", help="The repository to work on.")
    ] = Path(),
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Turn bug reports and captured incidents into proven, promoted commits."""
    if not shutil.which("git"):
        raise RetryLater("git is not installed, or not on PATH")
    context.obj = repository.expanduser()


def main() -> None:
    # Importing makes many objects and no garbage, so at the default pace the collector only slows the start.
    gc.set_threshold(100_000)
    try:
        app(prog_name="hiro")
    except (HiroError, OSError) as error:
        complain(str(error))
        sys.exit(Exit.BAD_INPUT if isinstance(error, InputError | NotAllowed) else Exit.INFRASTRUCTURE)
    finally:
        # Python's last collection, of all that was imported, would be a sixth of a quick command's time.
        gc.freeze()
