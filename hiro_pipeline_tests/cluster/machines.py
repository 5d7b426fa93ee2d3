"""A cluster on loopback: Redis behind TLS, and workers that cannot see the coordinator's folder."""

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

from hiro_pipeline.project import OwnCode
from hiro_pipeline.sandbox import bubblewrap

_PATIENCE_SECONDS = 300


def what_is_missing():
    needs = {
        "the cluster extra": find_spec("celery"),
        "redis-server": shutil.which("redis-server"),
        "openssl": shutil.which("openssl"),
        "a working bubblewrap": not bubblewrap.why_unusable(),
    }
    return ", ".join(name for name, is_there in needs.items() if not is_there)


def wait_until(holds):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (found := holds()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return found


def certificate(folder, name):
    """Self-signed, so that the same file is the authority that vouches for it."""
    file = folder / f"{name}.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", f"{file}.key"]
    names = ["-subj", f"/CN={name}", "-addext", f"subjectAltName={name}"]
    subprocess.run(["openssl", "req", "-x509", *key, *names, "-out", file], check=True, capture_output=True)
    return file


@contextmanager
def redis_server(certified_as="IP:127.0.0.1"):
    """Gives its address, which names the authority to trust."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hiro-redis-", dir="/tmp")))
        port, file = _reserved_port(stack), certificate(folder, certified_as)
        tls = ["--tls-cert-file", file, "--tls-key-file", f"{file}.key", "--tls-auth-clients", "no"]
        where = ["--bind", "127.0.0.1", "--port", "0", "--tls-port", str(port)]
        command = ["redis-server", *where, *tls, "--save", "", "--requirepass", "hunter2"]
        server = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL))
        stack.callback(server.kill)

        def listens():
            assert server.poll() is None, "Redis did not start"
            with socket.socket() as caller:
                return caller.connect_ex(("127.0.0.1", port)) == 0

        wait_until(listens)
        yield f"rediss://:hunter2@127.0.0.1:{port}/0?ssl_ca_certs={file}"


def remote(runner):
    from hiro_pipeline.sandbox.cluster.coordinator import RemoteRunner

    return RemoteRunner(runner.policy, runner.sandbox, OwnCode.read().whole)


@dataclass(frozen=True)
class Worker:
    process: subprocess.Popen

    def is_running(self, word):
        with suppress(psutil.Error):
            descendants = psutil.Process(self.process.pid).children(recursive=True)
            return any(word in child.cmdline() for child in descendants)

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


@contextmanager
def workers(hosts, hidden):
    """Each has a host name of its own, and sees an empty folder of its own in place of `hidden`."""
    from hiro_pipeline.sandbox.cluster.broker import connected

    apart = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", hidden, "--unshare-uts", "--die-with-parent"]
    command = [sys.executable, "-m", "hiro_pipeline", "-C", hidden, "worker"]
    options = {"env": os.environ | {"TMPDIR": str(hidden)}, "stdout": subprocess.DEVNULL, "process_group": 0}
    started = [Worker(subprocess.Popen([*apart, "--hostname", host, *command], **options)) for host in hosts]

    def all_answer():
        assert all(one.process.poll() is None for one in started), "a worker did not start"
        return {name.partition("@")[2] for name in broker.workers()} >= set(hosts)

    try:
        with connected() as broker:
            wait_until(all_answer)
        yield started
    finally:
        for one in started:
            one.kill()


def _reserved_port(stack):
    """Bound but not listening: a server may take it by name, and the kernel gives it to no one else."""
    placeholder = stack.enter_context(socket.socket())
    placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    placeholder.bind(("127.0.0.1", 0))
    return placeholder.getsockname()[1]
