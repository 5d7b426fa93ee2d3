"""An agent's folder: a repository with only the base in it, no secrets, and afterwards no stray files."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pathspec import GitIgnoreSpec

from hiro_pipeline.git.repository import Repository
from hiro_pipeline.records.layout import Layout, Role
from hiro_pipeline.records.redaction import LARGEST_FILE_BYTES, Redaction
from hiro_pipeline.sandbox.folders import files_in

_SETTINGS = {
    "user.name": "Hiro Pipeline",
    "user.email": "hiro@localhost",
    "commit.gpgsign": "false",
    "core.autocrlf": "false",
    "core.hooksPath": os.devnull,
    "gc.auto": "0",
    "maintenance.auto": "false",
}


_LITTER = GitIgnoreSpec.from_lines(
    [
        *(".*", "!/.hiro/", "!/.github/", "__pycache__/", "*.pyc", "*.egg-info/", "/venv/", "node_modules/"),
        *("*.log", "*.orig", "*.rej", "*.bak", "*.tmp", "*~", "*.traj.json", "*.lock"),
        *("/build/", "/dist/", "/htmlcov/"),
    ]
)


@contextmanager
def private_repository(folder: Path) -> Iterator[None]:
    """Agents expect to find one. Afterwards the files stay as the agent left them, whatever it committed."""
    repository = Repository.create(folder)
    for name, value in _SETTINGS.items():
        repository.run("config", name, value)
    repository.run("add", "--all", "--force")
    repository.run("commit", "--allow-empty", "--message=Base")
    ignore_file = folder / ".gitignore"
    ignored = ignore_file.read_bytes() if ignore_file.is_file() else None
    try:
        yield
    finally:
        # Our own git would obey the settings of any repository that it met in the folder.
        for found in list(folder.rglob(".git")):
            if found.is_dir() and not found.is_symlink():
                shutil.rmtree(found)
            else:
                found.unlink(missing_ok=True)
        # Agents add their own logs to it.
        if ignored is not None and ignore_file.is_file() and not ignore_file.is_symlink():
            ignore_file.write_bytes(ignored)


def scrub(file: Path, secrets: Redaction) -> bool:
    """Mask them in the file, and say whether there were any. A link could lead outside, so it is left."""
    if file.is_symlink() or not file.is_file() or file.stat().st_size > LARGEST_FILE_BYTES:
        return False
    text = file.read_bytes().decode(errors="surrogateescape")
    if not any(value in text for value in secrets.names):
        return False
    file.unlink()
    file.write_bytes(secrets.mask(text).encode(errors="surrogateescape"))
    return True


def snapshot(folder: Path) -> dict[str, int]:
    """When each file was last touched in any way."""
    return {path: (folder / path).lstat().st_ctime_ns for path in files_in(folder)}


def sweep(folder: Path, before: Mapping[str, int], layout: Layout) -> list[str]:
    """Remove and name the new files that are no part of a patch. Old files are left to the gates."""
    strays = [path for path in files_in(folder) if path not in before and _is_stray(path, layout)]
    for path in strays:
        (folder / path).unlink()
    return strays


def _is_stray(path: str, layout: Layout) -> bool:
    # Notes and scripts to reproduce the bug go in the root. A file put further in is meant to stay.
    is_scratch = "/" not in path and layout.role(path) in (Role.OUTSIDE, Role.PROSE)
    return is_scratch or _LITTER.match_file(path)
