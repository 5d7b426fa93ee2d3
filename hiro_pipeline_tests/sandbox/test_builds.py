import json
import shutil
import sysconfig
import time
from pathlib import Path

import pytest

from hiro_pipeline.project import Workspace
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.sandbox.builds import BaseDoesNotBuild
from hiro_pipeline.sandbox.programs import VALUE, program_runner
from hiro_pipeline_tests.targets import FEE, FIX, patch_of

HEADERS = sysconfig.get_path("include")
SOURCE = """\
#include <Python.h>
static PyObject *cents(PyObject *self, PyObject *n) {
    long euros = PyLong_AsLong(n);
    return euros < 0 ? PyErr_Format(PyExc_OverflowError, "negative") : PyLong_FromLong(euros * 100);
}
static PyMethodDef methods[] = {{"cents", cents, METH_O}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "money", 0, -1, methods};
PyMODINIT_FUNC PyInit_money(void) { return PyModule_Create(&module); }
"""
TESTS = "from money import cents\n\n\ndef test_price():\n    assert cents(2) == 200\n"
PROOF = patch_of(
    "200\n", "200\n\n\ndef test_refund():\n    assert cents(-1) == -100\n", "tests/test_money.py", TESTS
)


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("cc") and Path(HEADERS, "Python.h").exists()), reason="no C compiler")
@pytest.mark.parametrize(
    ("new", "verdict", "gate"),
    [
        ("euros * 100", "eligible", None),
        ("euros * 99 - 1", "artifact_blocked", "regression"),
        ("euros *", "artifact_blocked", "compiles"),
    ],
)
def test_a_change_to_c_is_judged_on_the_rebuilt_code(make_target, tmp_path, new, verdict, gate):
    build = ["cc", "-shared", "-fPIC", f"-I{HEADERS}", "money.c", "-o", "money.so"]
    files = {"money.c": SOURCE, "tests/test_money.py": TESTS}
    target = make_target(files, target={"editable": ["shop.py", "money.c"], "build": build})
    old, new = SOURCE[SOURCE.index("euros < 0") : SOURCE.index(";\n}")], f"PyLong_FromLong({new})"
    (tmp_path / "fix").write_text(
        "OverflowError on a refund\n\n" + patch_of(old, new, "money.c", SOURCE) + PROOF
    )

    answer = target.json("check", "--patch", tmp_path / "fix")

    stops = [one["name"] for one in answer["gates"] if one["outcome"] not in ("pass", "not_configured")]
    assert (answer["verdict"], stops) == (verdict, [gate] if gate else [])


def test_a_tree_is_built_again_only_when_an_input_changes(make_target):
    script = "import uuid; open('made', 'w').write(open('rates.py').read() + uuid.uuid4().hex)"
    target = make_target({"rates.py": "1", "unused.c": ""}, target={"build": ["python", "-c", script]})

    def made(*changes):
        with Workspace.of(target.project) as workspace:
            tree = workspace.base.changed(FileChange(path, b"", text) for path, text in changes)
            with workspace.runner.sandbox.run_folder(tree) as run_folder:
                return run_folder.read("tree/made"), run_folder.built.read

    (base, read), new_test = made(), ("tests/test_new.py", b"")
    if "unused.c" in read:
        pytest.skip("this disk keeps no access times")

    assert made(("shop.py", b"2"), new_test)[0] == base
    assert made(("rates.py", b"2"))[0] == made(("rates.py", b"2"), new_test)[0] != base
    assert made(("rates.py", b"3"))[0].startswith(b"3")


@pytest.mark.slow
def test_source_that_the_build_never_read_is_still_held(make_target, tmp_path):
    target = make_target({"money.c": SOURCE}, target={"editable": ["shop.py", "money.c"], "build": ["true"]})
    with Workspace.of(target.project) as workspace:
        if workspace.runner.sandbox.built(workspace.base).read:
            pytest.skip("this disk keeps no access times")
    (tmp_path / "fix").write_text(FIX + patch_of("100", "10", "money.c", SOURCE))
    (tmp_path / "idea.json").write_text(json.dumps(FEE))

    answer = target.json("check", "--patch", tmp_path / "fix", "--incident", tmp_path / "idea.json")

    assert answer["verdict"] == "needs_approval"
    assert any("nothing was built from the new money.c" in gate["reason"] for gate in answer["gates"])


def test_a_base_that_does_not_build_is_an_outage(make_target):
    target = make_target(target={"build": ["sh", "-c", "echo error: no compiler; exit 1"]})

    with Workspace.of(target.project) as workspace, pytest.raises(BaseDoesNotBuild, match="no compiler"):
        workspace.runner.sandbox.built(workspace.base)


def test_programs_get_the_build_that_the_tests_got(make_target):
    script = "import uuid; open('made', 'w').write(uuid.uuid4().hex)"
    target = make_target(target={"build": ["python", "-c", script]}, sandbox={"network": True})

    with Workspace.of(target.project) as workspace:
        made = (workspace.runner.sandbox.built(workspace.base).products / "made").read_text()
        with program_runner(workspace.runner, workspace.base, {}, time.monotonic() + 60) as programs:
            [result] = programs.run([("open('made').read()",)])

    assert result.seen[f"0 {VALUE}"] == repr(made)
