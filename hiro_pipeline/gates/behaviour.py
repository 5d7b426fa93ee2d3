"""Whether the tests that show a fix depend on what the code does."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

from hiro_pipeline.gates.contrast import FailToPassTest
from hiro_pipeline.gates.introspection import Check, idle_constants, new_files, new_names
from hiro_pipeline.gates.statements import difference
from hiro_pipeline.gates.swallowing import asserts_nothing, swallows_errors
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.runs import Activity, Raised
from hiro_pipeline.records.verdicts import Gate, GateResult

_FRAME = re.compile(r"^(.+):(\d+) in \S+$", re.MULTILINE)
_MUTABLE = (ast.List, ast.Dict, ast.Set, ast.Call)


@dataclass(frozen=True)
class _Patch:
    """What is read off the edits once, for all the witnesses."""

    edits: Sequence[FileChange]
    names: frozenset[str]
    files: frozenset[str]
    constants: frozenset[str]
    keeps_new_state: bool
    swallows_errors: bool

    @classmethod
    def of(cls, edits: Sequence[FileChange]) -> Self:
        habits = any(map(_keeps_new_state, edits)), any(map(swallows_errors, edits))
        return cls(edits, new_names(edits), new_files(edits), idle_constants(edits), *habits)


def judge_behaviour(
    fail_to_pass: Sequence[FailToPassTest],
    edits: Sequence[FileChange],
    tests: Mapping[str, bytes],
    replay_test: str | None,
) -> GateResult:
    """One sound witness is enough. `edits` is the patch less its tests; `tests` are their Python sources."""
    if liar := equal_to_anything(fail_to_pass):
        return Gate.BEHAVIOUR.failed(f"{liar} passes on a result that claims to equal anything")
    objections, patch = [], _Patch.of(edits)
    for test_shown in fail_to_pass:
        is_replay = test_shown.red.id.partition("::")[0] == replay_test
        objection = _unconnected(test_shown) if is_replay else _hollow(test_shown, patch, tests)
        if not objection:
            return Gate.BEHAVIOUR.passed(f"{test_shown.red.id} depends on what the changed code does")
        objections.append(f"{test_shown.red.id} {objection}")
    return Gate.BEHAVIOUR.failed(objections[0], "\n".join(objections))


def equal_to_anything(fail_to_pass: Sequence[FailToPassTest]) -> str | None:
    """A wildcard that the base gives out too is the target's own business."""
    for test_shown in fail_to_pass:
        red, green = test_shown.red.activity, test_shown.green.activity
        if green and green.equals_anything and not (red and red.equals_anything):
            return test_shown.green.id
    return None


def _hollow(test_shown: FailToPassTest, patch: _Patch, tests: Mapping[str, bytes]) -> str:
    activity, edits = test_shown.green.activity or Activity(), patch.edits
    sources = [edit.path for edit in edits if edit.is_python]
    failures = _failing_checks(test_shown, edits, tests)

    def fails_only_by(is_hollow: Callable[[Check], bool]) -> bool:
        return all(any(map(is_hollow, checks)) for checks in failures)

    if activity.reads_source or fails_only_by(lambda check: check.reads(sources)):
        return "reads the text of the changed code, which shows nothing of what it does"
    if fails_only_by(lambda check: check.introspects(patch.names, patch.files)):
        return "fails on the base only because a name, a file or some source text is missing"
    modules = {part for edit in edits for part in edit.path.removesuffix(".py").split("/")}
    if not (activity.calls_production or any(check.calls_into(modules) for check in chain(*failures))):
        return "calls no production code"
    if fails_only_by(lambda check: check.restates(patch.constants)):
        return "fails on the base only by the value of a constant that the changed code does not use"
    if not test_shown.holds_again and patch.keeps_new_state:
        return "passes only the first time in a process, and the patch keeps new state between calls"
    if patch.swallows_errors and _only_calls(test_shown, tests):
        return "asserts nothing, and the patch silences every exception; catch only the reported one"
    return _unconnected(test_shown)


def _only_calls(test_shown: FailToPassTest, tests: Mapping[str, bytes]) -> bool:
    bare = [asserts_nothing(*frame) for error in test_shown.red.errors for frame in _frames(error, tests)]
    return bool(bare) and all(bare) and all(error.through_production for error in test_shown.red.errors)


def _failing_checks(
    test_shown: FailToPassTest, edits: Sequence[FileChange], tests: Mapping[str, bytes]
) -> list[list[Check]]:
    """For each of its failures on the base, the statements of the patch's tests that led there."""
    if documented := [edit for edit in edits if test_shown.red.id.startswith(f"{edit.path}::")]:
        return [list(map(Check.in_doctests, documented))]
    return [[Check.at(*frame) for frame in _frames(error, tests)] for error in test_shown.red.errors]


def _frames(error: Raised, tests: Mapping[str, bytes]) -> list[tuple[bytes, int]]:
    """The source and the line of each step of its traceback that lies in these tests."""
    return [(tests[path], int(line)) for path, line in _FRAME.findall(error.traceback) if path in tests]


def _unconnected(test_shown: FailToPassTest) -> str:
    # A fix that only deletes has no line of its own, so the lines that it removes count on the base.
    if any(side and side.touches_change for side in (test_shown.red.activity, test_shown.green.activity)):
        return ""
    return "runs no line that the patch changes"


def _keeps_new_state(edit: FileChange) -> bool:
    for statement in difference(edit).added:
        match statement.node:
            case ast.Global() | ast.Nonlocal() | ast.AugAssign(target=ast.Attribute()):
                return True
            case ast.Assign(targets=[ast.Attribute(value=ast.Name(id=owner))]) if owner != "self":
                return True
            case ast.Assign(value=value) | ast.AnnAssign(value=value) if not statement.scope:
                if isinstance(value, _MUTABLE):
                    return True
            case ast.FunctionDef(args=given) | ast.AsyncFunctionDef(args=given):
                if any(isinstance(default, _MUTABLE) for default in (*given.defaults, *given.kw_defaults)):
                    return True
    return False
