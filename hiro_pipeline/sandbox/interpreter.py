"""Finding and questioning the target's Python, and the files that a program needs in order to start."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.record import Record
from hiro_pipeline.records.text import clip, one_line
from hiro_pipeline.sandbox.children import Limits, run_child

_PROBE = Path(__file__).with_name("inside") / "probe.py"
_REMEDY = "set target.python in hiro.toml to a Python 3.9 or later that has pytest 7 or later"
_FIRST_LINE_BYTES = 256


class BadInterpreter(RetryLater):
    """Bad configuration to a command that is starting, and an outage to a loop that is running."""


class Interpreter(Record):
    executable: str
    version: tuple[int, int, int]
    pytest: int | None
    """Its major version."""
    folders: tuple[str, ...]
    """Where it and its packages are installed, and the links that lead to it."""
    packages: tuple[str, ...]


_ANSWERS: dict[Path, tuple[Interpreter, list[float | None]]] = {}


def locate(configured: str | None, root: Path) -> Path:
    """Links are left alone: a virtual environment is known by the path that it is called by."""
    if configured is None:
        own = root / ".venv/bin/python"
        return own if own.exists() else Path(sys.executable)
    return Path(("/" not in configured and shutil.which(configured)) or root / Path(configured).expanduser())


def question(python: Path) -> Interpreter:
    """It is asked again only once it, or a folder that it imports from, has changed."""
    known, stamp = _ANSWERS.get(python, (None, None))
    if known is None or stamp != _stamp(known):
        known = _ask(python)
        _ANSWERS[python] = known, _stamp(known)
    return known


def _stamp(interpreter: Interpreter) -> list[float | None]:
    paths = map(Path, (interpreter.executable, *interpreter.folders))
    return [path.stat().st_mtime if path.exists() else None for path in paths]


def _ask(python: Path) -> Interpreter:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    with tempfile.TemporaryFile() as answer:
        child = run_child([str(python), "-I", str(_PROBE)], Path(), environment, Limits(120), stdout=answer)
        answer.seek(0)
        last_line = answer.read().strip().rpartition(b"\n")[2]
    said = clip(one_line(child.output), 200) or "it said nothing"
    try:
        interpreter = Interpreter.model_validate_json(last_line)
    except ValidationError:
        if child.gave_no_answer:
            cause = "it does not answer" if child.timed_out else said.removeprefix(f"cannot run {python}: ")
            raise BadInterpreter(f"cannot run the interpreter {python} ({cause}): {_REMEDY}") from None
        raise BadInterpreter(
            f"the interpreter {python} is not a working Python ({said}): {_REMEDY}"
        ) from None
    if interpreter.version < (3, 9):
        raise BadInterpreter(f"the interpreter {python} is older than Python 3.9: {_REMEDY}")
    if (interpreter.pytest or 0) < 7:
        raise BadInterpreter(f"the interpreter {python} has no pytest 7 or later: install it, or {_REMEDY}")
    return interpreter


def installation(program: Path, search_path: str) -> Iterator[Path]:
    """The program and the links to it, its virtual environment or Node package, and its interpreter."""
    yield program
    if program.is_symlink():
        yield from installation(
            Path(os.path.normpath(program.parent.resolve() / program.readlink())), search_path
        )
    elif program.name.startswith("python") and (program.parent.parent / "lib").is_dir():
        yield program.parent.parent
    elif interpreter := _interpreter_of(program, search_path):
        yield from installation(interpreter, search_path)
    if (program.parent.parent / "pyvenv.cfg").exists():
        yield program.parent.parent
        # Python looks for its library beside the end of this chain of links.
        if not program.name.startswith("python") and (python := program.with_name("python")).exists():
            yield from installation(python, search_path)
    yield from [folder for folder in program.parents if folder.name == "node_modules"][-1:]


def _interpreter_of(script: Path, search_path: str) -> Path | None:
    if not os.access(script, os.R_OK):
        return None
    with script.open("rb") as file:
        line = file.readline(_FIRST_LINE_BYTES)
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
    name = next((word for word in words if Path(word).name != "env" and not word.startswith("-")), None)
    found = shutil.which(name, path=search_path) if name else None
    return Path(found) if found and not script.samefile(found) else None
