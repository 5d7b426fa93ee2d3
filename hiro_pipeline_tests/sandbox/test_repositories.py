"""The habits of real repositories and their environments."""

import subprocess
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path

import pytest

from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.sandbox.interpreter import BadInterpreter, question
from hiro_pipeline.sandbox.runs import Selection
from hiro_pipeline_tests.runners import make_runner, make_tree, write_files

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


def test_a_wrong_interpreter_is_named_with_its_remedy(tmp_path):
    python, _ = bare_environment(tmp_path / "env")
    for wrong, cause in [
        (python, "has no pytest"),
        (tmp_path / "none", "cannot run"),
        (Path("/bin/sh"), "not a"),
    ]:
        with pytest.raises(BadInterpreter, match=f"{cause}.*target.python"):
            question(wrong)
