"""Finding the work trees that have a branch checked out.

`git worktree list` will not do: where the git folder lies apart, it names that and not the work tree.
"""

import os
from pathlib import Path

from hiro_pipeline.domain.errors import Obstruction
from hiro_pipeline.repository.repository import Repository


def is_checked_out(repository: Repository, branch: str) -> bool:
    return bool(_git_folders_on(repository, branch))


def checkouts_of(repository: Repository, branch: str) -> list[Repository]:
    """Raises `Obstruction` for one that cannot be found, since its files would be left behind."""
    found = (_checkout(repository, folder, branch) for folder in _git_folders_on(repository, branch))
    return [checkout for checkout in found if checkout]


def _git_folders_on(repository: Repository, branch: str) -> list[Path]:
    main = (repository.root / repository.text("rev-parse", "--git-common-dir")).resolve()
    linked = sorted(note.parent for note in main.glob("worktrees/*/gitdir"))
    is_bare = _setting(repository, main, "core.bare", "--bool") == "true"
    return [
        folder
        for folder in (linked if is_bare else [main, *linked])
        if f"refs/heads/{branch}" in _branches_in_hand(repository, folder)
    ]


def _branches_in_hand(repository: Repository, git_folder: Path) -> list[str | None]:
    notes = [git_folder / rebase / "head-name" for rebase in ("rebase-merge", "rebase-apply")]
    return [
        Repository(repository.root, git_folder).ask("symbolic-ref", "HEAD"),
        *(os.fsdecode(note.read_bytes()).strip() for note in notes if note.exists()),
    ]


def _checkout(repository: Repository, git_folder: Path, branch: str) -> Repository | None:
    """None where the work tree is another repository's, as those of a copied repository are."""
    if git_folder == repository.git_folder():
        return repository
    if (note := git_folder / "gitdir").exists():
        root = (git_folder / os.fsdecode(note.read_bytes()).removesuffix("\n")).parent.resolve()
        if (root / ".git").exists() and Repository(root).ask("rev-parse", "--git-dir"):
            return Repository(root) if Repository(root).git_folder() == git_folder else None
        raise Obstruction(
            f"{branch} is checked out in {root}, which git cannot reach; run `git worktree repair` "
            "in that folder, or `git worktree prune` if it is gone"
        )
    named = _setting(repository, git_folder, "core.worktree") or (".." if git_folder.name == ".git" else None)
    if named and (git_folder / named).is_dir():
        return Repository((git_folder / named).resolve(), git_folder)
    raise Obstruction(
        f"{branch} is checked out in the main work tree, and {git_folder} does not say where that is; "
        'run `git config core.worktree "$PWD"` there'
    )


def _setting(repository: Repository, git_folder: Path, name: str, *options: str) -> str | None:
    return Repository(repository.root, git_folder).ask("config", *options, "--get", name)
