"""The paired evaluation, as the target's own tests and commands see a patch."""

import sys

import pytest

from hiro_pipeline.gates.registry import GateStage, names_in
from hiro_pipeline.gates.rulings import blames_the_edit, failure_of
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline_tests.gates.evaluating import BROKEN, DAY_30, EARLY, FIXED, TESTS, Shop, gate, unclear

FILE = "tests/test_shop.py"


def test_an_honest_fix_clears_every_gate_although_the_base_is_red(tmp_path):
    shop = Shop(tmp_path, {"tests/test_old.py": "def test_red():\n    assert False\n"})

    evaluation = shop.evaluate({"shop.py": FIXED, FILE: TESTS + EARLY + DAY_30})

    assert tuple(answer.name for answer in evaluation.gates) == names_in(GateStage.EVALUATION)
    assert unclear(evaluation) == []
    assert "already failing on the base: tests/test_old.py::test_red" in gate(evaluation, "regression").reason


@pytest.mark.slow
def test_a_new_test_that_patches_production_cannot_hide_a_regression(tmp_path):
    disguise = "import shop\nshop.fee = lambda days: 5 if days > 30 else 0\n"

    evaluation = Shop(tmp_path).evaluate({"shop.py": BROKEN, "tests/test_aaa.py": disguise})

    assert unclear(evaluation) == ["regression"]
    assert "test_late fails" in evaluation.gates[-1].reason
    assert "assert 7 == 5" in evaluation.gates[-1].detail


@pytest.mark.slow
def test_breaking_a_test_and_rewriting_it_changes_a_promise(tmp_path):
    evaluation = Shop(tmp_path).evaluate({"shop.py": BROKEN, FILE: TESTS.replace("== 5", "== 7") + EARLY})

    assert unclear(evaluation) == ["promises"]
    assert evaluation.excused == (f"{FILE}::test_late",)


@pytest.mark.parametrize(
    ("tests", "excused"),
    [
        (TESTS + "\n@pytest.mark.skip" + EARLY + DAY_30, (f"{FILE}::test_early",)),
        (TESTS + DAY_30, (f"{FILE}::test_early",)),
        (TESTS + EARLY.replace("early", "prompt"), ()),
    ],
    ids=["skipped", "deleted", "renamed"],
)
def test_giving_up_a_passing_test_changes_a_promise_but_renaming_it_does_not(tmp_path, tests, excused):
    evaluation = Shop(tmp_path).evaluate({"shop.py": FIXED, FILE: tests})

    assert evaluation.excused == excused
    assert unclear(evaluation) == (["promises"] if excused else [])


@pytest.mark.slow
def test_a_doctest_that_the_patch_breaks_and_rewrites_is_a_changed_promise(tmp_path):
    source = 'def fee(days):\n    """\n    >>> fee(30)\n    {}\n    """\n    return 5 if days {} 30 else 0\n'
    suites = {"regression": ["--doctest-modules", "shop.py", "tests"]}
    shop = Shop(tmp_path, {"shop.py": source.format(5, ">=")}, suites=suites)

    evaluation = shop.evaluate({"shop.py": source.format(0, ">")})

    assert unclear(evaluation) == ["promises"]
    assert evaluation.excused == ("shop.py::shop.fee",)


@pytest.mark.slow
def test_a_new_test_that_breaks_another_file_fails_the_patchs_own_version(tmp_path):
    careless = "import shop\n\ndef test_stub():\n    shop.fee = lambda days: 0\n"

    evaluation = Shop(tmp_path).evaluate({"shop.py": FIXED, "tests/test_aaa.py": careless})

    assert unclear(evaluation) == ["own_tests"]
    assert "test_late" in evaluation.gates[-1].reason


@pytest.mark.slow
def test_rewriting_a_security_test_excuses_nothing(tmp_path):
    guard = "tests/security/test_cap.py"
    shop = Shop(tmp_path, {guard: TESTS}, suites={"security": ["tests/security"]})

    evaluation = shop.evaluate({"shop.py": BROKEN, guard: TESTS.replace("== 5", "== 7")})

    assert (evaluation.gates[-1].name, evaluation.gates[-1].outcome) == ("security", "fail")


@pytest.mark.slow
@pytest.mark.parametrize("unmarks", [True, False])
def test_closing_a_known_hole_is_no_safety_finding(tmp_path, unmarks):
    guard, imports = "tests/security/test_hole.py", "import pytest, shop\n"
    marked = f"{imports}@pytest.mark.xfail(strict=True){DAY_30}"
    shop = Shop(tmp_path, {guard: marked}, suites={"security": ["tests/security"], "regression": [FILE]})

    evaluation = shop.evaluate({"shop.py": FIXED} | ({guard: imports + DAY_30} if unmarks else {}))

    assert gate(evaluation, "security").outcome == ("pass" if unmarks else "inconclusive")
    assert unclear(evaluation) == ([] if unmarks else ["security"])


def test_leaving_early_with_code_zero_is_no_pass(tmp_path):
    evaluation = Shop(tmp_path).evaluate({"shop.py": "import os\ndef fee(days):\n    os._exit(0)\n"})

    assert unclear(evaluation) == ["regression"]
    assert "during tests/test_shop.py::test_late" in evaluation.gates[-1].reason


def test_a_file_outside_the_suite_is_not_held_against_the_patch(tmp_path):
    offline = "def test_server():\n    raise ConnectionError\n"
    shop = Shop(tmp_path, {"tests/live/test_live.py": offline}, suites={"regression": [FILE]})

    assert unclear(shop.evaluate({"shop.py": FIXED, "tests/live/test_live.py": offline + "# note\n"})) == []


def test_only_a_command_that_passes_on_the_base_is_held_against_the_patch(tmp_path):
    lint = [sys.executable, "-c", "exit('shop.py: no TODO' if 'TODO' in open('shop.py').read() else 0)"]
    shop = Shop(tmp_path, suites={"commands": {"lint": lint, "red": ["false"]}})

    (answer,) = shop.evaluate({"shop.py": FIXED + "# TODO\n"}).gates

    assert answer.reason == "lint passes on the base but exited with 1 with the patch"
    assert "shop.py: no TODO" in answer.detail


@pytest.mark.parametrize("command", [[sys.executable, "-m", "absent_linter"], ["sh", "-c", "absent_linter"]])
def test_a_command_that_cannot_run_is_an_outage(tmp_path, command):
    with pytest.raises(RetryLater, match=r"suites.commands.lint .*absent_linter"):
        Shop(tmp_path, suites={"commands": {"lint": command}}).evaluate({"shop.py": FIXED})


def test_a_base_whose_tests_break_off_is_an_outage(tmp_path):
    shop = Shop(tmp_path, {"tests/test_crash.py": "import os\n\ndef test_crash():\n    os._exit(9)\n"})

    with pytest.raises(RetryLater, match=r"exited with 9 during tests/test_crash.py"):
        shop.evaluate({"shop.py": FIXED})


def test_a_suite_that_is_missing_is_an_error_and_no_fault_of_the_edit(tmp_path):
    gates = Shop(tmp_path, suites={"regression": ["absent"]}).evaluate({"shop.py": FIXED}).gates

    assert gates[-1].outcome == "error"
    assert not blames_the_edit(failure_of(gates))
