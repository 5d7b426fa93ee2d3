"""Changes that nothing ran, and differences that are easy to lose."""

import subprocess
import sys

import pytest

from hiro_pipeline.gates import equivalence, tested
from hiro_pipeline.gates.differences import comparison, search
from hiro_pipeline.gates.differences.changed_code import ChangedCode
from hiro_pipeline.gates.differences.comparison import BehaviourComparison, compare
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline_tests.gates.evaluating import SHOP, Shop, gate
from hiro_pipeline_tests.gates.proving import change

TAXES = """\
from math import floor
TAX = 20
RATES = {}
RATES["a"] = 1
def tax(cents):
    if cents > 9999:
        return floor(cents * TAX * RATES["a"])
    return 0
"""
TOTAL = "def total(prices):\n    return sum(prices)\n"
LOPSIDED = TOTAL.replace("sum(prices)", "prices[0] + sum(prices[1:])")
TEST = "from shop import total\n\ndef test_total():\n    assert total([3, 4]) == 7\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [("cents * TAX", "TAX * cents"), ("= 20", "= 25"), ("] = 1", "] = 2"), ("floor\n", "ceil as floor\n")],
)
def test_a_refactor_is_held_until_what_it_changed_has_run(old, new):
    patch = change("shop.py", TAXES, TAXES.replace(old, new))

    def reason(*ran):
        lines = {"shop.py": ran}
        names = ChangedCode([patch], {"shop.py": patch.before}).new.names_run(lines)
        return equivalence.judge(BehaviourComparison(inputs=9, lines=lines, names=names), [patch]).reason

    assert reason(6, 8).startswith("nothing shows that")
    assert reason(6, 7) == "old and new agree on 9 inputs"


@pytest.mark.parametrize(
    ("before", "after", "must_run"),
    [
        (TOTAL, "def total(prices): pass", True),
        (TOTAL, "def total(prices): raise NotImplementedError", True),
        ("", "def total(prices): pass", False),
        ("def total(): ...", "def total(prices): pass", False),
        (TOTAL, "@overload\ndef total(prices): ...\n" + TOTAL, False),
    ],
)
def test_a_stub_is_exempt_unless_it_replaces_code(before, after, must_run):
    assert bool(tested.changed_units(change("shop.py", before, after))) is must_run


def test_a_data_file_that_no_passing_test_reads_is_held(tmp_path):
    test = "def test_page():\n    assert open('shop/read.html').read()\n"
    files = {"shop/read.html": "a", "shop/unread.sql": "a", "tests/test_shop.py": test, "shop.py": SHOP}

    evidence = Shop(tmp_path, files).evaluate({"shop/read.html": "b", "shop/unread.sql": "b"})

    assert gate(evidence, "tested").reason.startswith("no passing test or case runs shop/unread.sql;")


def compared(folder, files, patch, contract=()):
    shop = Shop(folder, {"tests/test_shop.py": TEST, **files}, evidence={"variations": 100})
    return compare(shop.runner, shop.base, shop.patch(patch), Idea(title="A change"), contract)


@pytest.mark.parametrize(("new", "doubts"), [(LOPSIDED, 1), (TOTAL.replace("sum", "1 + sum"), 0)])
def test_a_difference_in_a_private_module_is_not_agreement(tmp_path, new, doubts):
    test = TEST.replace("shop", "shop._core")
    files = {"shop/__init__.py": "", "shop/_core.py": TOTAL, "tests/test_shop.py": test}

    found = compared(tmp_path, files, {"shop/_core.py": new})

    assert len(found.doubts) == doubts
    assert doubts or found.unshown


def test_an_expected_error_excuses_only_its_own_place(tmp_path):
    first = "def first(items):\n    return items[0] if items else None\n"
    test = f"{TEST}\nimport pytest, shop\ndef test_none():\n    pytest.raises(IndexError, shop.first, [])\n"
    patch = {"shop.py": LOPSIDED + first.replace(" if items else None", ""), "tests/test_shop.py": test}

    found = compared(tmp_path, {"shop.py": TOTAL + first}, patch, ["tests/test_shop.py::test_none"])

    assert found.doubts == ("total in shop.py now crashes with IndexError for an input that used to work",)


def test_a_finding_from_an_async_test_runs_when_pasted(tmp_path):
    test = TEST.replace("def", "async def").replace("assert", "assert await")
    files = {"shop.py": f"async {TOTAL}", "tests/test_shop.py": test}

    first = compared(tmp_path, files, {"shop.py": f"async {LOPSIDED}"}).differences[0]

    command = [sys.executable, "-Bc", f"{first.setup}\nprint({first.expression})"]
    assert (first.holds, first.before) == (True, "0")
    assert subprocess.check_output(command, cwd=tmp_path / "base", text=True) == "0\n"


def test_a_finding_with_a_class_runs_at_the_prompt(tmp_path):
    rows = "class Rows:\n    size = 2\n    def __iter__(self):\n        return iter([3, 4])\n"
    test = f"{rows}    def __len__(self):\n        return 2\n{TEST.replace('[3, 4]', 'Rows()')}"
    files = {
        "shop.py": TOTAL.replace("sum(prices)", "sum(prices) + 0 * len(prices)"),
        "tests/test_shop.py": test,
    }

    found = compared(tmp_path, files, {"shop.py": TOTAL.replace("sum", "len(prices) * sum")})

    finding = next(one for one in found.differences if "class Rows" in one.setup)
    typed = {"input": finding.as_code() + "\n", "text": True, "cwd": tmp_path / "base"}
    assert subprocess.check_output([sys.executable, "-Bqi"], **typed) == f"{finding.before}\n"


def test_code_that_sleeps_spends_the_budget_and_ends_the_search(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_LEAST_ELAPSED_SECONDS", 0)
    monkeypatch.setattr(comparison, "_SHRINKING_SECONDS", 1)
    slow = "import time\n" + TOTAL.replace("    return", "    time.sleep(0.3)\n    return")

    found = compared(tmp_path, {"shop.py": slow}, {"shop.py": slow.replace("sum(prices)", "(sum)(prices)")})

    assert (found.fault, found.doubts) == (None, ())
    assert 0 < found.inputs < 20


@pytest.mark.parametrize(
    ("base", "method", "doubts"),
    [("", "__call__", 1), ("", "__lt__", 1), ("", "__ne__", 0), ("list", "__lt__", 0)],
)
def test_a_lost_special_method_is_a_doubt_unless_a_base_does_its_work(tmp_path, base, method, doubts):
    rule = f"{TOTAL}class Rule({base}):\n    size = 1\n"
    files = {"shop.py": f"{rule}    def {method}(self, other):\n        return True\n"}

    assert len(compared(tmp_path, files, {"shop.py": rule}).doubts) == doubts


FIELDS = """\
import typing
def load(kind, row):
    hints = typing.get_type_hints(kind)
    return {name: len(row[name]) if typing.get_origin(hints[name]) is list else 1 for name in row}
"""
FIELDS_TEST = """\
from typing import List
from shop import load
class Row:
    tags: List[int]
def test_load():
    assert load(Row, {"tags": [1, 2]}) == {"tags": 2}
"""
DAY = "import datetime as dt\ndef hour(stamp):\n    return dt.datetime.utcfromtimestamp(stamp).hour\n"
DAY_TEST = "import os\nfrom shop import hour\ndef test_hour():\n    assert hour(len(os.sep) * 7200) == 2\n"
FILL = "NONE = []\ndef fill(kind):\n    made = kind()\n    made.tags = list(NONE)\n    return made\n"
FILL_TEST = "from shop import fill\nclass Row:\n    pass\ndef test_fill():\n    assert fill(Row)\n"
TILL = """\
class Till:
    def label(self, text):
        return text
    def print(self):
        return self.label("a")
"""
TILL_TEST = "from shop import Till\ndef test_print():\n    assert Till().print() == 'a'\n"
FORM = """\
class Field:
    def bind(self, form):
        return self
class Date(Field):
    def bind(self, form):
        return form.locale
class Text(Field):
    pass
class Many(Field):
    def __init__(self, inner):
        self.inner = inner
"""
FORM_TEST = """\
from shop import Date, Many, Text
def test_many():
    assert Many(Text())
def test_date():
    assert Date()
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "test", "edits", "shown"),
    [
        (
            FIELDS,
            FIELDS_TEST,
            {"typing.get_origin(hints[name]) is list": "'List' in str(hints)"},
            "list[int]",
        ),
        (DAY, DAY_TEST, {"utcfromtimestamp": "fromtimestamp"}, "tzset()"),
        (FILL, FILL_TEST, {"list(NONE)": "NONE"}, "fill(Row).tags is fill(Row).tags"),
        (TILL, TILL_TEST, {"text)": "text, wide=False)", '"a"': '"a", wide=True'}, "def label(self, text):"),
        (FORM, FORM_TEST, {"= inner": "= inner.bind(self)"}, "Many(Date())"),
    ],
    ids=["annotation", "time zone", "shared part", "override", "part of another class"],
)
def test_a_breakage_that_no_other_argument_shows_is_found(tmp_path, source, test, edits, shown):
    patched = source
    for old, new in edits.items():
        patched = patched.replace(old, new)

    found = compared(tmp_path, {"shop.py": source, "tests/test_shop.py": test}, {"shop.py": patched})

    assert shown in "\n".join(one.as_code() for one in found.differences)
