"""Making trees from patches, folders and changes, on an index of our own."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hiro_pipeline.domain.changes import REGULAR, FileChange
from hiro_pipeline.repository.patches import apply_patch
from hiro_pipeline.repository.repository import GitFailed, Repository

SUBMODULE = "160000"
_ABSENT = "000000"
_SWITCHED_OFF = ("sparseCheckout", "safecrlf", "ignoreStat")


@dataclass(frozen=True)
class Draft:
    repository: Repository
    folder: Path

    def run(self, *arguments: str, work_tree: Path | None = None) -> str:
        inside = {"GIT_WORK_TREE": str(work_tree)} if work_tree else {}
        whole = (word for name in _SWITCHED_OFF for word in ("-c", f"core.{name}=false"))
        return self.repository.text(*whole, *arguments, environment={**self._environment, **inside})

    def tree(self) -> str:
        return self.run("write-tree")

    def apply(self, patch: bytes) -> str | None:
        """Apply a patch as a person saved it, or say why not."""
        return apply_patch(self.repository.git, patch, self._environment)

    def merge(self, patch: bytes) -> bool:
        """Apply a patch of our own making, even where its context has changed. False on a conflict."""
        try:
            self.run("apply", "--cached", "--3way", "--whitespace=nowarn", str(self._file(patch)))
        except GitFailed:
            return False
        return True

    def take_folder(self, folder: Path) -> None:
        self.run("add", "--all", work_tree=folder)

    def take_changes(self, changes: Iterable[FileChange]) -> None:
        for change in sorted(changes, key=lambda change: change.after is not None):
            if change.after is None:
                self.run("update-index", "--force-remove", "--", change.path)
            else:
                blob = self.run("hash-object", "-w", "--no-filters", str(self._file(change.after)))
                self.run("update-index", "--add", "--cacheinfo", change.mode_after, blob, change.path)

    @property
    def _environment(self) -> dict[str, str]:
        return {"GIT_INDEX_FILE": str(self.folder / "index")}

    def _file(self, content: bytes) -> Path:
        (self.folder / "content").write_bytes(content)
        return self.folder / "content"


@contextmanager
def draft(repository: Repository, commit: str) -> Iterator[Draft]:
    with tempfile.TemporaryDirectory(prefix="hiro-draft-") as folder:
        index = Draft(repository, Path(folder))
        index.run("read-tree", commit)
        yield index


def merged(repository: Repository, commit: str, patch: bytes) -> str | None:
    """The tree that a patch of our own gives on a commit, or None where they conflict."""
    with draft(repository, commit) as index:
        return index.tree() if index.merge(patch) else None


def changes_between(repository: Repository, old: str, new: str) -> tuple[FileChange, ...]:
    fields = repository.run("diff-tree", "-r", "-z", "--no-renames", old, new).split(b"\0")[:-1]

    def content(mode: str, blob: str) -> bytes | None:
        if mode == _ABSENT:
            return None
        return blob.encode() if mode == SUBMODULE else repository.run("cat-file", "blob", blob)

    changes = []
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_blob, new_blob, _ = header.decode().removeprefix(":").split()
        modes = [mode.replace(_ABSENT, REGULAR) for mode in (old_mode, new_mode)]
        changes.append(
            FileChange(os.fsdecode(path), content(old_mode, old_blob), content(new_mode, new_blob), *modes)
        )
    return tuple(changes)
