"""What a person has in a work tree that a change would replace or delete.

The files themselves are asked. Git overwrites what it ignores, and its index can be told to overlook an edit.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from hiro_pipeline.domain.changes import FileChange
from hiro_pipeline.repository.drafts import SUBMODULE, draft
from hiro_pipeline.repository.repository import Repository


def in_the_way(checkout: Repository, old: str, changes: Sequence[FileChange]) -> list[str]:
    root, tracked = checkout.root, {change.path for change in changes if change.before is not None}
    found = edited(checkout, old, tracked)
    for change in changes:
        if parent := blocking_parent(root, change.path):
            found |= {parent} - tracked
        elif is_folder(root / change.path):
            if change.after is not None and change.mode_after != SUBMODULE:
                found.update(_untracked_at(root, change.path, tracked))
        elif change.before is None and os.path.lexists(root / change.path):
            found.add(change.path)
    return sorted(found)


def edited(checkout: Repository, commit: str, paths: Collection[str]) -> set[str]:
    """Those that are there, and differ from the commit's. A new index has no marks and no times to trust."""
    if not paths:
        return set()
    with draft(checkout, commit) as index:
        listed = index.run("ls-files", "--modified", "-z", "--", *paths).split("\0")
    return {path for path in listed if path in paths and os.path.lexists(checkout.root / path)}


def blocking_parent(root: Path, path: str) -> str | None:
    """A file or a link that stands where the path needs a folder."""
    parents = (str(parent) for parent in reversed(PurePosixPath(path).parents[:-1]))
    return next((one for one in parents if os.path.lexists(root / one) and not is_folder(root / one)), None)


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _untracked_at(root: Path, path: str, tracked: Collection[str]) -> Iterator[str]:
    if not is_folder(root / path):
        yield from {path}.difference(tracked)
    elif any(file.startswith(f"{path}/") for file in tracked):
        for entry in (root / path).iterdir():
            yield from _untracked_at(root, f"{path}/{entry.name}", tracked)
    else:
        yield path
