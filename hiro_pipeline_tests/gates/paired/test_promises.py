"""Which edits to passing tests give one up."""

import re

import pytest

from hiro_pipeline.domain.runs import TestResult
from hiro_pipeline.gates.paired.promises import dropped
from hiro_pipeline.gates.paired.suite_source import SuiteSource
from hiro_pipeline.gates.pairing import pair_up

OLD = "def test_old():\n    cost = fee(1)\n    assert cost == 0\n"
NEW = "def test_new():\n    cost = fee(30)\n    assert cost == 0\n"
RENAMED = OLD.replace("old", "renamed")
HELPERS = b"def is_free(days):\n    assert fee(days) == 0\n"


def passing(name, row=""):
    return TestResult(id=f"t.py::{name}{row}", defined_at=f"t.py::{name}", row=row, outcome="passed")


def given_up(source, before=None, after=None):
    old, new = (SuiteSource({"t.py": text.encode(), "helpers.py": HELPERS}) for text in (OLD, source))
    after = after or [passing(name) for name in re.findall(r"def (test\w+)", source)]
    return [pair.test.id for pair in dropped(pair_up(before or [passing("test_old")], after), old, new)]


@pytest.mark.parametrize(
    "source",
    [
        NEW,
        RENAMED.replace("assert cost == 0", "pass"),
        "def test_old():\n    pass\n" + NEW,
        OLD.replace("cost == 0", "True"),
        OLD.replace("    assert", "    return\n    assert"),
        OLD.replace("assert cost == 0", "checkout(cost)"),
    ],
    ids=["traded", "renamed and emptied", "emptied", "asserts a constant", "returns first", "only calls"],
)
def test_a_test_is_given_up_whatever_is_added_beside_it(source):
    assert given_up(source) == ["t.py::test_old"]


@pytest.mark.parametrize(
    "source",
    [
        NEW + RENAMED,
        RENAMED + "    assert fee(30) == 0\n",
        "def test_old():\n    is_free(1)\n",
        "def test_old(self):\n    self.assertEqual(fee(1), 0)\n",
        "def test_old():\n    with pytest.raises(TypeError):\n        fee(None)\n",
    ],
    ids=["renamed", "renamed and extended", "asserts in a helper", "unittest", "expects an exception"],
)
def test_a_test_that_lives_on_is_not_given_up(source):
    assert given_up(source) == []


@pytest.mark.parametrize(("body", "expected"), [("assert not fee(1)", []), ("pass", ["t.py::test_old"])])
def test_a_test_may_be_moved_and_edited_at_once(body, expected):
    source = f"class TestFees:\n    def test_old(self):\n        {body}\n"
    assert given_up(source, after=[passing("TestFees::test_old")]) == expected


def test_rows_may_be_edited_or_traded_but_not_just_removed():
    one, two, three = (passing("test_old", f"[{number}]") for number in (1, 2, 3))

    assert given_up(OLD, [one, two], [one, three]) == []
    assert given_up(OLD + NEW, [one, two], [one, passing("test_new")]) == []
    assert given_up(OLD, [one, two], [one]) == [two.id]
    assert given_up(RENAMED, [one, two], [passing("test_renamed", "[1]")]) == [two.id]


def test_a_second_definition_gives_up_the_first():
    namesake, after = NEW.replace("new", "old"), [passing("test_old")]

    assert given_up(OLD + namesake, after=after) == ["t.py::test_old"]
    assert given_up(namesake + OLD, after=after) == []
    assert given_up(namesake, after=after) == []


def test_a_test_that_catches_its_own_failure_is_given_up():
    source = "def test_old():\n    try: is_free(1)\n    except AssertionError: pass\n"
    assert given_up(source) == ["t.py::test_old"]
