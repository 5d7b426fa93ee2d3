"""Choosing a level of isolation, and the limits that hold at every level."""

import fcntl
import sys
import venv
from dataclasses import replace
from pathlib import Path

import pytest

from hiro_pipeline.example.install import install_example
from hiro_pipeline.gates.check import check
from hiro_pipeline.inputs.policy_file import read_policy
from hiro_pipeline.onboarding.proposal import propose_policy
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.errors import HiroError, RetryLater
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.sandbox import bubblewrap, landlock
from hiro_pipeline.sandbox.inside.probe import link_targets
from hiro_pipeline.sandbox.runs import Selection
from hiro_pipeline_tests.runners import make_runner, make_tree, needs, needs_bubblewrap, write_files
from hiro_pipeline_tests.targets import FEE, FIX, policy_text

every_level = pytest.mark.parametrize("level", [needs("bubblewrap"), needs("landlock"), "process"])
NO_PLUGINS = {"pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n"}


def run_test(folder, source, *arguments, **sections):
    tree = make_tree(folder / "base", {"test_a.py": source, **NO_PLUGINS})
    return make_runner(folder / "checkout", **sections).tests(tree, Selection(arguments))


@needs_bubblewrap
def test_a_link_on_the_way_to_python_shows_nothing_around_it(tmp_path):
    write_files(tmp_path, {"local/share/notes": "", "local/bin/other": "", "env/bin/activate": ""})
    link, executable = tmp_path / "local/bin/python3", tmp_path / "env/bin/python"
    link.symlink_to(Path(sys.executable).resolve())
    executable.symlink_to("../../local/bin/python3")
    folders = tuple(map(str, [tmp_path / "env", *link_targets(executable)]))
    sandbox = make_runner(tmp_path / "checkout").sandbox
    python = sandbox.interpreter.model_copy(update={"executable": str(executable), "folders": folders})
    look = f"import glob, os; print(*glob.glob('{tmp_path}/local/*/*'), os.path.islink('{link}'))"

    with replace(sandbox, interpreter=python).run_folder(
        make_tree(tmp_path / "base", {"a": ""})
    ) as run_folder:
        assert run_folder.run_python(["-c", look], seconds=60).output == f"{link} True\n"


def test_a_variable_that_is_passed_in_does_not_come_back_out(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "made-up-secret")
    source = "import os\ndef test_key(): raise ValueError(os.environ['SHOP_KEY'])"

    run = run_test(tmp_path, source, sandbox={"pass_env": ["SHOP_KEY"]})

    assert run.tests[0].errors[0].message == "[SHOP_KEY]"
    assert "made-up-secret" not in run.model_dump_json()


@pytest.mark.parametrize("level", [needs("landlock")])
def test_without_bubblewrap_landlock_takes_over_unless_bubblewrap_is_asked_for(tmp_path, monkeypatch, level):
    monkeypatch.setattr(bubblewrap, "why_unusable", lambda: "bwrap is not installed")

    assert make_runner(tmp_path).sandbox.isolation == level
    with pytest.raises(RetryLater, match="not installed"):
        make_runner(tmp_path, sandbox={"isolation": "bubblewrap"}).tool(make_tree(tmp_path, {}), ["true"])


def test_with_no_level_nothing_runs_but_init_and_the_demo(make_target, tmp_path, monkeypatch):
    for level in (bubblewrap, landlock):
        monkeypatch.setattr(level, "why_unusable", lambda: "not here")
    target = make_target(sandbox={"isolation": "auto"})

    with pytest.raises(RetryLater, match=r'Install bubblewrap.*commit sandbox.isolation = "process"'):
        check(Workspace.of(target.project), Idea.model_validate(FEE), FIX.encode())
    assert "No test was run" in propose_policy(target.project).caveats[0]
    assert read_policy(install_example(tmp_path / "demo").repo).sandbox.isolation == "process"


def test_code_runs_bare_only_once_that_is_committed_on_the_branch(make_target, tmp_path):
    target = make_target(sandbox={"isolation": "auto"})
    (patch := tmp_path / "fix.patch").write_text(FIX)
    write_files(target.root, {"hiro.toml": policy_text(sandbox={"isolation": "process"})})

    refused = target.hiro("check", "--patch", str(patch))

    assert refused.returncode == 2
    assert "counts only once it is committed on main" in refused.stderr


@pytest.mark.parametrize("mount", ["~", ".", "../state", "../held_out.jsonl", "../missing"])
def test_a_mount_that_cannot_be_shown_is_refused(make_target, mount):
    files = {"../held_out.jsonl": "", "../state/file": ""}
    target = make_target(files, sandbox={"mounts": [mount]}, suites={"held_out": "../held_out.jsonl"})
    with Workspace.of(target.project) as workspace, pytest.raises(HiroError, match=r"sandbox\.mounts"):
        workspace.runner.tool(workspace.base, ["true"])


@every_level
def test_a_program_is_shown_with_its_environment_and_its_interpreter(tmp_path, level):
    venv.create(tmp_path / "tool", symlinks=True)
    (next((tmp_path / "tool").glob("lib/*/site-packages")) / "greeting.py").write_text("print('hello')")
    write_files(
        tmp_path, {"tool/bin/greet": f"#!{tmp_path}/tool/bin/python\nimport greeting", "bin/other": ""}
    )
    (tmp_path / "tool/bin/greet").chmod(0o755)
    (link := tmp_path / "bin/greet").symlink_to(tmp_path / "tool/bin/greet")

    runner = make_runner(tmp_path / "checkout", sandbox={"isolation": level})

    assert runner.tool(make_tree(tmp_path / "base", {"a": ""}), [str(link)]).output == "hello\n"


@pytest.mark.parametrize("level", [needs("bubblewrap"), needs("landlock")])
def test_an_agent_starts_through_env_and_sees_only_the_code_of_an_editable_install(
    tmp_path, level, monkeypatch
):
    write_files(tmp_path / "sibling", {"pyproject.toml": "", ".env": "secret", "library/__init__.py": "code"})
    write_files(
        tmp_path, {"bin/agent": f"#!/bin/sh\ncd {tmp_path}/sibling; cat library/__init__.py .env 2>/dev/null"}
    )
    (tmp_path / "bin/agent").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    sandbox = make_runner(tmp_path / "checkout", sandbox={"isolation": level}).sandbox
    folders = (*sandbox.interpreter.folders, str(tmp_path / "sibling"))
    sandbox = replace(sandbox, interpreter=sandbox.interpreter.model_copy(update={"folders": folders}))

    with sandbox.run_folder(make_tree(tmp_path / "base", {"a": ""})) as run_folder:
        assert run_folder.run_agent(["env", "A=1", "agent"], 60, {}).output == "code"


@every_level
def test_a_link_that_a_child_leaves_is_not_followed(tmp_path, level):
    write_files(tmp_path, {"outside/file": "seen"})
    sandbox = make_runner(tmp_path / "checkout", sandbox={"isolation": level}).sandbox
    with sandbox.run_folder(make_tree(tmp_path / "base", {"a": ""})) as run_folder:
        run_folder.run_tool(["ln", "-s", str(tmp_path / "outside"), "folder"], seconds=60)
        assert (run_folder.tree / "folder").is_symlink()
        assert run_folder.read("tree/folder/file") == b""


@every_level
def test_a_loop_is_stopped_although_it_ignores_signals(tmp_path, level):
    runner = make_runner(tmp_path, sandbox={"isolation": level}, suites={"timeout_seconds": 1})

    child = runner.tool(make_tree(tmp_path, {}), ["sh", "-c", "trap '' TERM INT; while sleep 1; do :; done"])

    assert child.timed_out
    assert child.ending.startswith("was stopped after")


def test_a_suite_that_is_stopped_proves_nothing(tmp_path):
    run = run_test(tmp_path, "import time\ndef test_a(): time.sleep(600)", suites={"timeout_seconds": 2})
    assert run.fault.startswith("pytest was stopped after")


@every_level
def test_a_memory_hog_and_endless_output_fail_their_tests(tmp_path, level):
    # Each gives up by itself at twice its limit, so a broken limit fails this test and harms nothing.
    greedy = """
        def test_memory(): [bytearray(2**20) for _ in range(400)]
        def test_output():
            for _ in range(4096): print("x" * 1024)
    """
    limits = {"isolation": level, "memory_mb": 200, "output_mb": 2}

    run = run_test(tmp_path, greedy, "--capture=no", sandbox=limits)

    assert [(test.outcome, test.errors[0].name) for test in run.tests[:1]] == [("failed", "MemoryError")]
    assert not run.having("passed")
    assert run.fault or len(run.having("failed")) == 2
    assert len(run.output) <= 8100


@every_level
def test_a_grandchild_in_a_session_of_its_own_ends_with_the_run(tmp_path, level):
    daemon = """
import fcntl, subprocess
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
subprocess.Popen(["sleep", "120"], pass_fds=[lock.fileno()], start_new_session=True)
"""
    sandbox = make_runner(tmp_path, sandbox={"isolation": level}).sandbox

    with sandbox.run_folder(make_tree(tmp_path, {})) as run_folder:
        child = run_folder.run_python(["-c", daemon], seconds=60)

        assert (child.exit_code, child.timed_out, child.output) == (0, False, "")
        with (run_folder.tree / "lock").open() as lock:
            # This raises if the grandchild lives and still holds the lock.
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
