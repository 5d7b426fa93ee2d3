"""Pairing tests across runs, and blaming a patch for those that got worse."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hiro_pipeline.gates.paired_tests import (
    ROUNDS,
    Blame,
    Comparison,
    Pair,
    WorsenedTest,
    after_repeat,
    pair_up,
)
from hiro_pipeline.gates.regression import judge_tests
from hiro_pipeline.gates.versions import loses_examples, may_leak, with_old_examples
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.runs import TestResult, TestRun

PASSED, FAILED = (TestResult(id="t.py::test", outcome=outcome) for outcome in ("passed", "failed"))
RUNS = {
    "+": TestRun(tests=[PASSED], rounds=ROUNDS),
    "-": TestRun(tests=[FAILED], rounds=ROUNDS),
    "~": TestRun(tests=[PASSED], rounds=ROUNDS, unsteady=[PASSED.id]),
    "p": TestRun(tests=[PASSED]),
    "f": TestRun(tests=[FAILED]),
    "x": TestRun(fault="it died"),
}
"""Passing and failing in every round, passing in only some, the same in one slow round, and breaking off."""


def row(position, value, outcome="passed"):
    return TestResult(id=f"t.py::test[value{position}]", row=value, outcome=outcome)


def test_a_row_is_known_again_after_another_is_inserted_before_it():
    before = [row(0, "a"), row(1, "b", "failed")]
    after = [row(0, "new"), row(1, "a"), row(2, "b", "failed")]

    pairs = pair_up(before, after)

    assert pairs == [Pair(before[0], after[1]), Pair(before[1], after[2]), Pair(None, after[0])]
    assert not any(pair.worsens for pair in pairs)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(*[st.lists(st.builds(row, st.integers(0, 3), st.sampled_from(["", "a", "b"])), max_size=6)] * 2)
def test_pairing_loses_no_test_and_uses_none_twice(before, after):
    pairs = pair_up(before, after)
    assert [pair.before for pair in pairs if pair.before] == before
    assert sorted(id(pair.after) for pair in pairs if pair.after) == sorted(map(id, after))


@pytest.mark.parametrize(
    ("base", "candidate", "standing"),
    [
        ("++", "--", Blame.BLAMED),
        ("ppppp", "fffff", Blame.BLAMED),
        ("~++++", "-----", Blame.BLAMED),
        ("xxxxx", "-----", Blame.BLAMED),
        ("+" * 20, "+-" * 10, Blame.BLAMED),
        ("+-", "--", Blame.FLAKY),
        ("~++-", "----", Blame.FLAKY),
        ("+" * 11 + "-", "+-" * 6, Blame.FLAKY),
        ("++++++", "++++++", Blame.FLAKY),
        ("++++++", "+++++-", Blame.BLAMED),
        ("-----+", "------", Blame.BLAMED),
        ("------", "------", Blame.FLAKY),
    ],
    ids=[
        *("plain", "too slow for rounds", "leaves state behind", "the base says nothing", "a new race"),
        *("flaky on the base", "wavers, then fails there", "fails late on the base", "never again"),
        *("fails only in the suite", "passes only in the suite", "the base has turned red"),
    ],
)
def test_a_verdict_takes_just_these_repeats(base, candidate, standing):
    suspect, first = WorsenedTest(Pair(PASSED, FAILED)), (RUNS["+"], RUNS["-"])
    for marks in zip(base, candidate, strict=True):
        assert suspect.standing in (Blame.REPEAT_ALONE, Blame.REPEAT_IN_THE_SUITE)
        (suspect,) = after_repeat([suspect], suspect.standing, first, tuple(RUNS[mark] for mark in marks))
    assert suspect.standing is standing


@pytest.mark.parametrize(
    ("gate", "base", "candidate", "outcome"),
    [
        ("regression", "+", "+", "pass"),
        ("regression", "x", "+", "error"),
        ("regression", "+", "x", "fail"),
        ("security", "+", "x", "inconclusive"),
        ("regression", "-", "-", "inconclusive"),
    ],
)
def test_a_suite_passes_only_on_whole_runs_in_which_something_passed(gate, base, candidate, outcome):
    assert (
        judge_tests(Comparison(RUNS[base], RUNS[candidate]), is_security=gate == "security").outcome
        == outcome
    )


@pytest.mark.parametrize(
    ("line", "leaks"),
    [
        ("shop.RATE = 2", True),
        ("os.environ['A'] = '1'", True),
        ("shop.registry.clear()", True),
        ("monkeypatch.setattr(shop, 'RATE', 2)", False),
        ("cart = shop.Cart(); cart.add(1)", False),
    ],
)
def test_a_test_that_writes_to_what_it_imports_may_reach_other_files(line, leaks):
    before = b"import os, shop\n"
    after = before + f"def test_new(monkeypatch):\n    {line}\n".encode()
    assert may_leak(FileChange("tests/test_a.py", before, after)) is leaks


def test_the_bases_doctest_is_put_back_around_the_patched_code_in_the_files_own_encoding():
    source = '# coding: latin-1\ndef café():\n    """\n    >>> café()\n    {0}\n    """\n    return {0}\n'
    change = FileChange("shop.py", *(source.format(value).encode("latin-1") for value in (1, 2)))

    exec(with_old_examples(change), names := {})

    assert loses_examples(change)
    assert (names["café"](), names["café"].__doc__.split()[-1]) == (2, "1")
