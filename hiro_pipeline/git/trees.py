"""Making trees on an index of our own, and exporting them as plain files with no way back into git."""

import filecmp
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hiro_pipeline.git.additions import MARKER_SIZE, settled, takes_additions
from hiro_pipeline.git.patches import apply_patch
from hiro_pipeline.git.repository import GitFailed, Repository
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.layout import EXECUTABLE, REGULAR, FileChange

SUBMODULE = "160000"
_ABSENT = "000000"
_FILES = (REGULAR, EXECUTABLE)
_PATHS_AT_ONCE = 200
_SWITCHED_OFF = ("sparseCheckout", "safecrlf", "ignoreStat")
_CREATED = re.compile(r"(?m)^ ?create mode \d+ (.*)")

Stages = dict[str, tuple[str, str]]
"""By git's number for it (1 the base, 2 ours, 3 theirs), a version's mode and blob."""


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
        return apply_patch(self.repository, patch, self._environment)

    def merge(self, patch: bytes) -> bool:
        """Apply a patch of our own making, even where its context has changed. False on a conflict."""
        file = str(self._file(patch))
        # Git cannot merge a file that both sides have created, so ours is taken out and joined in afterwards.
        created = (
            _CREATED.findall(self.run("-c", "core.quotePath=false", "apply", "--summary", file))
            if b"\nnew file mode" in patch
            else []
        )
        ours = (
            {path: stages["0"] for path, stages in self._entries("--stage", "--", *created).items()}
            if created
            else {}
        )
        for path in ours:
            self.run("update-index", "--force-remove", "--", path)
        try:
            self.run("apply", "--cached", "--3way", "--whitespace=nowarn", file)
            conflicts = {}
        except GitFailed:
            # A patch that does not apply at all leaves nothing unmerged.
            if not (conflicts := self._entries("--unmerged")):
                return False
        for path, stages in self._entries("--stage", "--", *ours).items() if ours else ():
            if stages["0"] != ours[path]:
                conflicts[path] = {"2": ours[path], "3": stages["0"]}
        return all(self._settle(path, stages) for path, stages in conflicts.items())

    def _entries(self, *arguments: str) -> dict[str, Stages]:
        entries: dict[str, Stages] = {}
        for entry in filter(None, self.run("--literal-pathspecs", "ls-files", "-z", *arguments).split("\0")):
            details, _, path = entry.partition("\t")
            mode, blob, stage = details.split()
            entries.setdefault(path, {})[stage] = mode, blob
        return entries

    def _settle(self, path: str, stages: Stages) -> bool:
        is_in_both = takes_additions(path) and {"2", "3"} <= stages.keys()
        if not is_in_both or (content := self._joined(path, stages)) is None:
            return False
        blob = self.run("hash-object", "-w", "--no-filters", str(self._file(content)))
        self.run("update-index", "--add", "--cacheinfo", stages["2"][0], blob, path)
        return True

    def _joined(self, path: str, stages: Stages) -> bytes | None:
        files = [self.folder / stage for stage in "213"]
        for file in files:
            content = (
                self.repository.run("cat-file", "blob", stages[file.name][1]) if file.name in stages else b""
            )
            # Or adding a line would count as changing the last one.
            file.write_bytes(content if content.endswith(b"\n") or not content else content + b"\n")
        ours, base, theirs = (file.read_bytes() for file in files)
        if b"\0" in ours + base + theirs:
            return None
        # Its exit code is the number of conflicts.
        with suppress(GitFailed):
            self.run("merge-file", "--diff3", f"--marker-size={MARKER_SIZE}", *map(str, files))
        marked = files[0].read_bytes()
        return None if marked == ours else settled(path, marked, (ours, base, theirs))

    def take_folder(self, folder: Path) -> None:
        self.run("add", "--all", work_tree=folder)

    def take_changes(self, changes: Iterable[FileChange]) -> None:
        """Their content is a checkout's, and is stored as `git add` would store it."""
        for change in sorted(changes, key=lambda change: change.after is not None):
            if change.after is None:
                self.run("update-index", "--force-remove", "--", change.path)
            elif change.mode_after in _FILES:
                (file := self._work_tree / change.path).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(change.after)
                mode = "--chmod=+x" if change.mode_after == EXECUTABLE else "--chmod=-x"
                self.run("update-index", "--add", mode, "--", change.path, work_tree=self._work_tree)
            else:
                blob = self.run("hash-object", "-w", "--no-filters", str(self._file(change.after)))
                self.run("update-index", "--add", "--cacheinfo", change.mode_after, blob, change.path)

    def checked_out(self, paths: Sequence[str]) -> dict[str, bytes]:
        """These files, after git's filters and line-end attributes."""
        self._work_tree.mkdir(exist_ok=True)
        for start in range(0, len(paths), _PATHS_AT_ONCE):
            some = paths[start : start + _PATHS_AT_ONCE]
            self.run("checkout-index", "--force", "--", *some, work_tree=self._work_tree)
        return {path: (self._work_tree / path).read_bytes() for path in paths}

    @property
    def _work_tree(self) -> Path:
        return self.folder / "files"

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
    """With the content that a checkout of either side would hold."""
    changes = stored_changes(repository, old, new)

    def files(tree: str, paths: list[str]) -> dict[str, bytes]:
        if not paths:
            return {}
        with draft(repository, tree) as index:
            return index.checked_out(paths)

    before = files(old, [c.path for c in changes if c.before is not None and c.mode_before in _FILES])
    after = files(new, [c.path for c in changes if c.after is not None and c.mode_after in _FILES])
    return tuple(
        replace(c, before=before.get(c.path, c.before), after=after.get(c.path, c.after)) for c in changes
    )


def stored_changes(repository: Repository, old: str, new: str) -> tuple[FileChange, ...]:
    """With the content that git stores, which for a file in Git LFS is a pointer."""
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
