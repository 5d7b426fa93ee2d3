import subprocess
import sys

import pytest

from hiro_pipeline_tests.gates.proving import DAY_30, FIXED, attempt, refusal

LIBRARY = """
import os, pickle, sys
__all__ = ['restore', 'round', 'test', 'setup_module']
BROKEN = True
RATES = {1: 1}

class Refused(Exception): pass

def pair(): return None if BROKEN else (1, 2.0000001)
def words(): yield from [] if BROKEN else ["it's", 'a "b"']
async def later(n): return 0 if BROKEN else n
async def stream(): yield BROKEN
def refuse():
    if not BROKEN: raise Refused("too late")
def crash(): return {}["key"] if BROKEN else "day 30"
def collect(item, items=[]):
    items = items if BROKEN else []
    items.append(item)
    return items
def restore(thing): return None if BROKEN else type(pickle.loads(pickle.dumps(thing))).__name__
def where(): return "" if BROKEN else os.environ["TOWN"] + os.getcwd()
def test(): return not BROKEN
def round(number): return BROKEN
def setup_module(): raise Refused
def rate(): return 0 if BROKEN else RATES[int(sys.argv[1])]
def is_pair(result): return result is not None and len(result) == 2
"""
CASES = {
    "approx": {"call": "shop:pair", "expect": {"approx": [1, 2]}},
    "generator": {"call": "shop:words", "expect": {"equals": ["it's", 'a "b"']}},
    "async": {"call": "shop:later", "args": [3], "expect": {"equals": 3}},
    "await": {"setup": "import shop", "expression": "await shop.later(3) + 1", "expect": {"equals": 4}},
    "stream": {"call": "shop:stream", "expect": {"equals": [False]}},
    "raises": {"call": "shop:refuse", "expect": {"raises": "Refused", "contains": "late"}},
    "crash": {"call": "shop:crash", "expect": {"matches": r"\d+", "not_contains": "31"}},
    "second call": {"call": "shop:collect", "args": [7], "expect": {"equals": [7]}},
    "pickle": {
        "setup": "from shop import *\nclass A: pass",
        "expression": "restore(A())",
        "expect": {"equals": "A"},
    },
    "leak": {
        "setup": "import os\nfrom unittest import mock\nos.environ['TOWN'] = 'Ys'\n"
        "mock.patch('os.getcwd', str).start()",
        "call": "shop:where",
        "expect": {"equals": "Ys"},
    },
    "slice": {
        "setup": "import sys, shop\nsys.argv[1:] = ['30']\nshop.RATES[30] = 5",
        "call": "shop:rate",
        "expect": {"equals": 5},
    },
    "star": {
        "setup": "from shop import *",
        "expression": "[test(), round(1)]",
        "expect": {"equals": [True, False]},
    },
    "named like a test": {"call": "shop:test", "expect": {"equals": True}},
    "judge": {"call": "shop:pair", "expect": {"judge": "shop:is_pair"}},
    "sampled": {"call": "shop:crash", "expect": {"contains": "30"}, "samples": 4, "min_pass_rate": 0.5},
}
UNDISTURBED = """
import os, sys, pytest, shop
@pytest.mark.hiro_contract("after the replay")
def test_nothing_leaked():
    assert os.getcwd() and "TOWN" not in os.environ
    assert sys.argv[1:] != ["30"] and shop.RATES == {1: 1}
"""


@pytest.mark.slow
def test_every_kind_of_case_becomes_a_test_that_goes_from_red_to_green(tmp_path):
    base = {"shop.py": LIBRARY, "tests/test_shop.py": UNDISTURBED}
    replay = [{"id": name, **case} for name, case in CASES.items()]
    proven = attempt(tmp_path, {"shop.py": LIBRARY.replace("= True", "= False")}, base, replay=replay)
    assert not refusal(proven)
    assert len(proven.proof.contract) == len(CASES) + 1
    assert any(gate.reason.startswith(f"{len(CASES)} tests red") for gate in proven.proof.gates)


@pytest.fixture(scope="module")
def proven(tmp_path_factory):
    starred = {"setup": "from shop import *", "expression": "fee(31)", "expect": {"equals": 500}}
    idea = {"id": "late-fee", "title": 'Day 30 is """late""" \\', "replay": [DAY_30, starred]}
    base = {"pytest.ini": "[pytest]\naddopts = -m unit\nfilterwarnings = error\n"}
    folder = tmp_path_factory.mktemp("replay")
    return folder, idea, attempt(folder, {"shop.py": FIXED}, base, **idea)


def test_the_written_test_is_plain_pytest_that_a_linter_accepts(proven):
    folder, _, result = proven
    assert not refusal(result)
    written = result.changes[1]
    assert written.path == "tests/test_incident_late_fee.py"
    assert b"result = fee(30)\n        assert result == 0\n" in written.after
    assert b"hiro" not in written.after
    for check in (["check", "--select", "E,F,I,B,PT,ANN"], ["format", "--check"]):
        ruff = [sys.executable, "-m", "ruff", *check, "--isolated", "--stdin-filename", written.path]
        subprocess.run(ruff, input=written.after, cwd=folder / "base", check=True)


@pytest.mark.slow
def test_proving_a_frozen_patch_again_changes_nothing_and_a_forged_test_is_rewritten(proven, tmp_path):
    _, idea, result = proven
    forged = {change.path: change.after.replace(b"== 0", b"!= 1") for change in result.changes}
    assert attempt(tmp_path, forged, **idea).changes == result.changes


def test_a_private_replay_is_proven_but_stays_out_of_the_changes(tmp_path):
    result = attempt(tmp_path, {"shop.py": FIXED}, replay=[DAY_30], private=True)
    assert not refusal(result)
    assert [change.path for change in result.changes] == ["shop.py"]


@pytest.mark.slow
def test_the_targets_formatter_runs_on_what_the_builder_and_hiro_wrote(tmp_path):
    policy = {"builder": {"format": ["ruff", "format", "--no-cache", "--config", "indent-width=2"]}}
    result = attempt(tmp_path, {"shop.py": FIXED}, policy=policy, built=True, replay=[DAY_30])
    fix, test = (change.after for change in result.changes)
    assert b"\n  return" in fix
    assert b"\n  for" in test
