import subprocess
import sys

import pytest

from hiro_pipeline.inputs.policy_file import parse_policy
from hiro_pipeline.onboarding.doctor import examine
from hiro_pipeline.onboarding.policy_text import policy_text
from hiro_pipeline.onboarding.proposal import propose_policy
from hiro_pipeline.records.errors import InputError
from hiro_pipeline_tests.runners import write_files
from hiro_pipeline_tests.targets import FEE, FIX


@pytest.fixture(autouse=True)
def _hiros_own_interpreter(monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)


@pytest.mark.slow
def test_the_written_policy_takes_a_patch_to_approval_unedited(target):
    assert target.hiro("init").returncode == 2
    target.git("switch", "--quiet", "--create", "develop")

    assert target.hiro("init", "--force").returncode == 0
    target.git("commit", "--quiet", "--no-gpg-sign", "--all", "--message", "Add the policy")
    target.submit(FIX, **FEE)
    target.drive()

    assert target.project.policy().target.branch == "develop"
    assert target.idea().state == "awaiting_approval"


@pytest.mark.slow
def test_only_the_ignored_file_that_imports_need_is_carried(make_target):
    package = {
        "src/till/__init__.py": "from till._version import VERSION",
        "tests/test_till.py": "import till",
        "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload --doctest-modules",
    }
    target = make_target({**package, ".gitignore": "_version.py\nlocal.py\nvenv/\n"})
    ignored = {"src/till/_version.py": "VERSION = 1", "src/till/local.py": "KEY = 1", "venv/pyvenv.cfg": ""}
    write_files(target.root, ignored)

    proposal = propose_policy(target.project)

    written = parse_policy(policy_text(proposal.policy).encode())
    assert written.target == proposal.policy.target
    assert (written.target.carry, proposal.caveats) == (("src/till/_version.py",), ())
    assert "src/till" in written.suites.regression, "the project's doctests run too"


@pytest.mark.parametrize("manager", ["venv", "poetry"])
def test_the_projects_own_environment_is_never_swapped_for_another(target, tmp_path, monkeypatch, manager):
    folder = target.root / "env" if manager == "venv" else tmp_path / "elsewhere"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    write_files(tmp_path, {"bin/poetry": f"#!/bin/sh\necho ${{VIRTUAL_ENV:-{folder}}}/bin/python"})
    (tmp_path / "bin/poetry").chmod(0o755)
    write_files(target.root, {"poetry.lock": ""} if manager == "poetry" else {})
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")

    with pytest.raises(InputError, match=f"{folder.name}/bin/python cannot run its tests; install pytest"):
        propose_policy(target.project)


@pytest.mark.slow
def test_a_tests_py_among_other_test_modules_is_run_too(make_target):
    target = make_target({"tests/tests.py": "def test_hidden(): pass"})

    (target.root / "hiro.toml").write_text(policy_text(propose_policy(target.project).policy))

    assert any(one.detail.startswith("2 tests passed") for one in examine(target.project, plain=False))


def test_a_repository_without_python_is_refused(target):
    target.commit({"shop.py": None})

    with pytest.raises(InputError, match="no Python code"):
        propose_policy(target.project)
