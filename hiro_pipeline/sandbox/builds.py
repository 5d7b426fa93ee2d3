"""Building a tree with `target.build`, and keeping what was made for trees with the same inputs."""

import json
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.layout import FileChange, is_test_module
from hiro_pipeline.records.policy import Policy, TargetPolicy
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.text import clip, one_line
from hiro_pipeline.sandbox.children import Child
from hiro_pipeline.sandbox.folders import Tree, files_in

if TYPE_CHECKING:
    from hiro_pipeline.sandbox.sandbox import RunFolder

_KEPT = 16
_DAY = 86_400
_SELDOM_BUILT = (".py", ".md", ".rst")

Opener = Callable[[Tree], AbstractContextManager["RunFolder"]]


class BaseDoesNotBuild(RetryLater):
    pass


@dataclass(frozen=True)
class BuiltTree:
    products: Path | None = None
    """Holds the files that the build made or rewrote."""
    read: frozenset[str] = frozenset()
    failure: Child | None = None

    @property
    def fault(self) -> str | None:
        if self.failure is None:
            return None
        lines = self.failure.output.strip().splitlines()
        errors = [line for line in lines if "error" in line.lower()]
        return f"target.build {self.failure.ending}: {clip(one_line(' '.join(errors or lines[-3:])), 300)}"

    def compiles(self, path: str) -> bool:
        """A Python file may be read only for its version number, so it needs an extension beside it."""
        if self.products is None or path not in self.read:
            return False
        file = self.products / path
        return file.suffix != ".py" or any(file.parent.glob(f"{file.stem}.*so"))

    def lay_over(self, tree: Path) -> None:
        for path in files_in(self.products) if self.products else ():
            # The tree may have a link where the build left a folder.
            if self.products and (file := tree / path).parent.resolve().is_relative_to(tree):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.unlink(missing_ok=True)
                shutil.copy(self.products / path, file)


@dataclass(frozen=True)
class Builds:
    """Only the export's own build says which files are inputs, so no patch can decide what another gets."""

    target: TargetPolicy
    seconds: float
    folder: Path
    _exports: dict[Path, str] = field(default_factory=dict, init=False, compare=False)
    _failed: dict[str, BuiltTree] = field(default_factory=dict, init=False, compare=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False, compare=False)

    @classmethod
    def under(cls, policy: Policy, home: Path) -> "Builds | None":
        return (
            cls(policy.target, policy.suites.timeout_seconds, home / "builds")
            if policy.target.build
            else None
        )

    def of(self, tree: Tree, opener: Opener, surroundings: str) -> BuiltTree:
        """`surroundings` stands for all else that can change the result, such as the interpreter."""
        with self._lock:
            base = self._once(Tree(tree.export), opener, surroundings)
            if base.fault:
                raise BaseDoesNotBuild(f"without any patch, {base.fault}")
            return self._once(replace(tree, changes=_inputs(tree, base.read)), opener, surroundings)

    def _once(self, tree: Tree, opener: Opener, surroundings: str) -> BuiltTree:
        if tree.export not in self._exports:
            self._exports[tree.export] = _digest_of(tree.export)
        changes = [(c.path, c.mode_after, c.after is not None and sha256(c.after)) for c in tree.changes]
        key = sha256(json.dumps([self.target.build, surroundings, self._exports[tree.export], changes]))
        entry = self.folder / key
        if key not in self._failed and not entry.exists():
            with opener(tree) as run_folder:
                if failure := self._build(tree, run_folder, entry):
                    self._failed[key] = BuiltTree(failure=failure)
        if key in self._failed:
            return self._failed[key]
        os.utime(entry)
        return BuiltTree(entry / "products", frozenset(json.loads((entry / "read.json").read_bytes())))

    def _build(self, tree: Tree, run_folder: "RunFolder", entry: Path) -> Child | None:
        root, sample = run_folder.tree, run_folder.folder / "sample"
        times = self._backdate(root, tree)
        # A file's access time shows whether the build read it, on a disk that keeps such times.
        sample.write_bytes(b"read")
        os.utime(sample, (0, 1))
        keeps_times = bool(sample.read_bytes() and sample.stat().st_atime)
        child = run_folder.run_tool(self.target.build or (), self.seconds)
        if child.exit_code or child.timed_out:
            return child
        now = {path: (root / path).stat() for path in _plain_files(root)}
        read = [path for path in times if not keeps_times or path not in now or now[path].st_atime]
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=self.folder))
        (draft / "read.json").write_text(json.dumps(read))
        for path, status in now.items():
            if status.st_mtime != times.get(path) and "__pycache__" not in Path(path).parts:
                (draft / "products" / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(root / path, draft / "products" / path)
        # Another process may have made the same meanwhile.
        with suppress(OSError):
            draft.rename(entry)
        for old in sorted(self.folder.iterdir(), key=os.path.getmtime)[:-_KEPT]:
            self._discard(old)
        return None

    def _discard(self, entry: Path) -> None:
        """Renamed first, so that half an entry is never taken for a whole one."""
        with suppress(OSError):
            shutil.rmtree(entry.rename(entry.with_suffix(".old")))

    def _backdate(self, root: Path, tree: Tree) -> dict[str, float]:
        """Tools like make go by age: what is carried must look stale, and what is changed new."""
        matches = [match for pattern in self.target.carry for match in (root / pattern, *root.glob(pattern))]
        changed, today = {change.path for change in tree.changes}, int(time.time())
        times: dict[str, float] = {}
        for path in _plain_files(root):
            is_carried = any(map((root / path).is_relative_to, matches))
            times[path] = today - _DAY * (1 if path in changed else 3 if is_carried else 2)
            os.utime(root / path, (0, times[path]))
        return times


def _inputs(tree: Tree, read: frozenset[str]) -> tuple[FileChange, ...]:
    """The changes to build with: none, where the export's own build serves."""
    latest = {change.path: change for change in tree.changes}
    changes = tuple(latest[path] for path in sorted(latest) if path in read or not is_test_module(path))

    def matters(change: FileChange) -> bool:
        is_an_edit = change.after is not None and (tree.export / change.path).is_file()
        return change.path in read or not (is_an_edit and change.path.endswith(_SELDOM_BUILT))

    return changes if any(map(matters, changes)) else ()


def _plain_files(root: Path) -> Iterator[str]:
    """A link counts as the file that it leads to, unless that lies outside."""
    return (path for path in files_in(root) if (root / path).resolve().is_relative_to(root))


def _digest_of(export: Path) -> str:
    files = ((path, export / path) for path in _plain_files(export.resolve()))
    return sha256(
        json.dumps([(path, file.stat().st_mode, sha256(file.read_bytes())) for path, file in files])
    )
