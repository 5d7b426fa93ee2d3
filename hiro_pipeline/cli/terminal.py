"""What every command shares: the target, the two output streams and the exit codes."""

import sys
from enum import IntEnum
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.domain.text import printable

if TYPE_CHECKING:
    from hiro_pipeline.stages.harness import Harness
    from hiro_pipeline.stages.site import Site

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
IdeaId = Annotated[str, typer.Argument(metavar="ID", help="The idea, as `hiro list` names it.")]


class Exit(IntEnum):
    DONE = 0
    REJECTED = 1
    BAD_INPUT = 2
    ARTIFACT_BLOCKED = 3
    NEEDS_APPROVAL = 4
    INFRASTRUCTURE = 5


def open_harness(context: typer.Context) -> "Harness":
    from hiro_pipeline.stages.harness import Harness

    return Harness.at(context.obj, say)


def open_site(context: typer.Context) -> "Site":
    from hiro_pipeline.stages.site import Site

    return Site.of(open_harness(context))


def ensure_interpreter(site: "Site") -> None:
    """To a command that is only starting, a wrong interpreter is bad configuration and no outage."""
    from hiro_pipeline.execution.interpreter import BadInterpreter, locate, question

    try:
        question(locate(site.policy.target.python, site.harness.root))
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
