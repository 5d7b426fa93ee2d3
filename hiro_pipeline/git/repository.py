"""The target's git repository: reading it, and writing commits and refs of our own."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from git import Git

from hiro_pipeline.records.errors import InputError, RetryLater
from hiro_pipeline.records.text import clip, folded, one_line

# The user's hooks, signing and index tuning are for the user's own work.
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false", "gc.auto=0")
NAME, EMAIL = "Hiro Pipeline", "hiro@localhost"
_ENVIRONMENT = {"GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0"}
# Git sets such variables for its hooks. They would send a command to another repository, or to another index.
_REDIRECTING = re.compile(
    r"GIT_(DIR|COMMON_DIR|(IMPLICIT_)?WORK_TREE|(INDEX|GRAFT|SHALLOW)_FILE|OBJECT_DIRECTORY|NAMESPACE|PREFIX"
    r"|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|REPLACE_REF_BASE|CONFIG|\w+_PATHSPECS)"
)
_PERSONAL = re.compile(r"GIT_\w+|HOME|XDG_CONFIG_HOME")
_OLDEST_GIT = (2, 32)
"""The first in which `git apply` takes `--3way` with `--cached`."""


class GitFailed(RetryLater):
    pass


@cache
def supported_git() -> str:
    """Its name and version. One that is too old is an error."""
    version = Git().version_info
    name = f"git {'.'.join(map(str, version))}"
    if version < _OLDEST_GIT:
        raise RetryLater("{} is too old; install git {}.{} or later".format(name, *_OLDEST_GIT))
    return name


def own_environment() -> dict[str, str]:
    """For an operator's command, which may well run git."""
    return {name: value for name, value in os.environ.items() if not _REDIRECTING.fullmatch(name)}


def _identity(name: str, email: str) -> dict[str, str]:
    parts = {"NAME": name, "EMAIL": email}
    return {f"GIT_{role}_{part}": parts[part] for role in ("AUTHOR", "COMMITTER") for part in parts}


def dated(moment: float) -> dict[str, str]:
    return {f"GIT_{role}_DATE": f"@{int(moment)} +0000" for role in ("AUTHOR", "COMMITTER")}


def _within(seconds: float, child: "subprocess.Popen[bytes]") -> tuple[int, bytes, str]:
    try:
        output, complaint = child.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        return 1, b"", f"no answer after {seconds:g} s"
    finally:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
    return child.returncode, output, complaint.decode(errors="replace")


@dataclass(frozen=True)
class Repository:
    root: Path
    apart: Path | None = None
    """The git folder, where the work tree does not lead to it."""
    is_ours: bool = False
    """Then the user's own git settings play no part: they may sign, filter files, or ignore them."""

    @classmethod
    def create(cls, folder: Path) -> "Repository":
        supported_git()
        created = cls(folder, is_ours=True)
        created.run("init", "--initial-branch=main")
        return created

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        supported_git()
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

    def attempt(
        self, *arguments: str, environment: Mapping[str, str] | None = None, seconds: float | None = None
    ) -> tuple[int, bytes, str]:
        """The exit status, the output and the complaint. Every git command goes through here.

        With a time limit it also has no terminal, on which it could ask something.
        """
        given = {
            **_ENVIRONMENT,
            **_identity(NAME, EMAIL),
            **({"GIT_CONFIG_NOSYSTEM": "1"} if self.is_ours else {}),
            **({"GIT_DIR": str(self.apart), "GIT_WORK_TREE": str(self.root)} if self.apart else {}),
            **(environment or {}),
        }
        unwanted = filter((_PERSONAL if self.is_ours else _REDIRECTING).fullmatch, os.environ.keys() - given)
        # GitPython can only add to the environment that it inherits.
        unset = [word for name in unwanted for word in ("-u", name)]
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        command = [*(["env", *unset] if unset else []), "git", *settings, *arguments]
        if seconds is not None:
            started = Git(self.root).execute(command, env=given, as_process=True, start_new_session=True)
            assert started.proc
            return _within(seconds, started.proc)
        return Git(self.root).execute(
            command,
            env=given,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )

    def run(
        self, *arguments: str, environment: Mapping[str, str] | None = None, seconds: float | None = None
    ) -> bytes:
        status, output, complaint = self.attempt(*arguments, environment=environment, seconds=seconds)
        if status:
            raise GitFailed(f"git says: {clip(one_line(complaint), 300)}")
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
        dates = dated(moment)
        return self.text("commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree, environment=dates)

    def merge_taking(self, commit: str, other: str) -> str:
        """A merge of the two, with the tree and the message of the first."""
        message = self.text("log", "-1", "--no-show-signature", "--format=%B", commit)
        return self.text(
            "commit-tree", "--no-gpg-sign", "-p", other, "-p", commit, "-m", message, f"{commit}^{{tree}}"
        )

    def git_path(self, name: str) -> Path:
        return self.root / self.text("rev-parse", "--git-path", name)

    def git_folder(self) -> Path:
        return Path(self.text("rev-parse", "--absolute-git-dir")).resolve()

    def cloned_from(self) -> Path | None:
        """Only where that is a path."""
        origin = Path((self.ask("config", "--get", "remote.origin.url") or "").removeprefix("file://"))
        return Path(str(origin).removesuffix("/.git")).resolve() if origin.is_absolute() else None


def commit_as_new_repository(folder: Path, message: str) -> None:
    repository = Repository.create(folder)
    repository.run("add", "--all")
    repository.run(
        "commit", "--message", message, environment=_identity("Example", "example@example.invalid")
    )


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
