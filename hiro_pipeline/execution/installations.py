"""The files that a program needs in order to start, so that a sandbox can show those and no more."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

_FIRST_LINE_BYTES = 256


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
