"""Where a target's state is kept. It follows a repository that moves, and never a copy or another clone."""

import json
import os
import secrets
import shlex
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Protocol

from platformdirs import user_state_path

from hiro_pipeline.ledger.files import locked, write_whole
from hiro_pipeline.ledger.ledger import Ledger
from hiro_pipeline.lifecycle.events import QualificationRecorded, Submitted
from hiro_pipeline.records.errors import HiroError, InputError, RetryLater
from hiro_pipeline.records.record import sha256

_MARK, _OWNER = "hiro-id", "owner.json"


LEDGER = "ledger.duckdb"
_DOUBTS = "doubts.json"
"""The other folders that may be this checkout's."""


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


class Checkout(Protocol):
    @property
    def root(self) -> Path: ...
    def git_folder(self) -> Path: ...
    def first_commit(self) -> str: ...
    def resolve(self, revision: str) -> str | None: ...
    def cloned_from(self) -> Path | None: ...


def state_folder(checkout: Checkout, say: Callable[[str], None]) -> Path:
    """`HIRO_HOME` belongs to the first target that uses it. Any other gets a folder inside it."""
    with _homes(checkout) as homes:
        folder = homes.own() or homes.followed() or homes.new()
        if (earlier := homes.owners.get(folder)) and earlier.root != str(checkout.root):
            say(f"The repository has moved from {earlier.root}, and its state follows it")
        homes.claim(folder)
    for other in _doubts(folder):
        whose = owner.root if (owner := owner_of(other)) else "a checkout of the same history"
        say(
            f"This checkout starts with no ideas. The state of {whose} is in {other}; "
            f"if this is that repository, run `hiro adopt {shlex.quote(str(other))}`"
        )
    return folder


def adopt(checkout: Checkout, folder: Path) -> None:
    with _homes(checkout) as homes:
        if folder not in homes.owners or not (folder / LEDGER).exists():
            raise InputError(f"{folder} is not a state folder under {homes.base}")
        if (own := homes.own()) and (owner := homes.owners[own]):
            replace(owner, mark="given up", inode=0).write(own)
        homes.claim(folder)
        (folder / _DOUBTS).unlink(missing_ok=True)


@dataclass(frozen=True)
class _Homes:
    checkout: Checkout
    base: Path
    shelf: Path
    """Holds a folder for each target."""

    @cached_property
    def owners(self) -> dict[Path, Owner | None]:
        folders = sorted(self.shelf.glob("*-*/"))
        return {one: owner_of(one) for one in (folders if self.shelf == self.base else [*folders, self.base])}

    @cached_property
    def _me(self) -> Owner:
        """Without the first commit, which takes long to find in a long history."""
        folder = self.checkout.git_folder()
        return Owner(str(self.checkout.root), "", str(folder), mark_of(folder), folder.stat().st_ino)

    @cached_property
    def _first_commit(self) -> str:
        return self.checkout.first_commit()

    def own(self) -> Path | None:
        me = self._me
        for folder, owner in self.owners.items():
            is_same = owner and owner.mark and (owner.mark, owner.inode) == (me.mark, me.inode)
            # A snapshot of a file system keeps the inodes.
            if owner and is_same and (owner.git_folder == me.git_folder or not owner.is_in_place()):
                return folder
        for folder, owner in self.owners.items():
            is_here = owner.root == me.root if owner else folder.name == _name_for(self.checkout.root)
            if is_here and not (owner and owner.mark and me.mark):
                return folder
        return None

    def followed(self) -> Path | None:
        """A move to another disk looks like a copy whose original is gone, and so does a restored backup."""
        marked = {
            folder: one for folder, one in self.owners.items() if one and one.mark == self._me.mark != ""
        }
        here = {folder: one for folder, one in marked.items() if one.root == self._me.root}
        if len(kin := here or marked) == 1:
            [(folder, owner)] = kin.items()
            return None if owner.is_near() else folder
        moved = [folder for folder in self.owners if self._has_left_unmarked(folder)]
        return moved[0] if len(moved) == 1 and not marked else None

    def new(self) -> Path:
        if self.shelf != self.base and self.owners[self.base] is None:
            return self.base
        for folder, owner in self.owners.items():
            # CI leaves one of these for each job.
            if owner and not owner.is_in_place() and _holds_nothing(folder):
                if owner.root == self._me.root:
                    return folder
                if folder != self.base and not Path(owner.root).exists():
                    shutil.rmtree(folder, ignore_errors=True)
        names = (_name_for(self.checkout.root) + (f"-{number}" if number > 1 else "") for number in count(1))
        folder = next(self.shelf / name for name in names if not (self.shelf / name).exists())
        if doubts := [str(other) for other in self.owners if self._may_be_ours(other)]:
            write_whole(folder / _DOUBTS, json.dumps(doubts).encode())
        return folder

    def claim(self, folder: Path) -> None:
        _make_private(folder)
        owner = self.owners.get(folder)
        if not (owner and owner.first_commit and replace(owner, first_commit="") == self._me):
            replace(self._me, first_commit=self._first_commit).write(folder)

    def _has_left_unmarked(self, folder: Path) -> bool:
        """Hiro 0.1 left no mark. It noted the path in `HIRO_HOME`, and elsewhere only its hash."""
        if (owner := self.owners[folder]) and owner.mark:
            return False
        root = Path(owner.root) if owner else self._path_behind(folder.name)
        source = self.checkout.cloned_from()
        is_a_clone = source is not None and (source == root or (source / ".git").exists())
        return root is not None and not root.exists() and not is_a_clone and self._shares_history(folder)

    def _path_behind(self, name: str) -> Path | None:
        above = self.checkout.root.parents
        parents = (*above, *(beside for parent in above[:3] for beside in parent.glob("*/")))
        guesses = (parent / name.rpartition("-")[0] for parent in parents)
        return next((guess for guess in guesses if _name_for(guess) == name), None)

    def _may_be_ours(self, folder: Path) -> bool:
        owner = self.owners[folder]
        if owner and owner.mark == self._me.mark != "":
            return not _is_empty(folder)
        root = None if owner else self._path_behind(folder.name)
        is_in_place = owner.is_in_place() if owner else root is not None and root.exists()
        return not is_in_place and self._shares_history(folder) and not _is_empty(folder)

    def _shares_history(self, folder: Path) -> bool:
        if owner := self.owners[folder]:
            return owner.first_commit == self._first_commit
        return any(self.checkout.resolve(f"{revision}^{{commit}}") for revision in _revisions(folder))


@contextmanager
def _homes(checkout: Checkout) -> Iterator[_Homes]:
    named = os.environ.get("HIRO_HOME")
    base = (Path(named).expanduser() if named else user_state_path("hiro-pipeline")).resolve()
    if named and base.is_relative_to(checkout.root):
        raise InputError(f"HIRO_HOME ({base}) is inside the repository; state must be kept outside it")
    try:
        _make_private(base)
        with locked(base / "target.lock"):
            yield _Homes(checkout, base, base / "targets" if named else base)
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        name = "HIRO_HOME" if named else "the state folder"
        raise InputError(f"{name} ({base}) is not a folder that can be written: {error.strerror}") from None
    except OSError as error:
        raise RetryLater(f"cannot write in {base}: {error.strerror}") from None


def _make_private(folder: Path) -> None:
    """Whoever can write there can queue a patch, or forge its approval."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    found = folder.stat()
    if found.st_uid != os.geteuid() or found.st_mode & stat.S_ISVTX:
        raise InputError(f"{folder} is shared or another user's; set HIRO_HOME to a folder of your own")
    if found.st_mode & 0o077:
        folder.chmod(found.st_mode & 0o700)


def _name_for(root: Path) -> str:
    return f"{root.name}-{sha256(os.fsencode(root))[:8]}"


def _doubts(folder: Path) -> list[Path]:
    """A checkout that has been given work of its own has settled them."""
    if (note := folder / _DOUBTS).exists() and _is_empty(folder):
        return [Path(other) for other in json.loads(note.read_bytes()) if Path(other).exists()]
    note.unlink(missing_ok=True)
    return []


def _holds_nothing(folder: Path) -> bool:
    return not any(any(folder.glob(pattern)) for pattern in (LEDGER, "packets/*", "inbox/*"))


def _is_empty(folder: Path) -> bool:
    return not _revisions(folder, Submitted.kind)


def _revisions(folder: Path, *kinds: str) -> list[str]:
    """The latest commits that its ledger names."""
    if not (folder / LEDGER).exists():
        return []
    sql = """SELECT coalesce(body ->> 'revision', body ->> '$.basis.revision', '') FROM events
        WHERE list_contains(?, kind) ORDER BY seq DESC LIMIT 5"""
    with suppress(HiroError), Ledger(folder / LEDGER, time.time, lambda _: None).reading() as ledger:
        return [
            revision
            for (revision,) in ledger.query(sql, kinds or (Submitted.kind, QualificationRecorded.kind))
        ]
    return [""]
