"""The screens that read source take time in proportion to it, whatever its shape."""

import gc
from time import process_time

import pytest

from hiro_pipeline.gates.behaviour.gate import judge_behaviour
from hiro_pipeline.gates.contrast.contract import changed_tests
from hiro_pipeline.gates.contrast.gate import FailToPassTest
from hiro_pipeline.gates.generality.branches import with_arms_noted
from hiro_pipeline.gates.paired_tests import pair_up
from hiro_pipeline.gates.promises.gate import weakened
from hiro_pipeline.gates.promises.suite_source import SuiteSource
from hiro_pipeline.gates.safety import judge_safety
from hiro_pipeline.gates.statements import matches
from hiro_pipeline.gates.tested import names_for
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.policy import Policy
from hiro_pipeline.records.runs import Activity, Raised, TestResult, TestRun

POLICY = Policy(target={"editable": ["shop.py"]})
# The start of a file, one of its many rows, and its end. The patch changes `v` in every fourth row.
SHAPES = {
    "many functions": ("import m\n", "def test_{n}(x):\n    y = m.a{n}\n    assert y == {v}\n", ""),
    "one function": ("def test_0(x):\n", "    if x == {v}:\n        with x: y = z{n}\n", "    assert y\n"),
    "a table": ("T = {\n", "    {v}: ({n}, 'a'),\n", "}\n"),
    "identical lines": ("def test_0(x):\n", "    x += 1\n    x *= {same}\n", ""),
    "many constants": ("", "C{n} = {v}\ndef test_{n}():\n    assert f(C{n}) == {v}\n", ""),
}


def seconds_to_screen(shape, size, folder):
    start, row, end = SHAPES[shape]

    def text(shift):
        moves = ((n, shift * (n % 4 == 0)) for n in range(size))
        return (start + "".join(row.format(n=n, v=n + by * size, same=by) for n, by in moves) + end).encode()

    code, tests = (FileChange(path, text(0), text(1)) for path in ("shop.py", "tests/test_a.py"))
    passing = [TestResult(id=f"{tests.path}::test_{n}", outcome="passed") for n in range(size)]
    error = Raised(lineage=["AssertionError"], traceback=f"{tests.path}:{len(text(1).splitlines())} in test")
    red = TestResult(id="test", outcome="failed", errors=[error], activity=Activity())
    gc.disable()
    try:
        started = process_time()
        judge_safety([code], POLICY)
        changed_tests(tests)
        judge_behaviour([FailToPassTest(red, red)], [code], {tests.path: tests.after}, None)
        with_arms_noted([code])
        names_for([code])
        weakened(pair_up(passing, passing), TestRun(), SuiteSource({tests.path: tests.before}), [tests])
        return process_time() - started
    finally:
        gc.enable()


@pytest.mark.parametrize("shape", SHAPES)
def test_eight_times_the_source_takes_nowhere_near_sixty_four_times_as_long(shape, tmp_path):
    small, large = (seconds_to_screen(shape, size, tmp_path) for size in (100, 800))
    assert large < 20 * small


@pytest.mark.parametrize("filler", [["a"] * 500, ["a", "b"] * 250, list(map(str, range(500)))])
def test_only_the_edited_lines_of_a_long_file_are_left_unmatched(filler):
    before, after = [*filler, "old", *filler], ["new", *filler, "changed", *filler[:9], "new", *filler[9:]]

    kept = dict(matches(before, after))

    assert [line for place, line in enumerate(before) if place not in kept] == ["old"]
    assert all(before[old] == after[new] for old, new in kept.items())
