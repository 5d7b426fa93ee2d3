"""The target's git repository: reading it, and writing commits and refs of our own."""

import os
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from git import Git

from hiro_pipeline.records.errors import InputError, RetryLater
from hiro_pipeline.records.text import clip, folded, one_line

# The user's hooks, signing and index tuning are for the user's own work.
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false", "gc.auto=0")
_NAME, EMAIL = "Hiro Pipeline", "hiro@localhost"
_ENVIRONMENT = {
    **{f"GIT_{role}_NAME": _NAME for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": EMAIL for role in ("AUTHOR", "COMMITTER")},
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
}


class GitFailed(RetryLater):
    pass


@dataclass(frozen=True)
class Repository:
    root: Path
    apart: Path | None = None
    """The git folder, where the work tree does not lead to it."""

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        if not folder.is_dir():
            raise InputError(f"there is no repository at {folder}: the folder does not exist")
        try:
            found = cls(Path(cls(folder).text("rev-parse", "--show-toplevel")).resolve())
            has_a_way = folder.resolve().is_relative_to(found.root) and (found.root / ".git").exists()
            return found if has_a_way else cls(found.root, cls(folder).git_folder())
        except GitFailed as error:
            raise InputError(
                f"{folder.resolve()} is not a git repository with a work tree ({error})"
            ) from None

    @cached_property
    def git(self) -> Git:
        git = Git(self.root)
        if self.apart:
            git.update_environment(GIT_DIR=str(self.apart), GIT_WORK_TREE=str(self.root))
        return git

    def run(self, *arguments: str, environment: Mapping[str, str] | None = None) -> bytes:
        status, output, complaint = self.git.execute(
            ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments],
            env={**_ENVIRONMENT, **(environment or {})},
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
        if status:
            raise GitFailed(f"git says: {clip(one_line(complaint), 300)}")
        assert isinstance(output, bytes)
        return output

    def text(self, *arguments: str, environment: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.run(*arguments, environment=environment)).removesuffix("\n")

    def ask(self, *arguments: str) -> str | None:
        """For questions that git answers with "no" by failing."""
        try:
            return self.text(*arguments)
        except GitFailed:
            return None

    def resolve(self, revision: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", revision)

    def branch(self, configured: str | None) -> str:
        """Not simply the one that is checked out: that changes while a person works."""
        usual = (name for name in ("main", "master") if self.resolve(f"refs/heads/{name}"))
        return configured or next(usual, None) or self.ask("symbolic-ref", "--short", "HEAD") or "main"

    def head(self, branch: str) -> str:
        if commit := self.resolve(f"refs/heads/{branch}"):
            return commit
        raise InputError(f"{self.root} has no commit on a branch {branch!r}; commit, or set target.branch")

    def first_commit(self) -> str:
        return (self.ask("rev-list", "--max-parents=0", "HEAD") or "").rpartition("\n")[2]

    def tree_of(self, commit: str) -> str:
        return self.text("rev-parse", f"{commit}^{{tree}}")

    def file(self, commit: str, path: str) -> bytes | None:
        try:
            return self.run("cat-file", "blob", f"{commit}:{path}")
        except GitFailed:
            return None

    def contains(self, head: str, commit: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", commit, head) is not None

    def diff(self, old: str, new: str) -> bytes:
        return self.run("diff-tree", "--patch", "--binary", "--no-renames", "--no-ext-diff", old, new)

    def commit(self, tree: str, parent: str, message: str, moment: float) -> str:
        """The same arguments always give the same commit."""
        dates = {f"GIT_{role}_DATE": f"@{int(moment)} +0000" for role in ("AUTHOR", "COMMITTER")}
        return self.text("commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree, environment=dates)

    def git_path(self, name: str) -> Path:
        return self.root / self.text("rev-parse", "--git-path", name)

    def git_folder(self) -> Path:
        return Path(self.text("rev-parse", "--absolute-git-dir")).resolve()

    def cloned_from(self) -> Path | None:
        """Only where that is a path."""
        origin = Path((self.ask("config", "--get", "remote.origin.url") or "").removeprefix("file://"))
        return Path(str(origin).removesuffix("/.git")).resolve() if origin.is_absolute() else None


def commit_as_new_repository(folder: Path, message: str) -> None:
    """The user's own git settings play no part: they may sign, run hooks, or lack an identity."""
    environment = {"PATH": os.pathsep.join(os.get_exec_path()), "GIT_CONFIG_NOSYSTEM": "1"}
    git = ["git", "-c", "user.name=Example", "-c", "user.email=example@example.invalid"]
    for step in (["init", "--initial-branch=main"], ["add", "--all"], ["commit", "--message", message]):
        try:
            subprocess.run([*git, *step], cwd=folder, env=environment, check=True, capture_output=True)
        except FileNotFoundError:
            raise RetryLater("git is not installed") from None
        except subprocess.CalledProcessError as error:
            raise RetryLater(
                f"git {step[0]} failed: {error.stderr.decode(errors='replace').strip()}"
            ) from None


@lru_cache(maxsize=16)
def absent_from(repository: Repository, commit: str, values: frozenset[str]) -> frozenset[str]:
    """Those that stand in none of its text files, in any letter case."""
    wanted = [value for value in values if value.strip() and "\n" not in value and "\0" not in value]
    if not wanted:
        return values
    # In a file, since other users can read a command line.
    with tempfile.NamedTemporaryFile() as patterns:
        patterns.write("\n".join(wanted).encode(errors="replace"))
        patterns.flush()
        options = ("-I", "-h", "--fixed-strings", "--ignore-case", "--only-matching", "--no-color")
        found = repository.ask("grep", *options, "-f", patterns.name, commit) or ""
    held = "\n".join(map(folded, set(found.splitlines())))
    return frozenset(value for value in values if folded(value) not in held)
