"""Which checkout a state folder belongs to.

A path does not tell a moved repository from a new clone in its place. So the git folder gets a mark,
which a move and a copy keep and a clone does not; and its inode is noted, which only a move keeps.
"""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.ledger.files import write_whole

_MARK, _OWNER = "hiro-id", "owner.json"


@dataclass(frozen=True)
class Owner:
    root: str
    first_commit: str
    git_folder: str = ""
    mark: str = ""
    """Empty where Hiro 0.1 made the folder, or the repository cannot be written."""
    inode: int = 0

    def write(self, folder: Path) -> None:
        write_whole(folder / _OWNER, json.dumps(asdict(self)).encode())

    def is_at(self, git_folder: Path) -> bool:
        with suppress(OSError):
            return git_folder.stat().st_ino == self.inode and (git_folder / _MARK).read_text() == self.mark
        return False

    def is_in_place(self) -> bool:
        return self.is_at(Path(self.git_folder)) if self.mark else Path(self.root).exists()

    def is_near(self) -> bool:
        """It is in place, or has been moved a short way and has not run Hiro since."""
        parent = Path(self.root).parent
        near = (folder for child in _folders_in(parent) for folder in (child, *_folders_in(child)))
        return self.is_in_place() or any(self.is_at(folder / ".git") for folder in near)


def owner_of(folder: Path) -> Owner | None:
    try:
        if (folder / _OWNER).exists():
            return Owner(**json.loads((folder / _OWNER).read_bytes()))
        return Owner(*json.loads((folder / "target").read_bytes())) if (folder / "target").exists() else None
    except (ValueError, TypeError):
        raise InputError(f"the note of who owns {folder} is damaged; remove its {_OWNER} or target") from None


def mark_of(git_folder: Path) -> str:
    with suppress(OSError):
        if not (git_folder / _MARK).exists():
            write_whole(git_folder / _MARK, secrets.token_hex(16).encode())
        return (git_folder / _MARK).read_text()
    return ""


def _folders_in(folder: Path) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from (Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False))
