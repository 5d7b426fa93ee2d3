"""What every command shares: the target, the two output streams and the exit codes."""

import sys
from enum import IntEnum
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.text import printable

if TYPE_CHECKING:
    from hiro_pipeline.project import Project, Workspace

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
IdeaId = Annotated[str, typer.Argument(metavar="ID", help="The idea, as `hiro list` names it.")]


class Exit(IntEnum):
    DONE = 0
    REJECTED = 1
    BAD_INPUT = 2
    ARTIFACT_BLOCKED = 3
    NEEDS_APPROVAL = 4
    INFRASTRUCTURE = 5


def open_project(context: typer.Context) -> "Project":
    from hiro_pipeline.project import Project

    return Project.at(context.obj, say)


def open_workspace(context: typer.Context) -> "Workspace":
    from hiro_pipeline.project import Workspace

    return Workspace.of(open_project(context))


def ensure_interpreter(workspace: "Workspace") -> None:
    """To a command that is only starting, a wrong interpreter is bad configuration and no outage."""
    from hiro_pipeline.sandbox.interpreter import BadInterpreter, locate, question

    try:
        question(locate(workspace.policy.target.python, workspace.root))
    except BadInterpreter as fault:
        raise InputError(str(fault)) from None


def tell(text: str) -> None:
    _write(text, sys.stdout)


def say(progress: str) -> None:
    _write(progress, sys.stderr)


def complain(fault: str) -> None:
    say(f"hiro: {fault}")


def tell_json(document: object) -> None:
    from pydantic_core import to_json

    sys.stdout.buffer.write(to_json(document, indent=2, inf_nan_mode="null", ensure_ascii=True) + b"\n")


def _write(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "replace").decode(encoding), file=stream, flush=True)
