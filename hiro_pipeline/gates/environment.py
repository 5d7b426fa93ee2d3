"""Telling an environment in which the tests cannot run from a patch whose tests fail."""

import re

from hiro_pipeline.gates.paired.idle_tests import why_none_ran
from hiro_pipeline.records.errors import RetryLater, RetryOrSetAside
from hiro_pipeline.records.layout import is_test_module
from hiro_pipeline.records.runs import TestRun
from hiro_pipeline.sandbox.folders import Tree, files_in
from hiro_pipeline.sandbox.runner import Runner
from hiro_pipeline.sandbox.runs import Selection

_REMEDY = "`hiro doctor` looks for the remedy"
_MISSING_PACKAGE = re.compile(r"No module named '(\w+)'")


def ensure_some_ran(baseline: TestRun, candidate: TestRun) -> None:
    if not baseline.fault and (cause := why_none_ran(baseline)) and why_none_ran(candidate):
        raise _outage(cause)


def ensure_suite_can_run(runner: Runner, base: Tree) -> None:
    """It costs a run of the suite, so it is asked only after something else could not run."""
    has_tests = any(map(is_test_module, files_in(base.export)))
    if has_tests and (cause := why_none_ran(runner.tests(base, Selection(runner.policy.regression)))):
        raise _outage(cause)


def ensure_contract_can_run(
    runner: Runner, base: Tree, baseline: TestRun, candidate: TestRun, *, built: bool
) -> None:
    cause = why_none_ran(candidate)
    if not (cause and why_none_ran(baseline)):
        return
    ensure_suite_can_run(runner, base)
    # A builder can be told, and write a test that does without the package.
    if not built and (missing := _MISSING_PACKAGE.search(cause)) and _imports(base, missing[1]):
        raise RetryOrSetAside(
            f"its tests need {missing[1]}, which the base imports and the interpreter lacks; {_REMEDY}"
        )


def _imports(base: Tree, package: str) -> bool:
    statement = re.compile(rf"(?m)^(import|from) {package}\b".encode())
    return any(map(statement.search, base.read(lambda path: path.endswith(".py")).values()))


def _outage(cause: str) -> RetryLater:
    return RetryLater(
        f"none of the base's own tests can run here, so no patch can be judged: {cause}; {_REMEDY}"
    )
