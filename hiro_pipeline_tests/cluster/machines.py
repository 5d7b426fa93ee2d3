"""A cluster on loopback: Redis, Postgres, and workers that cannot see the coordinator's folder."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import psutil

from hiro_pipeline.defs.cluster.switch import POSTGRES, REDIS
from hiro_pipeline.sandbox import bubblewrap

_PATIENCE_SECONDS = 300


def postgres_programs():
    """Debian keeps them off the path."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(initdb).parent for initdb in found if initdb), None)


def what_is_missing():
    needs = {
        "the cluster extra": find_spec("dagster_celery"),
        "redis-server": shutil.which("redis-server"),
        "postgresql": postgres_programs(),
        "a working bubblewrap": not bubblewrap.why_unusable(),
    }
    return ", ".join(name for name, is_there in needs.items() if not is_there)


def wait_until(holds):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (found := holds()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return found


@contextmanager
def servers():
    """Gives the environment variables that name them."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hiro-servers-", dir="/tmp")))
        redis, postgres, programs = _reserved_port(stack), _reserved_port(stack), postgres_programs()
        # Postgres refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        options = {"cwd": folder, "user": user, "stdout": subprocess.DEVNULL}
        subprocess.run([programs / "initdb", "-N", "-Atrust", "-Uhiro", "data"], check=True, **options)
        started = []
        for command in (
            ["redis-server", "--bind", "127.0.0.1", "--port", str(redis), "--save", ""],
            [programs / "postgres", "-F", "-Ddata", "-h127.0.0.1", f"-p{postgres}", f"-k{folder}"],
        ):
            started.append(stack.enter_context(subprocess.Popen(command, **options)))
            stack.callback(started[-1].send_signal, signal.SIGINT)

        def answers():
            assert [server.args for server in started if server.poll() is not None] == [], "a server stopped"
            return not subprocess.call([programs / "pg_isready", "-h127.0.0.1", f"-p{postgres}", "-Uhiro"])

        wait_until(answers)
        yield {
            REDIS: f"redis://127.0.0.1:{redis}/0",
            POSTGRES: f"postgresql://hiro@127.0.0.1:{postgres}/postgres",
        }


@dataclass(frozen=True)
class Worker:
    process: subprocess.Popen

    def is_running_tests(self):
        with suppress(psutil.Error):
            descendants = psutil.Process(self.process.pid).children(recursive=True)
            return any("hiro_inside.plugin" in child.cmdline() for child in descendants)

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


@contextmanager
def worker(host, hidden):
    """It has a host name of its own, and sees an empty folder of its own in place of `hidden`."""
    from hiro_pipeline.defs.cluster.delivery import workers
    from hiro_pipeline.defs.cluster.services import celery_app

    apart = ["--dev-bind", "/", "/", "--tmpfs", hidden, "--unshare-uts", "--hostname", host]
    command = [
        "bwrap",
        *apart,
        "--die-with-parent",
        sys.executable,
        "-m",
        "hiro_pipeline",
        "-C",
        hidden,
        "worker",
    ]
    environment = os.environ | {"TMPDIR": str(hidden)}
    started = Worker(subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, process_group=0))

    def answers():
        assert started.process.poll() is None, "the worker did not start"
        return any(name.endswith(f"@{host}") for name in workers(app))

    try:
        with celery_app() as app:
            wait_until(answers)
        yield started
    finally:
        started.kill()


def _reserved_port(stack):
    """Bound but not listening: a server may take it by name, and the kernel gives it to no one else."""
    placeholder = stack.enter_context(socket.socket())
    placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    placeholder.bind(("127.0.0.1", 0))
    return placeholder.getsockname()[1]
