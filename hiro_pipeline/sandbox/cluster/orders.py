"""What the coordinator asks of a worker, and what it gets back."""

import io
import json
import tarfile
import zlib
from dataclasses import astuple
from pathlib import Path
from typing import Self

from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.policy import Policy
from hiro_pipeline.records.record import Record, sha256
from hiro_pipeline.records.runs import Isolation, TestRun
from hiro_pipeline.records.text import name_some
from hiro_pipeline.sandbox.children import Child
from hiro_pipeline.sandbox.folders import Tree, scratch
from hiro_pipeline.sandbox.runs import Observations, Request, Selection
from hiro_pipeline.sandbox.sandbox import Sandbox


class WorkerProfile(Record):
    """What must be the same on two machines for their runs to compare."""

    pipeline_code: str
    python: str
    packages: frozenset[str]
    variables: dict[str, str]
    """A digest of each that the sandbox passes in."""

    @classmethod
    def of(cls, sandbox: Sandbox, pipeline_code: str) -> Self:
        return cls(
            pipeline_code=pipeline_code,
            python=".".join(map(str, sandbox.interpreter.version[:2])),
            packages=frozenset(name.rpartition(".")[0].lower() for name in sandbox.interpreter.packages),
            variables={name: sha256(value) for name, value in sandbox.passed_environment().items()},
        )

    def difference_from(self, coordinator: "WorkerProfile") -> str | None:
        if self.pipeline_code != coordinator.pipeline_code:
            return "it has another version of Hiro than the coordinator"
        if self.python != coordinator.python:
            return f"it has Python {self.python}, and the coordinator {coordinator.python}"
        if packages := self.packages ^ coordinator.packages:
            return f"only one of it and the coordinator has {name_some(sorted(packages))}"
        if names := {name for name, _ in self.variables.items() ^ coordinator.variables.items()}:
            return f"it and the coordinator differ in the value of {name_some(sorted(names))}"
        return None


class OrderWork(Record):
    """One of three: tests, a tool, or calls to make on each tree in turn."""

    selection: Selection | None = None
    command: tuple[str, ...] | None = None
    requests: tuple[Request, ...] = ()


class Order(Record):
    work: OrderWork
    trees: tuple[str, ...]
    """The SHA-256 of each one's archive."""
    policy: Policy
    import_paths: tuple[str, ...]
    isolation: Isolation
    profile: WorkerProfile


class OrderResult(Record):
    tests: TestRun | None = None
    child: Child | None = None
    observations: tuple[Observations, ...] = ()
    outage: str | None = None
    crash: str | None = None


def pack(tree: Tree) -> bytes:
    """The same files always give the same bytes. The changes go apart, as a build must know them."""
    content = io.BytesIO()
    with scratch() as folder, tarfile.open(fileobj=content, mode="w") as archive:
        Tree(tree.export).copy_to(folder / "export")
        (folder / "changes.json").write_text(json.dumps(list(map(astuple, tree.changes)), default=bytes.hex))
        for name in ("export", "changes.json"):
            archive.add(folder / name, name, filter=_anonymous)
    return zlib.compress(content.getbuffer(), level=1)


def unpack(packed: bytes, folder: Path) -> Tree:
    with tarfile.open(fileobj=io.BytesIO(zlib.decompress(packed))) as archive:
        # Python 3.14 would by default refuse a link that leaves the tree. Filters came with 3.11.4.
        archive.extraction_filter = getattr(tarfile, "tar_filter", None)
        archive.extractall(folder)
    changes = (
        FileChange(path, _content(before), _content(after), *modes)
        for path, before, after, *modes in json.loads((folder / "changes.json").read_bytes())
    )
    return Tree(folder / "export", tuple(changes))


def _content(digits: str | None) -> bytes | None:
    return None if digits is None else bytes.fromhex(digits)


def _anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.mtime = entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry
