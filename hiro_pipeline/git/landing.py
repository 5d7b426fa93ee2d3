"""Fast-forwarding a branch together with its work tree, without ever overwriting a person's work."""

import os
import shutil
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

from hiro_pipeline.git.repository import GitFailed, Repository
from hiro_pipeline.git.trees import SUBMODULE, draft, stored_changes
from hiro_pipeline.records.errors import AskOperator, RetryLater
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.text import name_some

_MARK = b"Hiro Pipeline is updating this work tree. If it was interrupted, `hiro run` finishes the job.\n"
_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
_UPDATE = ("read-tree", "-m", "-u", "--no-recurse-submodules")
_LONGEST_REF_LOCK_SECONDS = 1


def is_checked_out(repository: Repository, branch: str) -> bool:
    return bool(_git_folders_on(repository, branch))


def checkouts_of(repository: Repository, branch: str) -> list[Repository]:
    """Raises `AskOperator` for one that cannot be found, since its files would be left behind."""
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
        raise AskOperator(
            f"{branch} is checked out in {root}, which git cannot reach; run `git worktree repair` "
            "in that folder, or `git worktree prune` if it is gone"
        )
    named = _setting(repository, git_folder, "core.worktree") or (".." if git_folder.name == ".git" else None)
    if named and (git_folder / named).is_dir():
        return Repository((git_folder / named).resolve(), git_folder)
    raise AskOperator(
        f"{branch} is checked out in the main work tree, and {git_folder} does not say where that is; "
        'run `git config core.worktree "$PWD"` there'
    )


def _setting(repository: Repository, git_folder: Path, name: str, *options: str) -> str | None:
    return Repository(repository.root, git_folder).ask("config", *options, "--get", name)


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


def ensure_room(repository: Repository, branch: str, old: str, new: str) -> None:
    for checkout in checkouts_of(repository, branch):
        with _index_in_hand(checkout) as index:
            _ensure_room(checkout, index, old, new)


def fast_forward(repository: Repository, branch: str, old: str, new: str) -> bool:
    """False where the branch no longer stands at `old`."""
    with ExitStack() as stack:
        indexes = {
            tree: stack.enter_context(_index_in_hand(tree)) for tree in checkouts_of(repository, branch)
        }
        if repository.head(branch) != old:
            return False
        for checkout, index in indexes.items():
            _ensure_room(checkout, index, old, new)
        repository.run("update-ref", "-m", "hiro: fast-forward", f"refs/heads/{branch}", new, old)
        for checkout, index in indexes.items():
            _on(checkout, index, *_UPDATE, old, new)
            index.replace(checkout.git_path("index"))
    return True


def finish(repository: Repository, branch: str, old: str, commit: str) -> bool:
    """Clear up after an interrupted fast-forward to this commit, and say whether it had happened."""
    _clear_ref_locks(repository, branch, commit)
    head = repository.head(branch)
    for checkout in checkouts_of(repository, branch):
        with _index_in_hand(checkout) as index:
            if head == commit:
                _catch_up(checkout, index, old, commit)
    return repository.contains(head, commit)


@contextmanager
def _index_in_hand(checkout: Repository) -> Iterator[Path]:
    """Take git's own lock on the index, with a mark that tells it from anyone else's, and yield a copy."""
    index = checkout.git_path("index")
    lock, mark, copy = (index.with_name(name) for name in ("index.lock", "hiro-mark", "hiro-index"))
    with suppress(FileNotFoundError):
        if lock.read_bytes() == _MARK:
            lock.unlink()
    for leftover in (mark, copy, copy.with_suffix(".lock")):
        leftover.unlink(missing_ok=True)
    mark.write_bytes(_MARK)
    try:
        os.link(mark, lock)
    except FileExistsError:
        raise RetryLater(f"git is at work in {checkout.root}; if it is not, remove {lock}") from None
    finally:
        mark.unlink()
    try:
        # The index's own time tells git which of its entries it can trust.
        shutil.copy2(index, copy)
        yield copy
    finally:
        copy.unlink(missing_ok=True)
        lock.unlink()


def _on(checkout: Repository, index: Path, *arguments: str) -> str:
    return checkout.text(*arguments, environment={"GIT_INDEX_FILE": str(index)})


def _ensure_room(checkout: Repository, index: Path, old: str, new: str) -> None:
    if any(checkout.git_path(name).exists() for name in _UNDER_WAY):
        raise AskOperator(f"a merge or rebase is under way in {checkout.root}; finish it")
    _on(checkout, index, "update-index", "-q", "--refresh")
    changes = stored_changes(checkout, old, new)
    uncommitted = _differing(checkout, index, old) & {change.path for change in changes}
    remedy = f"{checkout.root} has uncommitted work that would be overwritten; commit, stash or move it"
    if paths := sorted({*uncommitted, *in_the_way(checkout, old, changes)}):
        raise AskOperator(f"{remedy}: {name_some(paths)}")
    try:
        _on(checkout, index, *_UPDATE, "--dry-run", old, new)
    except GitFailed as error:
        raise AskOperator(f"{remedy} ({error})") from None


def _differing(checkout: Repository, index: Path, commit: str, *options: str) -> set[str]:
    return set(_on(checkout, index, "diff-index", *options, "--name-only", "-z", commit).split("\0"))


def _catch_up(checkout: Repository, index: Path, old: str, commit: str) -> None:
    changes = stored_changes(checkout, old, commit)
    # What differs from both commits, a person has staged since.
    behind = _differing(checkout, index, commit, "--cached") - _differing(checkout, index, old, "--cached")
    touched = edited(checkout, old, behind)
    # Deletions go first: they make room where a file and a folder change places.
    for change in sorted(changes, key=lambda change: change.after is not None):
        if change.path in behind:
            is_old = change.before is not None and change.path not in touched
            is_ours = _holds_no_work(checkout, change, commit, is_old=is_old)
            _on(checkout, index, "reset", "--quiet", commit, "--", change.path)
            if is_ours:
                _renew(checkout, index, change)
    index.replace(checkout.git_path("index"))


def _holds_no_work(checkout: Repository, change: FileChange, commit: str, *, is_old: bool) -> bool:
    """The file is gone, is still the old one, or is as much of the new one as git had written."""
    file = checkout.root / change.path
    if blocking_parent(checkout.root, change.path) or is_folder(file):
        return False
    if is_old or not os.path.lexists(file):
        return True
    if change.after is None or file.is_symlink() or not file.is_file():
        return False
    return checkout.run("cat-file", "--filters", f"{commit}:{change.path}").startswith(file.read_bytes())


def _renew(checkout: Repository, index: Path, change: FileChange) -> None:
    file = checkout.root / change.path
    was_there = os.path.lexists(file)
    file.unlink(missing_ok=True)
    if change.after is None:
        with suppress(OSError):
            os.removedirs(file.parent)
        return
    if was_there:
        _on(checkout, index, "update-index", "--no-skip-worktree", "--", change.path)
    # Fails for a file that a sparse checkout leaves out.
    with suppress(GitFailed):
        _on(checkout, index, "checkout-index", "--index", "--", change.path)


def _clear_ref_locks(repository: Repository, branch: str, commit: str) -> None:
    """Git holds these for milliseconds. One that stays, and names no other commit, is our dead child's."""
    locks = [repository.git_path(name) for name in (f"refs/heads/{branch}.lock", "HEAD.lock")]
    if found := {lock: lock.stat().st_mtime_ns for lock in locks if lock.exists()}:
        time.sleep(_LONGEST_REF_LOCK_SECONDS)
    for lock, made in found.items():
        with suppress(FileNotFoundError):
            if lock.stat().st_mtime_ns == made and lock.read_text().strip() in ("", commit):
                lock.unlink()
