"""Running pytest on a tree, and believing only a whole, consistent receipt."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from hiro_pipeline.domain.layout import Layout
from hiro_pipeline.domain.runs import Raised, TestResult, TestRun
from hiro_pipeline.domain.text import clip, count, one_line
from hiro_pipeline.execution.receipts import Receipt, run_job
from hiro_pipeline.execution.sandbox import Room, Sandbox

_PASSED, _FAILED, _INTERNAL_ERROR, _BAD_USAGE, _NOTHING_COLLECTED = 0, 1, 3, 4, 5
_USAGE_ERROR = re.compile(r"ERROR: (?!usage:)|.*: error: ")


@dataclass(frozen=True)
class Selection:
    """Which tests to run, and how closely to watch them."""

    arguments: Sequence[str]
    only: Sequence[str] | None = None
    """Test ids."""
    files: Sequence[str] | None = None
    """What to collect in place of the paths among the arguments, whose options stay."""
    contract: Sequence[str] | None = None
    """Files, classes and functions whose tests are marked as the contract. Turns tracing on."""
    contract_only: bool = False
    replay_test: str | None = None
    """A file whose tests run even where the project's `-m` or `-k` would leave them out."""
    changed_lines: Mapping[str, Sequence[int]] = field(default_factory=dict)
    hang_seconds: float | None = None
    rounds: int = 1
    """How often quick tests are run in the one process. Later rounds only show which are unsteady."""


def run_tests(room: Room, layout: Layout, selection: Selection, seconds: float) -> TestRun:
    tree = room.seen_as / "tree"
    pytest = ["-m", "pytest", "-p", "hiro_inside.plugin", f"--rootdir={tree}", f"--confcutdir={tree}"]
    arguments = [*pytest, "--color=no", "--tb=short", *selection.arguments]
    receipt = run_job(room, layout, arguments, asdict(selection), seconds)
    at_import = any(line.touched_at_import for line in receipt.lines)
    tests = tuple(_finish(line.test, at_import, room.sandbox) for line in receipt.lines if line.test)
    again = [(line.again.id, line.again.outcome) for line in receipt.lines if line.again]
    first = {(test.id, test.outcome) for test in tests}
    return TestRun(
        rounds=1 + len(again) // max(len(tests), 1),
        unsteady=tuple(sorted({name for name, _ in set(again) - first})),
        tests=tests,
        probes_at_import=tuple(probe for line in receipt.lines for probe in line.probes_at_import),
        fault=_fault(receipt, tests),
        broke_off=not receipt.is_whole and receipt.child.exit_code != _BAD_USAGE,
        output=clip(receipt.child.output, 8000),
        seconds=receipt.child.seconds,
    )


def _finish(test: TestResult, touched_at_import: bool, sandbox: Sandbox) -> TestResult:
    activity = test.activity and test.activity.model_copy(
        update={
            "touches_change": test.activity.touches_change or touched_at_import,
            "handled": _redacted(test.activity.handled, sandbox),
        }
    )
    errors = _redacted(test.errors, sandbox)
    return test.model_copy(update={"id": sandbox.redact(test.id), "errors": errors, "activity": activity})


def _redacted(errors: Sequence[Raised], sandbox: Sandbox) -> tuple[Raised, ...]:
    return tuple(error.model_copy(update={"message": sandbox.redact(error.message)}) for error in errors)


def _fault(receipt: Receipt, tests: Sequence[TestResult]) -> str | None:
    child = receipt.child
    collected = next((line.collected for line in receipt.lines if line.collected is not None), None)
    if collected is None or child.exit_code in (_INTERNAL_ERROR, _BAD_USAGE):
        lines = child.output.strip().splitlines()
        errors = [line for line in lines if _USAGE_ERROR.match(line)]
        said = clip(one_line("\n".join(errors or lines[-4:])), 300)
        return f"pytest {child.ending} before it could run the tests: {said}"
    if not receipt.is_whole:
        last = next((line.started for line in reversed(receipt.lines) if line.started), "collection")
        return f"pytest {child.ending} during {last}"
    reported = [test.id for test in tests if test.phase != "collect"]
    if len(reported) != len(collected):
        return f"pytest collected {count(len(collected), 'test')} but reported on {len(reported)}"
    # The reverse is no contradiction: a coverage threshold fails a run in which every test passed.
    if child.exit_code == _PASSED and any(test.outcome == "failed" and not test.subtest for test in tests):
        return "pytest exited with 0 although tests failed"
    if child.exit_code not in (_PASSED, _FAILED, _NOTHING_COLLECTED) and not child.timed_out:
        return f"pytest {child.ending}"
    return receipt.foreign_fault
