"""Finding an interpreter, and the ignored files, with which a target's tests collect."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pathspec import GitIgnoreSpec

from hiro_pipeline.git.repository import own_environment
from hiro_pipeline.onboarding.collecting import CollectionFault, trouble_collecting
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.sandbox.builds import BaseDoesNotBuild
from hiro_pipeline.sandbox.children import Limits, run_child
from hiro_pipeline.sandbox.interpreter import BadInterpreter

_ACTIVE = ("VIRTUAL_ENV", "CONDA_PREFIX")
_MANAGERS = {"poetry.lock": ("poetry", "env", "info", "--executable"), "Pipfile.lock": ("pipenv", "--py")}
_MOST_TRIED_ONE_BY_ONE = 12
_NEVER_CARRIED = GitIgnoreSpec.from_lines(
    [".*", "__pycache__/", "*.pyc", "*.log", "*~", "*.pem", "*.key", "node_modules/", "site-packages/"]
)


@dataclass(frozen=True)
class CollectionRun:
    workspace: Workspace
    trouble: CollectionFault | None
    unbuilt: str | None = None
    """Why the build that the project seems to need is left out."""

    @property
    def extent(self) -> float:
        return self.trouble.extent if self.trouble else 0


def best_environment(workspace: Workspace, folders: Sequence[str]) -> CollectionRun:
    """The first interpreter under which all tests collect, or else the one that comes closest.

    A project that has an environment gets no other: one that happens to work would have other versions.
    """
    ignored, collections = _ignored_files(workspace, folders), []
    own = list(_own_interpreters(workspace.root))
    for python in dict.fromkeys(own or _other_interpreters(workspace.root)):
        workspace.project.say(f"Collecting the tests with {python}")
        try:
            collections.append(_with_fewest_files(_built_if_possible(workspace, python), ignored))
        except BadInterpreter as fault:
            workspace.project.say(f"Passed over: {fault}")
        if collections and not collections[-1].trouble:
            break
    if own and not collections:
        raise InputError(
            f"the project's {own[0]} cannot run its tests; install pytest 7 or later there, and try again"
        )
    if not collections:
        raise InputError("no Python with pytest was found; make a .venv that has it, and try again")
    return min(collections, key=lambda collection: collection.extent)


def _own_interpreters(root: Path) -> Iterator[str]:
    inside = sorted(marker.parent.name for marker in root.glob("*/pyvenv.cfg"))
    folders = [os.environ.get("UV_PROJECT_ENVIRONMENT"), *sorted(inside, key=lambda name: name != ".venv")]
    pythons = [f"{folder}/bin/python" for folder in filter(None, folders)]
    for lock, command in _MANAGERS.items():
        if (root / lock).exists() and shutil.which(command[0]):
            # Inside an active environment, they would answer with that one.
            variables = {name: value for name, value in own_environment().items() if name not in _ACTIVE}
            child = run_child(command, root, variables, Limits(60))
            pythons += [line for line in child.output.splitlines() if re.fullmatch(r"/.*/python[\d.]*", line)]
    return (python for python in pythons if (root / python).exists())


def _other_interpreters(root: Path) -> Iterator[str]:
    for prefix in filter(None, map(os.environ.get, _ACTIVE)):
        yield (
            os.path.relpath(python, root)
            if (python := Path(prefix, "bin/python")).is_relative_to(root)
            else str(python)
        )
    if (python3 := shutil.which("python3")) and Path(python3).parent != Path(sys.executable).parent:
        yield python3
    yield sys.executable


def _built_if_possible(workspace: Workspace, python: str) -> CollectionRun:
    try:
        return _collect(workspace, python=python)
    except BaseDoesNotBuild as fault:
        return replace(_collect(workspace, python=python, build=None), unbuilt=str(fault))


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
    return replace(best, unbuilt=bare.unbuilt)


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
