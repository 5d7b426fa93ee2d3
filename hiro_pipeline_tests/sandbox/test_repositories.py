"""The habits of real repositories and their environments."""

import subprocess
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path

import pytest

from hiro_pipeline.gates.replay.writer import replay_test_path
from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.sandbox.interpreter import BadInterpreter, question
from hiro_pipeline.sandbox.runs import Selection
from hiro_pipeline_tests.runners import make_runner, make_tree, needs, write_files

NO_PLUGINS = {"pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n"}
FIXED = "from shop import FEE\ndef test_fee(): assert FEE == 2\n"


def outcomes(run):
    assert run.fault is None, run.output
    return [test.outcome for test in run.tests]


def bare_environment(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder / "bin/python", next(folder.glob("lib/*/site-packages"))


@pytest.mark.parametrize("isolation", ["auto", "process"])
def test_an_editable_install_of_the_fixed_checkout_does_not_make_the_base_pass(tmp_path, isolation):
    checkout = tmp_path / "checkout"
    write_files(checkout, {"src/shop/__init__.py": "FEE = 2\n"})
    python, packages = bare_environment(checkout / ".venv")
    (packages / "shop.pth").write_text(f"{checkout / 'src'}\n{sysconfig.get_path('purelib')}\n")
    base = make_tree(
        tmp_path / "base", {"src/shop/__init__.py": "FEE = 1\n", "test_a.py": FIXED, **NO_PLUGINS}
    )
    runner = make_runner(checkout, target={"editable": ["src/**"]}, sandbox={"isolation": isolation})

    def run(*import_paths):
        sandbox = replace(runner.sandbox, interpreter=question(python), import_paths=import_paths)
        return replace(runner, sandbox=sandbox).tests(base, Selection([]))

    assert outcomes(run("src")) == ["failed"]
    misconfigured = run(".")
    assert misconfigured.fault or not misconfigured.having("passed")


@pytest.mark.parametrize(("imports", "is_foreign"), [("shop.core, pluggy", False), ("pluggy", True)])
def test_a_package_in_a_namespace_may_share_its_name_with_a_library(tmp_path, imports, is_foreign):
    tree = make_tree(tmp_path, {"shop/pluggy/__init__.py": "", "shop/core.py": ""})
    case = Case(setup=f"import {imports}", expression="1", expect={"equals": 1})

    assert bool(make_runner(tmp_path).cases(tree, [case]).fault) is is_foreign


def test_an_edit_of_the_same_size_in_the_same_second_is_what_runs(tmp_path):
    base = make_tree(tmp_path, {"shop.py": "FEE = 1\n", "test_a.py": FIXED, **NO_PLUGINS})
    runner, edit = make_runner(tmp_path), FileChange("shop.py", b"FEE = 1\n", b"FEE = 2\n")

    runs = [runner.tests(tree, Selection([])) for tree in (base, base.changed([edit]))]

    assert list(map(outcomes, runs)) == [["failed"], ["passed"]]


def test_odd_files_linked_helpers_and_workers_of_the_projects_own(tmp_path):
    pytest.importorskip("xdist")
    files = {
        "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload -p xdist.plugin -n 2\n",
        "shop.py": "# coding: latin-1\r\ndef fail():\r\n\traise ValueError('é')\r\n".encode("latin-1"),
        "shared/helper.py": "\ufeffdef data(): return open('data é.txt', encoding='utf-16').read()\n",
        "data é.txt": "text".encode("utf-16"),
        "my tests/test_é.py": """
            import helper, shop
            def test_data(): assert helper.data() == "text"
            def test_message(): shop.fail()
        """,
    }
    tree = make_tree(tmp_path, files)
    (tmp_path / "my tests/helper.py").symlink_to("../shared/helper.py")

    run = make_runner(tmp_path).tests(tree, Selection(["my tests"]))

    assert outcomes(run) == ["passed", "failed"]
    assert (run.tests[1].id, str(run.tests[1].errors[0])) == (
        "my tests/test_é.py::test_message",
        "ValueError: é",
    )


def test_rounds_show_a_test_that_wavers(tmp_path):
    tests = "seen = []\ndef test_same(): pass\ndef test_once():\n    seen.append(1)\n    assert seen == [1]\n"
    tree = make_tree(tmp_path, {"test_a.py": tests, **NO_PLUGINS})

    run = make_runner(tmp_path).tests(tree, Selection([], rounds=2))

    assert outcomes(run) == ["passed", "passed"]
    # On a very busy machine the first round can use up the time for further ones.
    assert (run.rounds, run.unsteady) in [(2, ("test_a.py::test_once",)), (1, ())]


def test_each_test_folder_runs_by_itself_from_its_own_project(tmp_path):
    test = (
        "from tests import NAME\ndef test_own(): assert open('name').read() == NAME\ndef test_left_out(): 1/0"
    )
    files = {
        f"{name}/{path}": text
        for name in "ab"
        for path, text in {
            **NO_PLUGINS,
            "name": name,
            "tests/__init__.py": f"NAME = {name!r}",
            "tests/conftest.py": "",
            "tests/test_it.py": test,
        }.items()
    }
    tree, folders = make_tree(tmp_path, files), ["a/tests", "b/tests"]
    runner = make_runner(
        tmp_path, target={"editable": ["a/x.py"], "tests": folders, "import_paths": ["a", "b"]}
    )

    whole = runner.tests(tree, Selection(["-k", "own", *folders]))
    part = runner.tests(tree, Selection(["-k", "own", *folders], files=["b/tests/test_it.py"]))

    assert outcomes(whole) == ["passed", "passed"]
    assert [test.id for test in part.tests] == ["b/tests/test_it.py::test_own"]


def test_a_replay_test_goes_to_the_test_folder_of_its_own_project(tmp_path):
    tree = make_tree(tmp_path, {"a/src/post.py": "", "b/src/shop/fees.py": ""})
    target = {"editable": ["*/src/**"], "tests": ["a/tests", "b/tests"], "import_paths": ["a/src", "b/src"]}
    idea = Idea(title="Late", replay=[Case(call="shop.fees:late", expect={"equals": 1})])

    assert replay_test_path(make_runner(tmp_path, target=target), tree, idea).startswith("b/tests/")


def test_git_tells_a_test_the_root_and_nothing_else(tmp_path):
    tests = """
        import os, subprocess
        def git(*words, **options): return subprocess.check_output(["git", *words], text=True, **options)
        def test_root(): assert git("rev-parse", "--show-toplevel", cwd="tests").strip() == os.getcwd()
        def test_files(): git("ls-files")
        def test_history(): git("log")
        def test_elsewhere(tmp_path): git("rev-parse", cwd=tmp_path)
    """
    tree = make_tree(tmp_path, {"tests/test_a.py": tests, **NO_PLUGINS})

    assert outcomes(make_runner(tmp_path).tests(tree, Selection([]))) == ["passed", *["failed"] * 3]


def test_a_shuffled_suite_keeps_its_order_but_not_its_luck(tmp_path):
    conftest = "import random\ndef pytest_collection_modifyitems(items): random.shuffle(items)"
    tests = """
        import pytest, random
        @pytest.mark.parametrize("n", range(20))
        def test_it(n): assert not random.random()
    """
    files = {"test_a.py": tests, **NO_PLUGINS, "conftest.py": conftest}
    tree, runner = make_tree(tmp_path, files), make_runner(tmp_path)
    selection = Selection(["--sw"])

    first, second = ([*runner.tests(tree, selection).tests] for _ in range(2))

    order = [test.id for test in first]
    assert len(order) == 20
    assert order == [test.id for test in second] != [f"test_a.py::test_it[{n}]" for n in range(20)]
    assert first[0].errors[0].message != second[0].errors[0].message


def test_a_forked_test_is_recorded_like_any_other(tmp_path):
    tests = """
        import shop
        def test_green(): assert shop.fee() == 1
        def test_red(): assert shop.fee() == 2
    """
    # What pytest-forked does. It does not itself work with the newest pytest.
    conftest = """
        import os, pathlib, pickle
        from _pytest.runner import runtestprotocol
        def pytest_runtest_protocol(item):
            file = pathlib.Path("reports")
            if not os.fork():
                file.write_bytes(pickle.dumps(runtestprotocol(item, log=False)))
                os._exit(0)
            os.wait()
            for report in pickle.loads(file.read_bytes()):
                item.ihook.pytest_runtest_logreport(report=report)
            return True
    """
    files = {"shop.py": "def fee(): return 1", "test_a.py": tests, "conftest.py": conftest}
    tree = make_tree(tmp_path, files | NO_PLUGINS)

    run = make_runner(tmp_path).tests(tree, Selection([], contract=[]))

    assert outcomes(run) == ["passed", "failed"]
    assert run.tests[0].activity.calls_production
    assert run.tests[1].errors[0].name == "AssertionError"


@pytest.mark.parametrize("isolation", [needs("bubblewrap")])
def test_code_that_runs_in_another_process_or_under_anyio_counts_as_run(tmp_path, isolation):
    tests = """
        import multiprocessing, os, pytest, shop
        @pytest.mark.parametrize("method", ["spawn", "forkserver"])
        def test_child(method):
            child = multiprocessing.get_context(method).Process(target=shop.fee)
            child.start(), child.join()
            assert child.exitcode == 0
        def test_shell(): assert os.system("python -c 'import shop; shop.fee()'") == 0
        @pytest.fixture
        def anyio_backend(): return "asyncio"
        @pytest.mark.anyio
        async def test_async(): assert shop.fee() == 1
        def test_grep(): assert os.system("grep -q fee shop.py") == 0
    """
    tree = make_tree(tmp_path, {"shop.py": "def fee():\n    return 1", "test_a.py": tests, **NO_PLUGINS})
    selection = Selection(["-p", "anyio.pytest_plugin"], contract=[], changed_lines={"shop.py": [2]})

    run = make_runner(tmp_path, sandbox={"isolation": isolation}).tests(tree, selection)

    assert outcomes(run) == ["passed"] * 5
    assert [test.activity.touches_change for test in run.tests] == [True] * 4 + [False]


def test_a_library_looks_outside_only_where_it_asks_the_machine_or_is_refused(tmp_path):
    tests = """
        import configparser, contextlib, difflib, ipaddress, shutil, timeit, urllib.parse
        def test_quote(): urllib.parse.quote("a b")
        def test_near(): difflib.get_close_matches("fee", ["few"])
        def test_program(): shutil.which("absent")
        def test_file(): configparser.ConfigParser().read("/absent")
        def test_clock(): timeit.Timer().timeit(1)
        def test_refusal():
            with contextlib.suppress(ValueError): ipaddress.IPv4Address("absent")
    """
    tree = make_tree(tmp_path, {"test_a.py": tests, **NO_PLUGINS})

    run = make_runner(tmp_path).tests(tree, Selection([], contract=[]))

    assert [test.activity.looks_outside for test in run.tests] == [False] * 2 + [True] * 4


def test_a_wrong_interpreter_is_named_with_its_remedy(tmp_path):
    python, _ = bare_environment(tmp_path / "env")
    for wrong, cause in [
        (python, "has no pytest"),
        (tmp_path / "none", "cannot run"),
        (Path("/bin/sh"), "not a"),
    ]:
        with pytest.raises(BadInterpreter, match=f"{cause}.*target.python"):
            question(wrong)
