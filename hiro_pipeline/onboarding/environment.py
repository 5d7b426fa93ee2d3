"""Finding an interpreter, and the ignored files, with which a target's tests collect."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pathspec import GitIgnoreSpec

from hiro_pipeline.onboarding.collecting import CollectionFault, trouble_collecting
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.sandbox.interpreter import BadInterpreter

_MOST_TRIED_ONE_BY_ONE = 12
_NEVER_CARRIED = GitIgnoreSpec.from_lines(
    [".*", "__pycache__/", "*.pyc", "*.log", "*~", "*.pem", "*.key", "node_modules/", "site-packages/"]
)


@dataclass(frozen=True)
class CollectionRun:
    workspace: Workspace
    trouble: CollectionFault | None

    @property
    def extent(self) -> float:
        return self.trouble.extent if self.trouble else 0


def best_environment(workspace: Workspace, folders: Sequence[str]) -> CollectionRun:
    """The first interpreter under which all tests collect, or else the one that comes closest."""
    ignored, collections = _ignored_files(workspace, folders), []
    for python in dict.fromkeys(_interpreters(workspace.root)):
        workspace.project.say(f"Collecting the tests with {python}")
        try:
            collections.append(_with_fewest_files(_collect(workspace, python=python), ignored))
        except BadInterpreter as fault:
            workspace.project.say(f"Passed over: {fault}")
        if collections and not collections[-1].trouble:
            break
    if not collections:
        raise InputError("no Python with pytest was found; make a .venv that has it, and try again")
    return min(collections, key=lambda collection: collection.extent)


def _interpreters(root: Path) -> Iterator[str]:
    own = sorted(marker.parent.name for marker in root.glob("*/pyvenv.cfg"))
    for name in sorted(own, key=lambda name: name != ".venv"):
        yield f"{name}/bin/python"
    for prefix in filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX"))):
        yield (
            os.path.relpath(python, root)
            if (python := Path(prefix, "bin/python")).is_relative_to(root)
            else str(python)
        )
    if (python3 := shutil.which("python3")) and Path(python3).parent != Path(sys.executable).parent:
        yield python3
    yield sys.executable


def _ignored_files(workspace: Workspace, folders: Sequence[str]) -> tuple[str, ...]:
    listing = workspace.repository.text(
        "ls-files", "--others", "--ignored", "--exclude-standard", "-z", "--", *folders
    )
    return tuple(path for path in listing.split("\0")[:-1] if not _NEVER_CARRIED.match_file(path))


def _with_fewest_files(bare: CollectionRun, ignored: tuple[str, ...]) -> CollectionRun:
    """Ignored files may be private, so only those that make a difference are carried."""
    if (
        not (bare.trouble and ignored)
        or (best := _collect(bare.workspace, carry=ignored)).extent >= bare.extent
    ):
        return bare
    for group in _groups(ignored):
        rest = tuple(path for path in best.workspace.policy.target.carry if path not in group)
        if rest and (without := _collect(bare.workspace, carry=rest)).extent <= best.extent:
            best = without
    return best


def _groups(paths: Sequence[str]) -> list[set[str]]:
    """Each try costs a run of pytest, so many files are tried by their kind."""
    if len(paths) <= _MOST_TRIED_ONE_BY_ONE:
        return [{path} for path in paths]
    suffixes = sorted({Path(path).suffix for path in paths})
    return [{path for path in paths if Path(path).suffix == suffix} for suffix in suffixes]


def _collect(workspace: Workspace, **changes: object) -> CollectionRun:
    target = workspace.policy.target.model_copy(update=changes)
    workspace = replace(workspace, policy=workspace.policy.model_copy(update={"target": target}))
    with workspace:
        return CollectionRun(
            workspace, trouble_collecting(workspace, workspace.policy.suites.regression or ())
        )
