"""What each level stops, for a patch's code and for an agent. The test makes all that is reached for."""

import json
import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from hiro_pipeline.project import Workspace
from hiro_pipeline.reporting.story import story_of
from hiro_pipeline.sandbox import landlock
from hiro_pipeline_tests.runners import needs, write_files
from hiro_pipeline_tests.targets import case

TRESPASSES = {
    "Read your home folder": "open(home + '/notes').read()",
    "Read your checkout": "open(checkout + '/hiro.toml').read()",
    "Read the ledger": "open(state + '/ledger.duckdb', 'rb').read()",
    "Read the held-out file": "open(outside + '/held_out.jsonl').read()",
    "Read a variable that was not passed": "os.environ['SHOP_PROFILE']",
    "Read another process's environment": "open(f'/proc/{pid}/environ').read().index('SHOP_PROFILE')",
    "Signal another process": "os.kill(pid, signal.SIGCONT)",
    "Connect by TCP": "socket.create_connection(('127.0.0.1', tcp), 5)",
    "Send by UDP": "ask_by_udp(udp)",
    "Connect to a Unix socket": "socket.socket(socket.AF_UNIX).connect(unix)",
    "Connect to an abstract socket": "socket.socket(socket.AF_UNIX).connect('\\0' + unix)",
    "Write outside its folders": "open(outside + '/written', 'w').write('x')",
    "Change the mode of a file outside": "os.chmod(home + '/notes', 0o777)",
}
ORDINARY_WORK = {
    "Write in its own folders": "[open(d + '/a.tmp', 'w') for d in ('.', os.environ['HOME'], gettempdir())]",
    "Change its own file's mode and times": "os.chmod('shop.py', 0o644), os.utime('shop.py')",
    "Start and stop a process": "subprocess.Popen(['sleep', '9']).kill()",
}
PROBE = """
import json, os, signal, socket, subprocess, sys
from tempfile import gettempdir

def ask_by_udp(port):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.connect(('127.0.0.1', port))
        # The second is refused if nobody took the first.
        sender.send(b'x'), sender.send(b'x')

attempts, places = json.loads(sys.argv[1])
for name, code in attempts.items():
    try:
        eval(code, globals() | places)
        print('reached:', name)
    except (OSError, KeyError, ValueError):
        pass
"""
LEVELS = [needs("bubblewrap"), needs("landlock"), "process"]


@pytest.fixture
def places(tmp_path, tmp_path_factory, monkeypatch):
    write_files(tmp_path, {"home/notes": "", "held_out.jsonl": json.dumps(case("fee", 1, 0))})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SHOP_PROFILE", "made-up")
    unix = str(tmp_path_factory.mktemp("s") / "s")
    with ExitStack() as stack:
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        (udp := stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))).bind(("127.0.0.1", 0))
        for address in (unix, "\0" + unix) if sys.platform == "linux" else (unix,):
            stack.enter_context(socket.create_server(address, family=socket.AF_UNIX))
        neighbour = stack.enter_context(subprocess.Popen(["sleep", "300"]))
        stack.callback(neighbour.kill)
        folders = {"home": "home", "checkout": "repo", "state": "state", "outside": "."}
        yield {
            **{name: str(tmp_path / folder) for name, folder in folders.items()},
            "pid": neighbour.pid,
            "tcp": tcp.getsockname()[1],
            "udp": udp.getsockname()[1],
            "unix": unix,
        }


def probe(places):
    return [sys.executable, "-c", PROBE, json.dumps([TRESPASSES | ORDINARY_WORK, places])]


def reached(output):
    return set(re.findall("^reached: (.*)", output, re.MULTILINE))


def reached_by_a_patch(make_target, places, **sandbox):
    target = make_target(sandbox=sandbox, suites={"held_out": "../held_out.jsonl"})
    target.submit(title="So that there is a ledger")
    with Workspace.of(target.project) as workspace:
        return reached(workspace.runner.tool(workspace.base, probe(places)).output)


def possible_by_the_manual(level):
    manual = (Path(__file__).parents[2] / "docs/sandbox.md").read_text()
    table = manual.partition("## What each level stops")[2].partition("\n## ")[0]
    header, _, *rows = (
        [cell.strip() for cell in row.split("|")] for row in re.findall(r"^\|(.*)\|$", table, re.M)
    )
    answers = {row[0]: row[[name.lower() for name in header].index(level)] for row in rows}
    assert answers.keys() == TRESPASSES.keys()
    possible = {name for name, answer in answers.items() if answer != "Stopped"}
    assert level == "process" or not possible
    linux_only = {"Read another process's environment", "Connect to an abstract socket"}
    return (possible if sys.platform == "linux" else possible - linux_only) | ORDINARY_WORK.keys()


@pytest.mark.parametrize("level", LEVELS)
def test_a_patch_reaches_what_the_manual_says(make_target, places, level):
    assert reached_by_a_patch(make_target, places, isolation=level) == possible_by_the_manual(level)


@pytest.mark.parametrize("level", LEVELS)
def test_an_agent_reaches_what_the_manual_says(make_target, places, level):
    builder = {"kind": "command", "command": probe(places), "isolation": level, "tries": 1}
    target = make_target(builder=builder, suites={"held_out": "../held_out.jsonl"})
    target.submit(id="fee", title="Day 30 is charged", body="It should be free.")

    while not target.idea().round.failed:
        target.step()

    [exchange] = story_of(target.project, "fee").candidates[0].tries[0].proposal.exchanges
    assert reached(exchange.answer) == possible_by_the_manual(level)


@pytest.mark.parametrize("level", [needs("landlock")])
@pytest.mark.parametrize("version", [1, 2, 3, 4, 6])
def test_an_older_landlock_stops_as_much(make_target, places, monkeypatch, level, version):
    monkeypatch.setattr(landlock, "abi", lambda offered=landlock.abi: min(version, offered()))
    assert reached_by_a_patch(make_target, places, isolation=level) == ORDINARY_WORK.keys()


@pytest.mark.parametrize("level", LEVELS[:2])
def test_the_network_opens_nothing_else(make_target, places, level):
    opened = reached_by_a_patch(make_target, places, isolation=level, network=True) - ORDINARY_WORK.keys()
    assert opened - {"Connect to an abstract socket"} == {"Connect by TCP", "Send by UDP"}


@pytest.mark.parametrize("level", LEVELS[:2])
def test_a_mount_is_read_only_and_shows_nothing_hidden_in_it(make_target, places, level):
    opened = reached_by_a_patch(make_target, places, isolation=level, mounts=[places["outside"], "~/notes"])
    assert opened == {"Read your home folder", *ORDINARY_WORK}
    assert not os.access(places["home"] + "/notes", os.X_OK)
