"""A git repository that holds only the base, because agents expect to find one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.sandbox.children import Limits, run_child

_SETTINGS = {
    "user.name": "Hiro Pipeline",
    "user.email": "hiro@localhost",
    "commit.gpgsign": "false",
    "core.autocrlf": "false",
    "core.hooksPath": os.devnull,
    "gc.auto": "0",
    "maintenance.auto": "false",
}
_GIT_SECONDS = 600


@contextmanager
def private_repository(folder: Path) -> Iterator[None]:
    """Afterwards the files stay as the agent left them, whatever it committed."""
    _git(folder, "init", "--template=", "--initial-branch=main")
    for name, value in _SETTINGS.items():
        _git(folder, "config", name, value)
    _git(folder, "add", "--all", "--force")
    _git(folder, "commit", "--allow-empty", "--message=Base")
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


def _git(folder: Path, *arguments: str) -> None:
    environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
    child = run_child(["git", *arguments], folder, environment, Limits(_GIT_SECONDS))
    if child.exit_code:
        raise RetryLater(f"git {arguments[0]} {child.ending} in the agent's folder: {child.output}")
