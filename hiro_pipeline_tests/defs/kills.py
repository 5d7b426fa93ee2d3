"""Killing a working pipeline, whole and without warning, and checking what a restart makes of it."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

from hiro_pipeline.ledger.audit import audit
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.reporting.listing import listing
from hiro_pipeline.steps import actions
from hiro_pipeline.steps.situation import survey
from hiro_pipeline_tests.targets import SHOP, Target, case, patch_of

PATIENCE_SECONDS = 600


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(is_true, pause=0.2):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_true():
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(pause)


def target_with_fixes(folder, number, **sections):
    """Each idea has a file of its own and a patch for it."""
    files = {f"part_{n}.py": SHOP for n in range(number)}
    target = Target.create(folder, files, target={"editable": ["*.py"]}, **sections)
    for n in range(number):
        replay = [{**case("fee", 30, 0), "call": f"part_{n}:fee"}]
        target.submit(patch_of(">=", ">", f"part_{n}.py"), id=f"part-{n}", title=f"Part {n}", replay=replay)
    target.lend_a_drill()
    return target


def target_with_a_stack(folder, number):
    """The canary lasts long enough for the next idea to be built behind it."""
    return target_with_fixes(folder, number, canary={"minutes": [0, 0.25]})


def target_with_a_batch(folder, number):
    target = target_with_fixes(folder, number, promotion={"mode": "approve"})
    target.drive()
    actions.approve(target.project, [f"part-{n}" for n in range(number)])
    return target


@contextmanager
def started(target, *arguments):
    """`hiro`, in the background. Whatever is left of it is killed at the end."""
    (scratch := target.root.parent / "tmp").mkdir(exist_ok=True)
    with (target.root.parent / "log").open("a") as log:
        process = psutil.Popen(
            [sys.executable, "-m", "hiro_pipeline", "-C", target.root, *map(str, arguments)],
            env=target.environment | {"TMPDIR": str(scratch)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        yield process
    finally:
        kill_tree(process)


def kill_tree(root):
    """All are frozen first, so that none outlives another by long enough to react."""
    frozen = set()
    with suppress(psutil.NoSuchProcess):
        while fresh := [
            process for process in (root, *root.children(recursive=True)) if process not in frozen
        ]:
            for process in fresh:
                frozen.add(process)
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
    for process in frozen:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    root.wait()


def strays(target):
    folder = str(target.root.parent)
    return [
        process.info["cmdline"]
        for process in psutil.process_iter(["cmdline", "cwd"])
        if process.pid != os.getpid()
        and folder in " ".join([process.info["cwd"] or "", *(process.info["cmdline"] or [])])
    ]


def is_drained(target):
    return target.next().step is None


def kill_once(target, command, dice):
    """Says where the kill fell, or None where the work was done first."""
    leases, index_lock = target.project.home / "leases", target.root / ".git/index.lock"
    arguments = ["up", "--port", free_port()] if command == "up" else ["run"]
    earlier, base, moment = (
        set(leases.glob("*")),
        target.head,
        dice.choice(["any", "any", "any", "start", "landing"]),
    )
    branch = target.root / ".git/refs/heads/main"
    if is_drained(target):
        return None
    with started(target, *arguments) as process:
        if moment != "start":
            wait_until(lambda: set(leases.glob("*")) - earlier or process.poll() is not None, pause=0.02)
        if moment == "landing":
            # The governor's own steps last milliseconds, and a kill at any time would seldom meet them.
            is_landing = dice.choice([index_lock.exists, lambda: branch.read_text().strip() != base])
            deadline = time.monotonic() + 20
            wait_until(
                lambda: is_landing() or time.monotonic() > deadline or process.poll() is not None, pause=0.001
            )
        time.sleep(dice.uniform(0, 0.08 if moment == "landing" else 3))
        if process.poll() is not None:
            assert process.returncode == 0, (target.root.parent / "log").read_text()[-3000:]
            return None
    assert not audit(target.project.ledger, target.project.packets).faults
    wait_until(lambda: not strays(target))
    is_mid_landing = any(target.idea(line.id).owed.landing for line in listing(target.project))
    place = "reconcile" if is_mid_landing else getattr(target.next().action, "name", "the end").lower()
    return f"{place}, stacked" if len(survey(target.project).stack.members) > 1 else place


def finish_and_check(target, command):
    if command == "up":
        with started(target, "up", "--port", free_port()) as process:
            wait_until(lambda: is_drained(target) or process.poll() is not None, pause=1)
            process.terminate()
            process.wait(60)
    else:
        assert (run := target.hiro("run")).returncode == 0, run.stderr
    lines = listing(target.project)
    assert {(line.state, line.attempts) for line in lines} == {(State.IMPLEMENTED, 1)}
    promoted = target.git("log", "--format=%(trailers:key=Hiro-Idea,valueonly)").split()
    assert sorted(promoted) == sorted(line.id for line in lines)
    assert target.git("status", "--porcelain") == ""
    assert not list((target.root / ".git").rglob("*.lock"))
    assert target.hiro("verify").returncode == 0
    assert not strays(target)
