"""Tests that pass on neither side. Outside the sandbox they may pass, and the patch may break them."""

import re

from hiro_pipeline.gates.paired.suite_source import SuiteSource
from hiro_pipeline.gates.pairing import Pair
from hiro_pipeline.records.runs import Raised, TestResult, TestRun
from hiro_pipeline.records.text import clip, one_line

_REFUSALS = {"ImportError", "OSError", "SubprocessError"}
# What differs from run to run: paths, addresses and ids, times, and long numbers such as ports.
_UNSTEADY = re.compile(r"[^\s/]*/\S*|\b(0x)?[0-9a-f-]{8,}\b|\d+:\d+[\d:.]*|\d+\.\d{3,}|\d{4,}")


def is_refused(error: Raised | None) -> bool:
    """Whether it is the machine that lacks something."""
    return error is not None and not _REFUSALS.isdisjoint(error.lineage)


def why_none_ran(run: TestRun) -> str | None:
    if run.fault:
        return None if run.broke_off else run.fault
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


def names_in(test: TestResult, source: SuiteSource) -> set[str]:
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
