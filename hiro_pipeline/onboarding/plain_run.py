"""Running the tests as their owner would, to find those that come out otherwise in the sandbox."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hiro_pipeline.git.repository import own_environment
from hiro_pipeline.onboarding.collecting import known_remedy
from hiro_pipeline.onboarding.diagnosis import Diagnosis, ok, warning
from hiro_pipeline.onboarding.settings import text_of
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.policy import POLICY_FILE
from hiro_pipeline.records.runs import TestResult, TestRun
from hiro_pipeline.records.text import clip, count
from hiro_pipeline.sandbox.children import Child, Limits, run_child
from hiro_pipeline.sandbox.runs import Selection, run_tests
from hiro_pipeline.sandbox.sandbox import RunFolder

_NAME = "plain run"
_MOST_NAMED = 50
_ALWAYS_SET = {"PATH", "HOME", "TMPDIR", "LANG", "PYTHONPATH", "PYTHONHASHSEED"}
_NOT_COLLECTED = (
    "If such tests are made from files that git ignores, name those in target.carry; "
    "if from files that are not committed, commit them."
)
_UNKNOWN = "See target.carry, and sandbox.env, pass_env, mounts and hosts."


class CheckoutFolder(RunFolder):
    """Runs in the user's checkout, unconfined, with the user's environment."""

    @property
    def tree_seen_as(self) -> Path:
        return self.sandbox.checkout

    def run_python(self, arguments: Sequence[str], seconds: float) -> Child:
        sandbox, python = self.sandbox, self.sandbox.interpreter.executable
        paths = [*(sandbox.checkout / path for path in sandbox.import_paths), self.folder / "lib"]
        environment = {
            **sandbox.environment(),
            **own_environment(),
            "PATH": os.pathsep.join([str(Path(python).parent), *os.get_exec_path()]),
            "PYTHONPATH": os.pathsep.join(map(str, paths)),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONHASHSEED": "0",
        }
        command = [python, *arguments, "-o", f"cache_dir={self.folder / 'cache'}"]
        return run_child(command, sandbox.checkout, environment, Limits(seconds))


def compare_with_a_plain_run(workspace: Workspace, confined: TestRun) -> Iterator[Diagnosis]:
    if not _is_the_branch(workspace):
        detail = f"there was none, since the checkout differs from {workspace.branch}"
        yield warning(
            _NAME, detail, f"Check out {workspace.branch}, with no changes, to compare the sandbox with it."
        )
        return
    workspace.project.say("Running the tests in the checkout, outside the sandbox")
    runner, policy = workspace.runner, workspace.policy
    with runner.sandbox.source_folder(workspace.base) as source:
        folder = CheckoutFolder(source.sandbox, source.folder)
        plain = run_tests(folder, runner.layout, Selection(policy.regression), policy.suites.timeout_seconds)
    if not plain.having("passed"):
        detail = (
            f"no test passes in the checkout either: {plain.fault}"
            if plain.fault
            else "no test passes in the checkout"
        )
        yield warning(
            _NAME, runner.sandbox.redact(detail), "Make `python -m pytest` work there, to compare the two."
        )
    else:
        yield from _differences(workspace, plain, confined)


def _is_the_branch(workspace: Workspace) -> bool:
    """Anything else may be a patch that nobody has accepted, which must not run unconfined."""
    changed = workspace.repository.text("diff", "--name-only", "-z", workspace.head, "--").split("\0")
    return set(changed) <= {POLICY_FILE, ""}


def _differences(workspace: Workspace, plain: TestRun, confined: TestRun) -> Iterator[Diagnosis]:
    inside = {test.id: test for test in confined.tests}
    by_cause: dict[tuple[str, str], list[str]] = {}
    for test in plain.tests:
        # A file that does not collect stands for all its tests.
        other = inside.get(test.id) or inside.get(test.id.partition("::")[0])
        if other is None or other.outcome != test.outcome:
            how = (
                f"{test.outcome} in the checkout, but {other.outcome if other else 'missing'} in the sandbox"
            )
            by_cause.setdefault((how, _remedy(workspace, test, other)), []).append(test.id)
    for (how, remedy), names in by_cause.items():
        more = f", and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        yield warning(
            _NAME, f"{count(len(names), 'test')} {how}: {', '.join(names[:_MOST_NAMED])}{more}", remedy
        )
    if not by_cause:
        yield ok(_NAME, f"{count(len(plain.tests), 'test')} came out the same outside the sandbox")


def _remedy(workspace: Workspace, outside: TestResult, inside: TestResult | None) -> str:
    if inside is None:
        return _NOT_COLLECTED
    if inside.outcome == "passed":
        return "The cause lies in your checkout or your environment, and does not affect Hiro."
    error = inside.errors[0] if inside.errors else None
    if error and (known := known_remedy(workspace, f"{error.name}: {error.message}")):
        return known
    source = text_of(workspace.base.export / outside.id.partition("::")[0])
    withheld = os.environ.keys() - _ALWAYS_SET - workspace.runner.sandbox.environment().keys()
    if names := sorted(withheld.intersection(re.findall(r"""["']([A-Z][A-Z0-9_]+)["']""", source))):
        return f"Its file names {', '.join(names)}: set that in sandbox.env, or name it in sandbox.pass_env."
    return f"It says {clip(str(error), 200)}. {_UNKNOWN}" if error else _UNKNOWN
