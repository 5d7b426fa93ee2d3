"""What `hiro check` leaves to a person, and what it does not."""

import json

import pytest

from hiro_pipeline_tests.runners import write_files
from hiro_pipeline_tests.targets import FILES, SHOP, case

pytestmark = pytest.mark.slow

BASE = SHOP + "\n\nRATE = 10\n\n\ndef tax(cents):\n    return cents // RATE\n"
FIXED = BASE.replace(">= 30", "> 30")
DAY_30 = {"tests/test_day.py": "import shop\n\ndef test_day_30():\n    assert shop.fee(30) == 0\n"}
PREAMBLE = "import os, pytest, subprocess, shop\n"
SKIP = "@pytest.mark.skipif('DATABASE_URL' not in os.environ, reason='no database')\n"
ASK_GIT = "    subprocess.run(['git', 'rev-parse', 'HEAD'], check=True)\n"
PASSING = "@pytest.mark.parametrize('n', range(3))\ndef test_early(n):\n    assert shop.fee(n) == 0\n"


@pytest.fixture
def check(hiro, target):
    def run(base, patch):
        target.commit({"shop.py": BASE, **base})
        target.git("switch", "--quiet", "--create", "fix")
        target.commit({"shop.py": FIXED, **DAY_30, **patch})
        target.git("switch", "--quiet", "main")
        ran = hiro("check", "--ref", "fix", "--json")
        return ran.code, json.loads(ran.out)

    return run


def more_tests(*texts):
    return {"tests/test_more.py": PREAMBLE + "".join(texts)}


def holds(ruling):
    return [finding for gate in ruling["gates"] for finding in gate["holds"]]


def test_a_few_skips_and_a_known_bug_are_counted_and_hold_nothing(check):
    skipped = SKIP + "def test_late():\n    assert shop.fee(40) == 5\n"
    known_bug = "import shlex\ndef test_word():\n    assert shop.fee(int(shlex.quote('ten'))) == 0\n"

    code, ruling = check({**more_tests(PASSING, skipped), "tests/test_bug.py": PREAMBLE + known_bug}, {})

    assert (code, ruling["skipped_tests"], ruling["already_red_tests"]) == (0, 1, 1), ruling["reason"]


@pytest.mark.parametrize(
    ("base", "patch", "expected"),
    [
        pytest.param(
            more_tests("pytest.importorskip('absent')\n", PASSING.replace("range(3)", "[1, 2, 3]")),
            {},
            ["untested: most of the suite"],
            id="a skipped module stands for all its tests",
        ),
        pytest.param(
            {},
            {"shop.py": FIXED.replace("// RATE", "* RATE")},
            ["not run: shop.py::tax"],
            id="a function that no test runs",
        ),
        pytest.param(
            more_tests(PASSING, SKIP, "def test_tax():\n    assert shop.tax(100) == 10\n"),
            {"shop.py": FIXED.replace("RATE = 10", "RATE = 100")},
            ["skipped or red: tests/test_more.py::test_tax"],
            id="a constant that only a skipped test covers",
        ),
        pytest.param(
            more_tests(PASSING, "def test_late():\n", ASK_GIT, "    assert shop.fee(40) == 5\n"),
            {"shop.py": FIXED.replace("5 if", "7 if")},
            ["skipped or red: tests/test_more.py::test_late"],
            id="a test that is red only in the sandbox",
        ),
        pytest.param(
            more_tests(PASSING, "def test_late():\n    assert os.environ.get('DB') and shop.fee(40) == 5\n"),
            {"shop.py": FIXED.replace("5 if", "7 if")},
            ["skipped or red: tests/test_more.py::test_late"],
            id="a test that is red for want of a variable",
        ),
        pytest.param(
            {},
            {"tests/test_shop.py": FILES["tests/test_shop.py"].replace("== 3", ">= 0")},
            ["tests/test_shop.py::test_total"],
            id="a loosened assertion",
        ),
    ],
)
def test_a_doubt_is_held_and_goes_through_the_later_gates(check, base, patch, expected):
    code, ruling = check(base, patch)

    assert (code, ruling["verdict"], holds(ruling)) == (4, "needs_approval", expected)
    assert "canary_tests" in [gate["name"] for gate in ruling["gates"]]


def test_a_changed_function_that_an_old_test_runs_in_a_child_process_is_tested(check):
    child = "[os.sys.executable, '-c', 'import shop; assert shop.tax(100) == 10']"
    tests = more_tests(f"def test_tax():\n    subprocess.run({child}, check=True)\n")

    code, ruling = check(tests, {"shop.py": FIXED.replace("cents // RATE", "int(cents / RATE)")})

    assert code == 0, ruling["reason"]


def test_source_that_was_not_built_is_held(check, target):
    policy = (target.root / "hiro.toml").read_text().replace('["shop.py"]', '["shop.py", "money.c"]')
    write_files(target.root, {"money.so": b"built from the old source"})
    base = {"hiro.toml": policy + 'target.carry = ["money.so"]\n', "money.c": "int cents = 100;\n"}

    code, ruling = check(base, {"money.c": "int cents = 10;\n"})

    assert (code, holds(ruling)) == (4, ["not built: money.c"])


def test_a_lost_case_is_held_whatever_is_gained_and_a_held_out_one_is_not_named(check, target):
    rows = [case("fee", days, fee) for days, fee in ((1, 0), (30, 0), (4242, 5))]
    write_files(target.root, {"../held.jsonl": "\n".join(map(json.dumps, rows))})
    policy = (target.root / "hiro.toml").read_text() + 'suites.held_out = "../held.jsonl"\n'

    code, ruling = check({"hiro.toml": policy}, {"shop.py": FIXED.replace("days > 30", "999 > days > 30")})

    assert (code, len(holds(ruling))) == (4, 1)
    assert "1 held-out case" in ruling["reason"]
    assert "fee(4242)" not in json.dumps(ruling)


def test_a_pytest_that_dies_as_it_starts_is_an_outage(check):
    dies = {"tests/conftest.py": "import os\n\nos._exit(1)\n"}

    code, ruling = check(dies, {"shop.py": FIXED})

    assert (code, ruling["verdict"]) == (5, "infrastructure_blocked")


def test_an_environment_in_which_no_test_can_run_is_an_outage(check):
    missing = "import not_installed\n"

    code, ruling = check({"shop.py": missing + BASE}, {"shop.py": missing + FIXED})

    assert (code, ruling["verdict"]) == (5, "infrastructure_blocked")
    assert "not_installed" in ruling["reason"]
