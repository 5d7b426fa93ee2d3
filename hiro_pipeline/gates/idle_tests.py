"""Tests that pass on neither side. Where that is all of them, the environment is at fault, not the patch."""

import re

from hiro_pipeline.gates.paired_tests import Pair
from hiro_pipeline.gates.promises.suite_source import SuiteSource
from hiro_pipeline.records.errors import RetryLater, RetryOrSetAside
from hiro_pipeline.records.layout import is_test_module
from hiro_pipeline.records.runs import Raised, TestResult, TestRun
from hiro_pipeline.records.text import clip, one_line
from hiro_pipeline.sandbox.folders import Tree, files_in
from hiro_pipeline.sandbox.runner import Runner
from hiro_pipeline.sandbox.runs import Selection

_REFUSALS = {"ImportError", "OSError", "SubprocessError"}
# What differs from run to run: paths, addresses and ids, times, and long numbers such as ports.
_UNSTEADY = re.compile(r"[^\s/]*/\S*|\b(0x)?[0-9a-f-]{8,}\b|\d+:\d+[\d:.]*|\d+\.\d{3,}|\d{4,}")


_REMEDY = "`hiro doctor` looks for the remedy"
_MISSING_PACKAGE = re.compile(r"No module named '(\w+)'")


def is_refused(error: Raised | None) -> bool:
    """Whether it is the machine that lacks something."""
    return error is not None and not _REFUSALS.isdisjoint(error.lineage)


def why_none_ran(run: TestRun) -> str | None:
    if run.fault:
        return None if run.broke_off and run.tests else run.fault
    if not run.tests or not all(map(_could_not_run, run.tests)):
        return None
    first = next(iter(run.having("failed")), run.tests[0])
    fate = f"fails with {clip(one_line(str(first.errors[0])), 300)}" if first.errors else "is skipped"
    return f"{first.id} {fate}"


def _could_not_run(test: TestResult) -> bool:
    if test.outcome == "failed":
        return test.phase in ("collect", "setup") or all(map(is_refused, test.errors))
    return test.outcome == "skipped" and not test.expected_to_fail


def size_of(test: TestResult, source: SuiteSource) -> int:
    """A module that was never collected stands for all the tests that are written in it."""
    return max(1, sum(reading.rows for reading in source.readings(test))) if test.phase == "collect" else 1


def names_used_by(test: TestResult, source: SuiteSource) -> set[str]:
    """A doctest has no source to read, and stands for the function that it documents."""
    readings = source.readings(test)
    return {name for r in readings for name in r.names} if readings else {test.function.rpartition(".")[2]}


def fails_otherwise(pair: Pair) -> bool:
    return _ending(pair.before) != _ending(pair.after)


def _ending(test: TestResult | None) -> list[tuple[str, str]]:
    errors = test.errors if test else ()
    return [(error.raised_at.rpartition(" in ")[2], _UNSTEADY.sub("", str(error))) for error in errors]


def is_a_known_bug(test: TestResult) -> bool:
    """It fails with nothing but the project's own code at work, as it would anywhere."""
    is_self_contained = test.activity is not None and not test.activity.looks_outside
    return is_self_contained and bool(test.errors) and not any(map(is_refused, test.errors))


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
