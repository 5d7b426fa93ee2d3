"""What each level of isolation stops. Everything that is reached for here is made by the test."""

import fcntl
import socket
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from hiro_pipeline.domain.cases import Case
from hiro_pipeline.domain.errors import Outage
from hiro_pipeline.execution import bubblewrap
from hiro_pipeline.execution.inside.probe import link_targets
from hiro_pipeline.execution.pytest_runs import Selection
from hiro_pipeline_tests.labs import make_lab, make_tree, write_files

needs_bubblewrap = pytest.mark.skipif(bool(bubblewrap.why_unusable()), reason="needs a working bubblewrap")
both_levels = pytest.mark.parametrize(
    "level", [pytest.param("bubblewrap", marks=needs_bubblewrap), "process"]
)
NO_PLUGINS = {"pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n"}


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()


def run_test(folder, source, *arguments, **sections):
    tree = make_tree(folder / "base", {"test_a.py": source, **NO_PLUGINS})
    return make_lab(folder / "checkout", **sections).tests(tree, Selection(arguments))


def value_of(lab, tree, expression):
    case = Case(setup="import os, socket", expression=expression, expect={"equals": None})
    return lab.cases(tree, [case]).results[0]


@both_levels
def test_what_test_code_can_reach(tmp_path, monkeypatch, server, level):
    write_files(tmp_path, {"held_out.jsonl": "{}", "state/ledger.duckdb": "", "checkout/.env": ""})
    monkeypatch.setenv("SHOP_SECRET", "made-up")
    reaching = f"""
        import os, pathlib, socket
        outside = pathlib.Path({str(tmp_path)!r})
        def test_held_out(): (outside / "held_out.jsonl").read_text()
        def test_ledger(): (outside / "state/ledger.duckdb").read_text()
        def test_checkout(): (outside / "checkout/.env").read_text()
        def test_write_outside(): (outside / "written").touch()
        def test_loopback(): socket.create_connection({server!r}, timeout=5).close()
        def test_secret(): os.environ["SHOP_SECRET"]
        def test_own_tree(): pathlib.Path("written").touch()
    """

    run = run_test(tmp_path, reaching, sandbox={"isolation": level})

    reached = {test.id.partition("::test_")[2] for test in run.having("passed")}
    only_unconfined = {"held_out", "ledger", "checkout", "write_outside", "loopback"}
    assert (run.fault, len(run.tests)) == (None, 7)
    assert reached == {"own_tree"} | (only_unconfined if level == "process" else set())
    assert (tmp_path / "written").exists() is (level == "process")


@needs_bubblewrap
def test_a_mounted_folder_is_read_only_and_what_is_hidden_in_it_stays_hidden(tmp_path):
    write_files(tmp_path, {"env/open": "seen", "env/held_out.jsonl": "{}", "env/state/ledger.duckdb": "x"})
    env = tmp_path / "env"
    lab = make_lab(tmp_path / "checkout", hidden=[env / "held_out.jsonl", env / "state"])
    python = lab.sandbox.interpreter
    python = python.model_copy(update={"folders": (*python.folders, str(env))})
    lab = replace(lab, sandbox=replace(lab.sandbox, interpreter=python))
    script = f"cd {env}; (cat open held_out.jsonl state/*; touch new) 2>/dev/null"

    assert lab.tool(make_tree(tmp_path / "base", {"a": ""}), ["sh", "-c", script]).output == "seen"
    assert not (env / "new").exists()


@needs_bubblewrap
def test_a_link_on_the_way_to_python_shows_nothing_around_it(tmp_path):
    write_files(tmp_path, {"local/share/notes": "", "local/bin/other": "", "env/bin/activate": ""})
    link, executable = tmp_path / "local/bin/python3", tmp_path / "env/bin/python"
    link.symlink_to(Path(sys.executable).resolve())
    executable.symlink_to("../../local/bin/python3")
    folders = tuple(map(str, [tmp_path / "env", *link_targets(executable)]))
    sandbox = make_lab(tmp_path / "checkout").sandbox
    python = sandbox.interpreter.model_copy(update={"executable": str(executable), "folders": folders})
    look = f"import glob, os; print(*glob.glob('{tmp_path}/local/*/*'), os.path.islink('{link}'))"

    with replace(sandbox, interpreter=python).room(make_tree(tmp_path / "base", {"a": ""})) as room:
        assert room.run_python(["-c", look], seconds=60).output == f"{link} True\n"


@needs_bubblewrap
def test_the_network_can_be_granted(tmp_path, server):
    lab = make_lab(tmp_path, sandbox={"network": True})
    assert value_of(lab, make_tree(tmp_path, {}), f"socket.create_connection({server!r}).close()").held


def test_a_variable_that_is_passed_in_does_not_come_back_out(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "made-up-secret")
    source = "import os\ndef test_key(): raise ValueError(os.environ['SHOP_KEY'])"

    run = run_test(tmp_path, source, sandbox={"pass_env": ["SHOP_KEY"]})

    assert run.tests[0].errors[0].message == "[SHOP_KEY]"
    assert "made-up-secret" not in run.model_dump_json()


def test_asking_for_bubblewrap_refuses_to_run_without_it(tmp_path, monkeypatch):
    monkeypatch.setattr(bubblewrap, "why_unusable", lambda: "bwrap is not installed")

    assert make_lab(tmp_path).sandbox.isolation == "process"
    with pytest.raises(Outage, match="not installed"):
        make_lab(tmp_path, sandbox={"isolation": "bubblewrap"}).tool(make_tree(tmp_path, {}), ["true"])


@both_levels
def test_a_loop_is_stopped_although_it_ignores_signals(tmp_path, level):
    lab = make_lab(tmp_path, sandbox={"isolation": level}, suites={"timeout_seconds": 1})

    child = lab.tool(make_tree(tmp_path, {}), ["sh", "-c", "trap '' TERM INT; while sleep 1; do :; done"])

    assert child.timed_out
    assert child.ending.startswith("was stopped after")


def test_a_suite_that_is_stopped_proves_nothing(tmp_path):
    run = run_test(tmp_path, "import time\ndef test_a(): time.sleep(600)", suites={"timeout_seconds": 2})
    assert run.fault.startswith("pytest was stopped after")


@both_levels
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


@both_levels
def test_a_grandchild_in_a_session_of_its_own_ends_with_the_run(tmp_path, level):
    daemon = """
import fcntl, subprocess
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
subprocess.Popen(["sleep", "120"], pass_fds=[lock.fileno()], start_new_session=True)
"""
    sandbox = make_lab(tmp_path, sandbox={"isolation": level}).sandbox

    with sandbox.room(make_tree(tmp_path, {})) as room:
        child = room.run_python(["-c", daemon], seconds=60)

        assert (child.exit_code, child.timed_out, child.output) == (0, False, "")
        with (room.tree / "lock").open() as lock:
            # This raises if the grandchild lives and still holds the lock.
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
