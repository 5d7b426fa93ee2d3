"""Why a target's tests do not collect, and what would mend it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hiro_pipeline.project import Workspace
from hiro_pipeline.records.runs import TestRun
from hiro_pipeline.records.text import name_some
from hiro_pipeline.sandbox.folders import files_in
from hiro_pipeline.sandbox.runs import Selection

_MISSING_MODULE = re.compile(r"No module named '([\w.]+)'")
_MISSING_NAME = re.compile(r"cannot import name '(\w+)' from (?:partially initialized module )?'([\w.]+)'")
_MISSING_FILE = re.compile(r"No such file or directory: '(?:[^']*?/tree/)?([^'/][^']*)'")
_REMEDIES = {
    r"not from the tree under test": "Add the folder that holds that package to target.import_paths.",
    r"unrecognized arguments|Unknown config option|Missing required plugins|not found in `markers`": (
        "Install the pytest plugins that the project's settings use into {python}."
    ),
    r"file or directory not found: (.* .*)": (
        'There is no path "{0}". Give each pytest argument as an entry of its own, as ["tests", "-x"].'
    ),
    r"file or directory not found: (.*)": "There is no path {0}. Commit it, or correct it in hiro.toml.",
    r"PackageNotFoundError|DistributionNotFound": "Install the project into {python}: `pip install -e .`.",
    r"KeyError: '([A-Z][A-Z0-9_]+)'": (
        "If {0} is an environment variable, set it in sandbox.env or name it in sandbox.pass_env."
    ),
    r"settings are not configured|Apps aren't loaded yet": (
        "Install pytest-django into {python}, and set DJANGO_SETTINGS_MODULE in sandbox.env."
    ),
    r"ImportPathMismatchError|import file mismatch|Plugin already registered": (
        "List each folder of tests in target.tests and in suites.regression, so that each runs by itself."
    ),
    r"(?i)connection refused|network is unreachable|name resolution|connect call failed|could not connect": (
        'List the server in sandbox.hosts, such as "localhost:5432".'
    ),
    r"No such file or directory: '(/(?!hiro/|tmp/)[^']+)'": "Name {0}, or its folder, in sandbox.mounts.",
    r"Read-only file system": "A test may write only in the tree, its home and TMPDIR.",
    r"Command '.*\bgit\b": "The sandbox has no git history or index. Leave such tests out with --deselect.",
    r"was stopped after": "Raise suites.timeout_seconds, or narrow suites.regression.",
}
_LAST_RESORT = (
    "Run `{python} -m pytest` in a fresh clone. If it works there, the tests need something that the sandbox "
    "withholds: see target.carry, and sandbox.env, pass_env, mounts and hosts."
)


@dataclass(frozen=True)
class CollectionFault:
    cause: str
    remedy: str
    extent: float
    """How many files do not collect. Infinite where pytest did not get that far."""


def trouble_collecting(workspace: Workspace, arguments: Sequence[str]) -> CollectionFault | None:
    return trouble_in(workspace, workspace.runner.tests(workspace.base, Selection(arguments, only=())))


def trouble_in(workspace: Workspace, run: TestRun) -> CollectionFault | None:
    if broken := [test for test in run.having("failed") if test.phase == "collect"]:
        error = broken[0].errors[0].message
        gist = error.partition("\n")[0].removeprefix("E").strip()
        cause = f"{name_some(test.id for test in broken)} cannot be collected: {gist}"
        way_round = f' Or leave it out, with "--ignore={broken[0].id}" among the pytest arguments.'
        return CollectionFault(cause, _remedy(workspace, error) + way_round * (len(broken) == 1), len(broken))
    if run.fault:
        return CollectionFault(run.fault, _remedy(workspace, f"{run.fault}\n{run.output}"), float("inf"))
    return None


def _remedy(workspace: Workspace, error: str) -> str:
    return known_remedy(workspace, error) or _LAST_RESORT.format(
        python=workspace.runner.sandbox.interpreter.executable
    )


def known_remedy(workspace: Workspace, error: str) -> str | None:
    python = workspace.runner.sandbox.interpreter.executable
    if missing := _MISSING_MODULE.search(error):
        return _for_a_module(workspace, missing[1], python)
    if (name := _MISSING_NAME.search(error)) and (left := _left_behind(workspace, f"{name[2]}.{name[1]}")):
        return _for_a_file(workspace, left)
    if (file := _MISSING_FILE.search(error)) and _is_left_behind(workspace, file[1]):
        return _for_a_file(workspace, file[1])
    for sign, remedy in _REMEDIES.items():
        if found := re.search(sign, error):
            return remedy.format(*found.groups(), python=python)
    return None


def _for_a_module(workspace: Workspace, module: str, python: str) -> str:
    package = module.partition(".")[0]
    if left := _left_behind(workspace, module):
        return _for_a_file(workspace, left)
    homes = {
        str(place.parent)
        for file in map(Path, files_in(workspace.base.export))
        for place in (file.with_suffix(""), *file.parents)
        if file.suffix == ".py" and place.name == package
    }
    if homes & set(workspace.runner.sandbox.import_paths):
        return (
            f"If building the project generates {module}, set target.build. Or install the project into "
            f"{python} with `pip install -e .`, and name the generated file in target.carry."
        )
    if homes:
        return f'Add "{min(homes, key=len)}" to target.import_paths.'
    return (
        f"Install what provides {package} into {python}, or set target.python to an interpreter that has it."
    )


def _left_behind(workspace: Workspace, module: str) -> str | None:
    """The module's file or folder, where the checkout has it and the branch does not."""
    root, path = workspace.root, module.replace(".", "/")
    places = (
        place.relative_to(root)
        for folder in workspace.runner.sandbox.import_paths
        for pattern in (f"{path}.py", f"{path}.*so", path)
        for place in (root / folder).glob(pattern)
    )
    return next((place for place in map(str, places) if _is_left_behind(workspace, place)), None)


def _is_left_behind(workspace: Workspace, path: str) -> bool:
    return os.path.lexists(workspace.root / path) and not os.path.lexists(workspace.base.export / path)


def _for_a_file(workspace: Workspace, path: str) -> str:
    repository = workspace.repository
    if repository.ask("ls-files", "--others", "--ignored", "--exclude-standard", "--", path):
        return f'git ignores {path}, so add "{path}" to target.carry.'
    return f"Commit {path} on {workspace.branch}: only committed files are tested."
