"""The files that a run gets."""

import shutil
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from hiro_pipeline.domain.changes import EXECUTABLE, FileChange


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
