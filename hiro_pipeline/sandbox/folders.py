"""The files that a run gets, in temporary folders that do not pile up after a crash."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hiro_pipeline.records.layout import EXECUTABLE, FileChange

_MARGIN_BYTES = 16 * 2**20


_PREFIX = "hiro-scratch-"
# A folder that was made this instant is not locked yet, and the draft of a git index never is.
_GRACE_SECONDS = {_PREFIX: 60, "hiro-draft-": 86_400}


def why_no_room(folder: Path) -> str | None:
    is_full = shutil.disk_usage(folder).free < _MARGIN_BYTES
    return f"the disk that holds {folder} is full" if is_full else None


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder that stays locked while it is in use, which is how `sweep` knows to leave it."""
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name, _locked(name):
        yield Path(name).resolve()


def sweep() -> None:
    """Remove the folders of processes that were killed."""
    for prefix, seconds in _GRACE_SECONDS.items():
        for folder in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > seconds:
                    with _locked(folder):
                        shutil.rmtree(folder)


@contextmanager
def _locked(folder: str | Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@dataclass(frozen=True)
class Tree:
    """A pristine export, which nothing ever runs in, and the changes to lay over a copy of it."""

    export: Path
    changes: tuple[FileChange, ...] = ()

    def changed(self, changes: Iterable[FileChange]) -> "Tree":
        return Tree(self.export, (*self.changes, *changes))

    def read(self, wanted: Callable[[str], bool]) -> dict[str, bytes]:
        """The content of each file whose path is wanted."""
        files: dict[str, bytes | None] = {
            path: (self.export / path).read_bytes() for path in files_in(self.export) if wanted(path)
        }
        files.update((change.path, change.after) for change in self.changes if wanted(change.path))
        return {path: content for path, content in files.items() if content is not None}

    def holding(self, values: Collection[str]) -> set[str]:
        """Those of the values that stand in a file of the export, in any letter case."""
        missing = {value: value.lower().encode(errors="replace") for value in values}
        for path in files_in(self.export):
            content = (self.export / path).read_bytes().lower() if missing else b""
            missing = {value: spelt for value, spelt in missing.items() if spelt not in content}
        return set(values) - set(missing)

    def copy_to(self, folder: Path) -> None:
        # File times are not copied, or the changed files would stand out by their age.
        shutil.copytree(self.export, folder, symlinks=True, copy_function=shutil.copy)
        for change in self.changes:
            if change.after is None:
                _remove(folder, change.path)
        for change in self.changes:
            if change.after is not None:
                file = folder / change.path
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(change.after)
                file.chmod(0o755 if change.mode_after == EXECUTABLE else 0o644)


def files_in(folder: Path) -> list[str]:
    return sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())


def _remove(folder: Path, path: str) -> None:
    """As in git, a folder goes with its last file; left behind, it would import as a package."""
    (folder / path).unlink(missing_ok=True)
    for parent in (folder / parent for parent in Path(path).parents[:-1]):
        if parent.is_dir() and not any(parent.iterdir()):
            parent.rmdir()
