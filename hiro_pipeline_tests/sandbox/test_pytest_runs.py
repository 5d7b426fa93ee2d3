import pytest

from hiro_pipeline.sandbox.runs import Selection
from hiro_pipeline_tests.runners import make_runner, make_tree

SHOP = "def fee(days):\n    return 1 / days\n"
AWKWARD = {
    "shop.py": SHOP,
    "pytest.ini": "[pytest]\naddopts = -x --strict-markers --doctest-modules\nfilterwarnings = error\n",
    "tests/helper.py": '"""\n>>> 1 + 1\n2\n"""\n',
    "tests/test_broken.py": "import missing\n",
    "tests/test_a.py": """
        import unittest, pytest, shop

        @pytest.mark.hiro_contract("zero")
        def test_crash(): shop.fee(0)

        @pytest.mark.parametrize("thing", [object(), object()], ids=repr)
        def test_address(thing): pass

        @pytest.fixture
        def broken(): raise OSError

        def test_setup(broken): pass

        def test_skip(): pytest.skip()

        def test_litter(): open("left behind.txt", "w").close()

        class TestSub(unittest.TestCase):
            def test_sub(self):
                for n in (1, 2):
                    with self.subTest(n=n):
                        self.assertEqual(n, 1)
    """,
}


def run(folder, files):
    return make_runner(folder / "checkout").tests(make_tree(folder / "base", files), Selection(["tests"]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("awkward")


@pytest.fixture(scope="module")
def seen(folder):
    result = run(folder, AWKWARD)
    assert result.fault is None, result.output
    return {test.id.rpartition("::")[2]: test for test in result.tests}


def test_a_failure_is_recorded_with_its_class_its_place_and_its_contract(seen):
    (error,) = seen["test_crash"].errors
    assert (error.name, error.raised_at) == ("ZeroDivisionError", "shop.py:2 in fee")
    assert error.through_production
    assert seen["test_crash"].contract == "zero"


def test_phases_are_told_apart_and_the_first_failure_stops_nothing(seen):
    assert seen["tests/test_broken.py"].phase == "collect"
    assert seen["test_setup"].phase == "setup"
    assert seen["test_skip"].outcome == "skipped"


def test_a_failing_subtest_fails_its_test(seen):
    assert seen["test_sub"].outcome == "failed"
    assert "n=2" in seen["test_sub"].subtest


def test_the_projects_own_options_stay(seen):
    assert seen["helper"].outcome == "passed"


def test_ids_hold_no_memory_address(seen):
    assert {"test_address[<object object at 0x>]", "test_address[<object object at 0x>]#2"} <= set(seen)


def test_what_a_suite_leaves_behind_does_not_reach_the_next_run(seen, folder):
    assert seen["test_litter"].outcome == "passed"
    assert not (folder / "base/left behind.txt").exists()


@pytest.mark.parametrize("leave", ["os._exit(0)", "pytest.exit('fine', returncode=0)"])
def test_exiting_early_with_zero_proves_nothing(tmp_path, leave):
    tests = f"import os, pytest\ndef test_a(): {leave}\ndef test_b(): assert False\n"
    assert run(tmp_path, {"tests/test_a.py": tests}).fault


def test_a_run_that_imports_the_target_from_elsewhere_proves_nothing(tmp_path):
    tests = """
        import sys
        def test_a(tmp_path):
            (tmp_path / "shop.py").write_text("")
            sys.path.insert(0, str(tmp_path))
            import shop
    """
    assert "not from the tree" in run(tmp_path, {"shop.py": SHOP, "tests/test_a.py": tests}).fault


@pytest.mark.parametrize(("contract", "outcome"), [(None, "passed"), (["tests/test_a.py"], "failed")])
def test_a_retry_counts_unless_the_test_is_to_show_a_fix(tmp_path, contract, outcome):
    files = {
        "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n",
        "conftest.py": """
            from _pytest.runner import runtestprotocol
            def pytest_runtest_protocol(item, nextitem):
                runtestprotocol(item, nextitem=nextitem, log=False)
        """,
        "tests/test_a.py": "tries = []\ndef test_a():\n    tries.append(1)\n    assert len(tries) == 2\n",
    }

    result = make_runner(tmp_path).tests(make_tree(tmp_path, files), Selection(["tests"], contract=contract))

    assert [test.outcome for test in result.tests] == [outcome]
    assert (result.fault is None) is (outcome == "passed")


def test_a_coverage_option_is_kept_and_its_threshold_is_no_fault(tmp_path):
    files = {
        "pytest.ini": "[pytest]\naddopts = -p cov --cov=shop\n",
        "cov.py": """
            def pytest_addoption(parser): parser.addoption("--cov")
            def pytest_sessionfinish(session): session.exitstatus = 1
        """,
        "tests/test_a.py": "def test_it(request): assert request.config.getoption('--cov') == 'shop'\n",
    }
    found = run(tmp_path, files)
    assert (found.fault, [test.outcome for test in found.tests]) == (None, ["passed"])
