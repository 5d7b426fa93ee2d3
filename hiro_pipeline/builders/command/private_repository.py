"""A git repository that holds only the base, because agents expect to find one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hiro_pipeline.git.repository import Repository

_SETTINGS = {
    "user.name": "Hiro Pipeline",
    "user.email": "hiro@localhost",
    "commit.gpgsign": "false",
    "core.autocrlf": "false",
    "core.hooksPath": os.devnull,
    "gc.auto": "0",
    "maintenance.auto": "false",
}


@contextmanager
def private_repository(folder: Path) -> Iterator[None]:
    """Afterwards the files stay as the agent left them, whatever it committed."""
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
