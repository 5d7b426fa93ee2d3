"""A commit as plain files, with no way back into git."""

import filecmp
import shutil
from collections.abc import Sequence
from pathlib import Path

from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.repository.drafts import SUBMODULE, draft
from hiro_pipeline.repository.repository import Repository


def export(repository: Repository, commit: str, folder: Path, carried: Sequence[Path] = ()) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with draft(repository, commit) as index:
        index.run("checkout-index", "--all", work_tree=folder)
        entries = [
            entry.split(maxsplit=3) for entry in index.run("ls-files", "--stage", "-z").split("\0")[:-1]
        ]
    for mode, pinned, _, path in entries:
        # A submodule that the user has not fetched is empty in their checkout too.
        if mode == SUBMODULE and (repository.root / path / ".git").exists():
            export(Repository(repository.root / path), pinned, folder / path)
        elif "/__pycache__/" in f"/{path}":
            (folder / path).unlink()
    for file in carried:
        copy = folder / file.relative_to(repository.root)
        if not copy.exists() and copy.parent.resolve().is_relative_to(folder):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)


def carried_files(root: Path, carry: Sequence[str], hidden: Sequence[Path] = ()) -> list[Path]:
    """A folder or a pattern brings along nothing that is hidden, under whatever name."""
    files: list[Path] = []
    for pattern in carry:
        matches = [root / pattern] if (root / pattern).exists() else list(root.glob(pattern))
        if not matches:
            raise InputError(f"target.carry names {pattern}, which is not in {root}; create it, or drop it")
        if _is_among(root / pattern, hidden):
            raise InputError(
                f"target.carry cannot name {pattern}: Hiro's state, logs and held-out cases stay hidden"
            )
        files += [file for match in matches for file in (match, *match.rglob("*")) if file.is_file()]
    return sorted(
        file
        for file in files
        if not {"__pycache__", ".git"} & set(file.relative_to(root).parts) and not _is_among(file, hidden)
    )


def _is_among(path: Path, hidden: Sequence[Path]) -> bool:
    """Itself, by a link, or as a copy."""
    real = path.resolve()
    has_content = real.is_file() and real.stat().st_size > 0
    return any(
        real.is_relative_to(one) or (has_content and one.is_file() and filecmp.cmp(real, one, shallow=False))
        for one in hidden
    )
