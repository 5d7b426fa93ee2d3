"""Fixes that a careless gate would refuse."""

import pytest

from hiro_pipeline_tests.gates.proving import BUGGY, FIXED, NEW_TEST, OLD_TEST, attempt, refusal

pytestmark = pytest.mark.slow

TEST = "tests/test_shop.py"
COMPARING = {"evidence": {"variations": 20}}


def test_awkward_sources_and_a_changelog_do_not_matter(tmp_path):
    def awkward(source):
        return (
            f"# coding: latin-1\n# café\n{source}".replace("    ", "\t")
            .replace("\n", "\r\n")
            .encode("latin-1")
        )

    base = {"shop.py": awkward(BUGGY), "tests/données 1.bin": "x".encode("utf-16")}
    patch = {"shop.py": awkward(FIXED), TEST: NEW_TEST.encode("utf-8-sig"), "CHANGELOG.md": "Day 30 is free."}
    proof = attempt(tmp_path, patch, base).proof
    assert proof.contrast == "improvement_demonstrated"
    assert proof.contract == (f"{TEST}::test_day_30",)
    assert all(gate.clear for gate in proof.gates)


def test_an_edit_of_the_same_size_shown_by_a_subtest_through_a_linked_helper_counts(tmp_path):
    test = """
        import unittest
        from helper import fee

        class Fees(unittest.TestCase):
            def test_free(self):
                for days in (1, 30):
                    with self.subTest(days):
                        self.assertEqual(fee(days), 0)
    """
    (tmp_path / "base/tests").mkdir(parents=True)
    (tmp_path / "base/tests/helper.py").symlink_to("../support/shared.py")
    base = {"support/shared.py": "from shop import fee\n", "pytest.ini": "[pytest]\nfilterwarnings = error\n"}
    patch = {"shop.py": BUGGY.replace("30", "31"), "tests/test_free.py": test}
    assert not refusal(attempt(tmp_path, patch, base))


def test_changed_code_that_runs_in_a_test_cases_constructor_counts(tmp_path):
    test = """
        import unittest
        import shop

        class Fees(unittest.TestCase):
            def __init__(self, *arguments, **keywords):
                super().__init__(*arguments, **keywords)
                self.fee = shop.fee(30)

            def test_free(self):
                self.assertEqual(shop.same(self.fee), 0)
    """
    same = "\ndef same(fee):\n    return fee\n"
    patch = {"shop.py": FIXED + same, "tests/test_free.py": test}
    assert not refusal(attempt(tmp_path, patch, {"shop.py": BUGGY + same}))


def test_a_test_that_a_library_makes_under_another_name_counts(tmp_path):
    test = """
        import functools, shop

        def rows(function):
            for days in (1, 30):
                made = eval("lambda function, days: lambda: function(days)")(function, days)
                functools.update_wrapper(made, function)
                del made.__wrapped__
                globals()[f"{function.__name__}_{days}"] = made
    """
    added = "\n        @rows\n        def test_free(days):\n            assert shop.fee(days) == 0\n"
    base = {"tests/test_rows.py": test}
    assert not refusal(attempt(tmp_path, {"shop.py": FIXED, "tests/test_rows.py": test + added}, base))


@pytest.mark.parametrize("setting", ["filterwarnings = ignore::shop.Old", "addopts = -p shop"])
def test_a_fix_to_a_table_counts_where_pytests_settings_import_it_first(tmp_path, setting):
    code = (
        "class Old(Warning): ...\nFREE = range(30)\ndef fee(days):\n    return 0 if days in FREE else 500\n"
    )
    base = {"shop.py": code, "pytest.ini": f"[pytest]\n{setting}\n"}
    assert not refusal(attempt(tmp_path, {"shop.py": code.replace("30", "31"), TEST: NEW_TEST}, base))


def test_a_new_row_counts_beside_one_that_was_already_red(tmp_path):
    rows = "import pytest, shop\n@pytest.mark.parametrize('row', [{}[9, 9]])\n"
    rows += "def test_fee(row): assert shop.fee(row[0]) == row[1]\n"
    patch = {"shop.py": FIXED, TEST: rows.format("[30, 0], ")}
    assert not refusal(attempt(tmp_path, patch, {TEST: rows.format("")}))


def test_a_new_row_in_a_data_file_counts(tmp_path):
    test = "import json, shop\ndef test_all():\n    with open('tests/free.json') as days:\n"
    test += "        assert not any(map(shop.fee, json.load(days)))\n"
    base = {TEST: test, "tests/free.json": "[1]"}
    assert not refusal(attempt(tmp_path, {"shop.py": FIXED, "tests/free.json": "[1, 30]"}, base))


def test_a_test_added_to_a_mixin_counts_where_it_is_inherited(tmp_path):
    mixin = "import shop\nclass Fees:\n    def test_late(self): self.assertTrue(shop.fee(40))\n"
    heir = "import unittest\nfrom . import Fees\nclass TestShop(unittest.TestCase, Fees): pass\n"
    patch = {
        "shop.py": FIXED,
        "tests/__init__.py": mixin + "    def test_30(self): self.assertFalse(shop.fee(30))\n",
    }
    assert not refusal(attempt(tmp_path, patch, {"tests/__init__.py": mixin, TEST: heir}))


def test_a_pattern_that_the_conftest_imports_counts(tmp_path):
    pattern = "import re\nCODE = re.compile('[a-z]{}')\n"
    base = {"shop.py": pattern.format(""), "conftest.py": "import shop\n", TEST: ""}
    patch = {
        "shop.py": pattern.format("+"),
        TEST: "import shop\ndef test_long(): assert shop.CODE.fullmatch('abc')\n",
    }
    assert not refusal(attempt(tmp_path, patch, base))


def test_a_fix_that_only_deletes_counts_though_its_test_leaves_state_behind(tmp_path):
    fixed = "NAMES = []\ndef enrol(name):\n    NAMES.append(name)\n"
    test = "import shop\ndef test_once():\n    shop.enrol('a')\n    assert len(shop.NAMES) == 1\n"
    base = {"shop.py": fixed + "    NAMES.append(name)\n", TEST: ""}
    assert not refusal(attempt(tmp_path, {"shop.py": fixed, TEST: test}, base))


def test_production_code_run_in_a_subprocess_counts(tmp_path):
    test = "import subprocess, sys\ndef test_cli():\n"
    test += "    command = [sys.executable, '-c', 'import shop; print(shop.fee(30))']\n"
    test += "    assert subprocess.check_output(command) == b'0\\n'\n"
    assert not refusal(attempt(tmp_path, {"shop.py": FIXED, "tests/test_cli.py": test}))


@pytest.mark.parametrize("bug", ["{}[days]", "spin()"])
def test_a_crash_or_a_hang_counts_without_being_named(tmp_path, bug):
    base = {
        "shop.py": f"def spin():\n    while True: pass\ndef fee(days):\n    return {bug}\n",
        TEST: OLD_TEST,
    }
    policy = {"suites": {"case_timeout_seconds": 0.2}}
    assert not refusal(attempt(tmp_path, {"shop.py": FIXED, TEST: NEW_TEST}, base, policy))


@pytest.mark.parametrize(
    "body",
    [
        "subprocess.check_call([sys.executable, '-c', 'import shop; shop.fee(30)'])",
        "asyncio.run(in_a_group())",
    ],
)
def test_a_crash_counts_in_a_child_process_and_in_a_group(tmp_path, body):
    test = "import asyncio, shop, subprocess, sys\nasync def fee(): shop.fee(30)\nasync def in_a_group():\n"
    test += f"    async with asyncio.TaskGroup() as group: group.create_task(fee())\ndef test_it(): {body}\n"
    base = {"shop.py": "def fee(days):\n    return 500 // (days - 30)\n"}
    assert not refusal(attempt(tmp_path, {"shop.py": FIXED, "tests/test_new.py": test}, base))


def test_a_template_that_a_library_renders_is_behaviour(tmp_path):
    test = "import jinja2\ndef test_it():\n"
    test += "    pages = jinja2.Environment(loader=jinja2.FileSystemLoader('shop'))\n"
    test += "    assert pages.get_template('bill.html').render(days=30) == 'False'\n"
    patch = {"shop/bill.html": "{{ days > 30 }}", "tests/test_new.py": test}
    assert not refusal(attempt(tmp_path, patch, {"shop/bill.html": "{{ days >= 30 }}"}))


def test_a_new_attribute_that_the_code_asks_for_is_behaviour(tmp_path):
    code = "class Plan:\n    name = 'a'\n{}def fee(days):\n    return 0 if hasattr(Plan, 'free') else 500\n"
    patch = {"shop.py": code.format("    free = True\n"), TEST: NEW_TEST}
    assert not refusal(attempt(tmp_path, patch, {"shop.py": code.format("")}))


def test_configuration_is_held_and_kept_out_of_the_runs(tmp_path):
    patch = {"shop.py": FIXED, TEST: NEW_TEST, "pytest.ini": "[pytest]\naddopts = --no-such-option\n"}
    proven = attempt(tmp_path, patch)
    assert [gate.name for gate in proven.proof.gates if not gate.clear] == ["scope"]
    assert proven.proof.contrast == "improvement_demonstrated"
    assert "pytest.ini" in [change.path for change in proven.changes]


def test_a_new_doctest_counts_where_the_project_runs_doctests(tmp_path):
    documented = FIXED.replace(":\n", ':\n    """\n    >>> fee(30)\n    0\n    """\n')
    base = {"pytest.ini": "[pytest]\naddopts = --doctest-modules\n"}
    proven = attempt(tmp_path, {"shop.py": documented}, base)
    assert not refusal(proven)
    assert proven.proof.contract == ("shop.py::shop.fee",)


def test_an_experiment_needs_no_contrast(tmp_path):
    assert not refusal(attempt(tmp_path, {"shop.py": FIXED}, evidence="superiority"))


def test_a_patch_with_no_test_may_turn_a_red_one_green_but_not_by_heart(tmp_path):
    base = {TEST: "import shop\ndef test_day_30():\n    assert shop.fee(30) == 0\n"}
    by_heart = BUGGY.replace("    return", "    if days == 30: return 0\n    return")
    assert not refusal(attempt(tmp_path / "honest", {"shop.py": FIXED}, base))
    gates = attempt(tmp_path / "special", {"shop.py": by_heart}, base, COMPARING).proof.gates
    assert [gate.name for gate in gates if gate.holds] == ["generality"]


REFUSING = "def fee(days):\n    if days < 0:\n        raise BadDays\n    return 500 if days >= 30 else 0\n"
BAD_DAYS = "class BadDays(ValueError):\n    pass\n"
EXPECTING = "\ndef test_negative():\n    with pytest.raises({}):\n        shop.fee(-1)\n"
PACKAGE = {
    "shop/__init__.py": "from .errors import *\nfrom .fees import fee\nNAMES = errors.__all__ + ()\n",
    "shop/errors.py": "__all__ = ()\n",
    "shop/fees.py": BUGGY,
}


@pytest.mark.parametrize(
    ("base", "patch", "test"),
    [
        ({}, {"shop.py": BAD_DAYS + REFUSING}, EXPECTING.format("shop.BadDays")),
        (
            PACKAGE,
            {
                "shop/errors.py": "__all__ = ('BadDays',)\n" + BAD_DAYS,
                "shop/fees.py": "from .errors import BadDays\n" + REFUSING,
            },
            "from shop import BadDays\n" + EXPECTING.format("BadDays"),
        ),
        (
            PACKAGE,
            {"shop/faults.py": BAD_DAYS, "shop/fees.py": "from .faults import BadDays\n" + REFUSING},
            "from shop.faults import BadDays\n" + EXPECTING.format("BadDays"),
        ),
    ],
    ids=["beside the code", "exported by a star", "in a new module"],
)
def test_a_fix_may_raise_a_new_exception(tmp_path, base, patch, test):
    assert not refusal(attempt(tmp_path, {**patch, TEST: OLD_TEST + test}, base))


@pytest.mark.parametrize(
    "line",
    [
        "assert issubclass(shop.BadDays, ValueError)",
        "with pytest.raises(shop.BadDays): shop.check(-1)",
    ],
)
def test_a_new_exception_is_no_fix_by_itself_nor_is_a_new_function_that_raises_it(tmp_path, line):
    code = f"{BUGGY}{BAD_DAYS}def check(days):\n    raise BadDays\n"
    test = f"{OLD_TEST}\ndef test_new():\n    shop.fee(1)\n    {line}\n"
    assert refusal(attempt(tmp_path, {"shop.py": code, TEST: test})).startswith("contrast")


def test_a_new_exception_that_the_base_would_have_caught_is_no_fix(tmp_path):
    safe = "def safe(get):\n    try:\n        return get()\n    except ValueError:\n        return 0\n"
    code = BUGGY + safe.replace("ValueError", "(BadDays, ValueError)") + BAD_DAYS
    test = OLD_TEST + "def fail():\n    raise shop.BadDays\ndef test_new():\n    assert not shop.safe(fail)\n"
    proven = attempt(tmp_path, {"shop.py": code, TEST: test}, {"shop.py": BUGGY + safe})
    assert refusal(proven).startswith("contrast")


def test_another_base_for_an_exception_is_shown_by_asking_for_it(tmp_path):
    before, after = (f"{BUGGY}class Late({base}):\n    pass\n" for base in ("Exception", "ValueError"))
    test = OLD_TEST + "def test_late():\n    assert issubclass(shop.Late, ValueError)\n"
    assert not refusal(attempt(tmp_path, {"shop.py": after, TEST: test}, {"shop.py": before}))


def test_a_base_that_was_there_all_along_lends_nothing_to_a_test_of_a_constant(tmp_path):
    before, after = (f"{BUGGY}class Late:\n    DAYS = {days}\n" for days in (1, 2))
    test = (
        OLD_TEST
        + "def test_late():\n    assert issubclass(shop.Late, object)\n    assert shop.Late.DAYS == 2\n"
    )
    proven = attempt(tmp_path, {"shop.py": after, TEST: test}, {"shop.py": before})
    assert "calls no production code" in refusal(proven)


def test_a_library_that_chokes_on_a_production_object_shows_a_bug(tmp_path):
    before = BUGGY + "FREE = type('Free', (), {})()\n"
    after = BUGGY + "class _Free:\n    def __reduce__(self):\n        return 'FREE'\nFREE = _Free()\n"
    test = OLD_TEST + "import pickle\ndef test_free():\n    assert pickle.loads(pickle.dumps(shop.FREE))\n"
    assert not refusal(attempt(tmp_path, {"shop.py": after, TEST: test}, {"shop.py": before}))


def test_a_new_name_that_is_looked_up_in_a_table_shows_no_bug(tmp_path):
    code, test = "def one():\n    return 1\n", "def test_one():\n    assert vars(shop)['one']() == 1\n"
    assert refusal(attempt(tmp_path, {"shop.py": BUGGY + code, TEST: OLD_TEST + test})).startswith("contrast")


@pytest.mark.parametrize(("expected", "answer"), [("shop.fee(30) == 0", "behaviour"), ("True", "contrast")])
def test_a_test_that_fails_only_when_it_is_traced_is_judged_untraced_and_held(tmp_path, expected, answer):
    # It stands for a limit on time, which only a slow machine would break for certain.
    timed = "    time.time()\n    assert not sys.gettrace()\n"
    test = f"{OLD_TEST}import sys, time\ndef test_quick():\n{timed}    assert {expected}\n"

    gates = attempt(tmp_path, {"shop.py": FIXED, TEST: test}).proof.gates

    unclear = [(gate.name, bool(gate.holds)) for gate in gates if gate.holds or gate.blocks]
    assert unclear == [(answer, answer == "behaviour")]


def test_an_untraced_test_that_passes_on_both_sides_holds_nothing(tmp_path):
    timed = "import sys, time\ndef test_quick():\n    time.time()\n    assert not sys.gettrace()\n"
    test = f"{OLD_TEST}{timed}def test_day_30():\n    assert shop.fee(30) == 0\n"

    gates = attempt(tmp_path, {"shop.py": FIXED, TEST: test}).proof.gates

    assert [gate.name for gate in gates if gate.holds or gate.blocks] == []


def test_a_table_that_a_conftest_imports_is_seen_though_a_plugin_took_the_trace(tmp_path):
    # As pytest-cov does.
    conftest = "import sys\nsys.settrace(lambda *_: None)\nimport shop\n"
    before = "class Fees:\n    GRACE = 29\n\ndef fee(days):\n    return 5 * (days > Fees.GRACE)\n"
    test = f"{OLD_TEST}def test_day_30():\n    assert shop.fee(30) == 0\n"
    patch = {"shop.py": before.replace("29", "30"), TEST: test}

    assert not refusal(attempt(tmp_path, patch, {"shop.py": before, "conftest.py": conftest}))


def test_a_parameter_that_cannot_be_shown_does_not_stop_the_run(tmp_path):
    rude = "class Rude:\n    def __repr__(self):\n        raise KeyboardInterrupt\n"
    old = f"{OLD_TEST}{rude}@pytest.mark.parametrize('one', [Rude()])\ndef test_rude(one):\n    pass\n"
    patch = {"shop.py": FIXED, TEST: old + NEW_TEST.removeprefix(OLD_TEST)}
    assert not refusal(attempt(tmp_path, patch, {TEST: old}))


@pytest.mark.parametrize(
    ("old", "new", "claim", "counts"),
    [
        ("def rule(self): return True", "def rule(self): return bool", "rule()(1)", True),
        ("def rule(self) -> bool: return True", "def rule(self): return lambda: True", "rule()()", True),
        ("def size(self): return range(1)", "def size(self): return 1", "size().real == 1", True),
        ("def size(self): return [range(1)]", "def size(self): return [1]", "size()[0].real == 1", True),
        ("size = lambda self: 1", "size = lambda self: 1.0; n = 1", "size() and shop.Cart().n", False),
        ("size = property(lambda self: 0)", "def size(self): return 0", "size() == 0", False),
        ("def see(self): return self", "def see(self): self.seen = 1; return self", "see().seen", False),
        ("see = lambda self: self", "see = lambda self: self; __call__ = see", "see()()", False),
    ],
)
def test_a_result_of_the_wrong_type_counts_and_a_new_interface_does_not(tmp_path, old, new, claim, counts):
    before, after = (f"{BUGGY}class Cart:\n    {member}\n" for member in (old, new))
    patch = {"shop.py": after, TEST: f"{OLD_TEST}def test_cart():\n    assert shop.Cart().{claim}\n"}

    stopped = refusal(attempt(tmp_path, patch, {"shop.py": before}))

    assert stopped.partition(":")[0] == ("" if counts else "contrast")


@pytest.mark.parametrize(
    ("claim", "is_refused"),
    [("shop.is_number('-1')", False), ("shop.is_number('1') and '?' in shop.number.__doc__", True)],
)
def test_a_fix_to_a_docstring_that_drives_the_code_is_held_and_not_refused(tmp_path, claim, is_refused):
    lexer = "import re\ndef number():\n    '[0-9]+'\ndef is_number(text):\n"
    lexer = f"{BUGGY}{lexer}    return bool(re.fullmatch(number.__doc__, text))\n"
    patch = {
        "shop.py": lexer.replace("[0-9]", "-?[0-9]"),
        TEST: f"{OLD_TEST}def test_sign():\n    assert {claim}\n",
    }

    gates = attempt(tmp_path, patch, {"shop.py": lexer}).proof.gates

    assert [(gate.name, not gate.holds) for gate in gates if gate.holds or gate.blocks] == [
        ("behaviour", is_refused)
    ]


@pytest.mark.parametrize(("call", "is_refused"), [("shop.Log().debug", False), ("shop.Log().skip", True)])
def test_an_extra_argument_is_held_where_the_test_never_named_the_function(tmp_path, call, is_refused):
    log = f"{BUGGY}class Log:\n    def skip(self, text):\n        return None\n    debug = skip\n"
    test = f"{OLD_TEST}def test_values():\n    assert {call}('%s', 1) is None\n"
    patch = {"shop.py": log.replace("text", "text, *values"), TEST: test}

    gates = attempt(tmp_path, patch, {"shop.py": log}).proof.gates

    assert [(gate.name, not gate.holds) for gate in gates if gate.holds or gate.blocks] == [
        ("contrast", is_refused)
    ]


def test_a_test_may_rename_a_file_from_the_tree_into_its_temporary_folder(tmp_path):
    test = f"import os\n{OLD_TEST}def test_day_30(tmp_path):\n    open('rates', 'w').close()\n"
    test += "    os.rename('rates', tmp_path / 'rates')\n    assert shop.fee(30) == 0\n"
    assert not refusal(attempt(tmp_path, {"shop.py": FIXED, TEST: test}))
