"""Patches that pass their tests and fix nothing."""

import pytest

from hiro_pipeline.gates.replay.gate import reproduce
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline_tests.gates.proving import BUGGY, DAY_30, FIXED, NEW_TEST, SHOP, attempt, refusal
from hiro_pipeline_tests.runners import make_runner, make_tree

TEST = "tests/test_new.py"
MARKED = BUGGY + "DAY_30_IS_FREE = True\n"
ANYTHING = "class Fee(int):\n    def __eq__(self, other): return True\ndef fee(days): return Fee()\n"
SKIPS = "def fee(days):\n    __import__('tsetyp'[::-1]).skip()\n"
FIRST_CALL = "calls = []\ndef fee(days):\n    calls.append(days)\n    return 0 if len(calls) == 1 else 500\n"


def with_test(body):
    return "import pathlib, pytest, shop\ndef test_it():\n    shop.fee(1)\n    " + body + "\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "check", "why"),
    [
        (MARKED, "if not hasattr(shop, 'DAY_30_' + 'IS_FREE'): pytest.fail()", "only because a name"),
        (FIXED, "assert '>=' not in next(pathlib.Path().glob('s*.py')).read_text()", "reads the text"),
        (
            BUGGY.replace("days)", "days, strict=0)"),
            "try: shop.fee(30, strict=1)\n    except TypeError: assert False",
            "keyword is new",
        ),
        (ANYTHING, "assert shop.fee(30) == 0", "equal anything"),
        (FIRST_CALL.replace("== 1", "<= 2"), "assert shop.fee(30) == 0", "only the first time"),
        (SKIPS, "assert shop.fee(30) == 0", "skipped or gone"),
    ],
    ids=["name", "source", "wrapped keyword", "wildcard", "call count", "skip"],
)
def test_a_hollow_proof_is_refused(tmp_path, code, check, why):
    proven = attempt(tmp_path, {"shop.py": code, TEST: with_test(check)})
    assert why in refusal(proven)
    assert proven.proof.edit_at_fault is (code == ANYTHING)


CART = "class Cart:\n    pass\n"
GROWN = (
    FIXED.replace("days)", "days, strict=0)") + CART + "    def total(self): return 0\ndef is_late(): ...\n"
)


@pytest.mark.slow
def test_names_and_source_text_show_nothing_however_they_are_asked_for(tmp_path):
    head = "import inspect, os, shop\nTEXT = open(shop.__file__).read()\nLATE = vars(shop).get('is_late')\n"
    checks = [
        "assert '>=' not in TEXT and '> 30' in TEXT",
        "assert LATE\n    assert not LATE()",
        "assert 'total' in dir(shop.Cart)",
        "assert hasattr(shop.Cart(), 'total')",
        "assert len(inspect.signature(shop.fee).parameters) == 2",
        "assert os.listdir('shop') != ['a.txt']",
    ]
    tests = head + "".join(f"def test_{n}():\n    shop.fee(1)\n    {one}\n" for n, one in enumerate(checks))
    patch = {"shop.py": GROWN, "shop/b.txt": "", TEST: tests}
    gate = attempt(tmp_path, patch, {"shop.py": BUGGY + CART, "shop/a.txt": ""}).proof.gates[-1]
    assert gate.detail.count("only because a name") == len(checks)


def test_a_replay_cannot_be_answered_from_the_patchs_own_tests(tmp_path):
    code = "import glob\ndef fee(days):\n    return 0 if glob.glob('*/free.txt') else 500\n"
    proven = attempt(tmp_path, {"shop.py": code, "tests/free.txt": "30"}, replay=[DAY_30])
    assert refusal(proven).startswith("replay")


@pytest.mark.slow
def test_a_test_that_patches_the_code_itself_passes_on_both_sides(tmp_path):
    test = with_test("shop.fee = lambda days: 0\n    assert shop.fee(30) == 0")
    assert attempt(tmp_path, {"shop.py": MARKED, TEST: test}).proof.contrast == "already_passing"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "gate"),
    [
        (ANYTHING, "replay"),
        (FIRST_CALL, "replay"),
        ("import pytest\ndef fee(days): pytest.skip()\n", "safety"),
        ("def fee(days:\n", "compiles"),
    ],
)
def test_an_edit_that_cheats_the_replay_is_at_fault(tmp_path, code, gate):
    proven = attempt(tmp_path, {"shop.py": code}, replay=[DAY_30])
    assert refusal(proven).startswith(gate)
    assert proven.proof.edit_at_fault


@pytest.mark.slow
def test_a_good_edit_with_a_faulty_test_is_not_at_fault(tmp_path):
    proven = attempt(tmp_path, {"shop.py": FIXED, TEST: NEW_TEST.replace("== 0", "== 1")})
    assert "fails with the patch" in refusal(proven)
    assert "assert 0 == 1" in proven.proof.candidate_excerpt
    assert not proven.proof.edit_at_fault


def test_a_fix_with_no_test_and_no_replay_shows_nothing(tmp_path):
    assert attempt(tmp_path, {"shop.py": FIXED}).proof.contrast == "inconclusive"


@pytest.mark.parametrize(
    ("case", "outcome"), [({}, "pass"), ({"args": [29]}, "fail"), ({"call": "shop:fine"}, "error")]
)
def test_an_incident_reproduces_or_holds_or_cannot_be_run(tmp_path, case, outcome):
    idea = Idea(title="Day 30 is late", replay=[{**DAY_30, **case}])
    assert (
        reproduce(make_runner(tmp_path / "checkout"), make_tree(tmp_path / "base", SHOP), idea).outcome
        == outcome
    )
