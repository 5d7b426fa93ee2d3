"""`hiro up`: Dagster's code server, UI and daemon, started and stopped as one."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import dagster as dg
import httpx
import psutil

from hiro_pipeline.defs.instance import dagster_home, open_instance, reap
from hiro_pipeline.ledger.files import locked, write_whole
from hiro_pipeline.project import Project
from hiro_pipeline.records.errors import InputError, RetryLater
from hiro_pipeline.reporting.news import News
from hiro_pipeline.sandbox.folders import scratch

_HOST = "127.0.0.1"
_WEBSERVER = "hiro_pipeline.defs.webserver"
_QUIET = ("--log-level", "warning")
_START_SECONDS, _STOP_SECONDS = 180, 8
_SENSORS = "{ repositoriesOrError { ... on RepositoryConnection { nodes { sensors { name } } } } }"


def serve(project: Project, port: int, on_ready: Callable[[str, str], None]) -> None:
    """Returns after SIGINT or SIGTERM. A part that dies takes the rest with it, and raises `RetryLater`."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    with _only_one(project), scratch() as folder, open_instance(project) as instance:
        parts, news = _Parts(project, stop), News(project)
        parts.end_leftovers()
        listener = _listen(port)
        reap(project, instance, at_once=True)
        instance.wipe_daemon_heartbeats()
        news.tell()
        url, address = f"http://{_HOST}:{port}", folder / "code"
        location = {"grpc_server": {"socket": str(address), "location_name": "hiro"}}
        (folder / "workspace.yaml").write_text(json.dumps({"load_from": [location]}))
        workspace, token = str(folder / "workspace.yaml"), secrets.token_hex(24)
        try:
            parts.start(
                "dagster", "api", "grpc", "--socket", str(address), "-m", "hiro_pipeline.definitions", *_QUIET
            )
            parts.wait_for(address.exists)
            # Other users can read a command line, but not an environment.
            parts.start(
                _WEBSERVER, workspace, str(listener.fileno()), keep=[listener.fileno()], HIRO_UI_TOKEN=token
            )
            parts.start("dagster._daemon", "run", "--workspace", workspace, *_QUIET)
            if parts.wait_for(lambda: _daemon_beats(instance) and _ui_has_our_code(url, token)):
                on_ready(f"{url}/?token={token}", f"{url}/hiro?token={token}")
            while parts.are_running(pause=2):
                news.tell()
        finally:
            parts.end()
            listener.close()
            reap(project, instance, at_once=True)


@contextmanager
def _only_one(project: Project) -> Iterator[None]:
    def refuse() -> None:
        raise InputError(f"`hiro up` is already running for {project.root}")

    with locked(project.up_lock, refuse):
        yield


def _listen(port: int) -> socket.socket:
    """Held from the start: whoever took the port meanwhile would be sent the token."""
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        raise InputError(
            f"cannot listen on port {port} ({os.strerror(error.errno or 0)}); use --port"
        ) from None


def _daemon_beats(instance: dg.DagsterInstance) -> bool:
    return {"SENSOR", "QUEUED_RUN_COORDINATOR"} <= set(instance.get_daemon_heartbeats())


def _ui_has_our_code(url: str, token: str) -> bool:
    headers = {"Authorization": f"token {token}"}
    with suppress(httpx.HTTPError):
        answer = httpx.post(f"{url}/graphql", json={"query": _SENSORS}, headers=headers, trust_env=False)
        return '"advance"' in answer.text
    return False


@dataclass
class _Parts:
    project: Project
    stop: threading.Event
    _children: dict[str, psutil.Popen] = field(default_factory=dict)

    def start(self, module: str, *arguments: str, keep: Sequence[int] = (), **names: str) -> None:
        home, repository = dagster_home(self.project), self.project.repository
        names |= {"DAGSTER_HOME": str(home), "HIRO_TARGET": str(repository.apart or repository.root)}
        if os.environ.get("HIRO_HOME"):
            names["HIRO_HOME"] = str(Path(os.environ["HIRO_HOME"]).expanduser().resolve())
        with self._log.open("ab" if self._children else "wb") as log:
            self._children[module] = psutil.Popen(
                [sys.executable, "-m", module, *arguments],
                cwd=home,
                env=os.environ | names,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=keep,
            )
        roll = [(child.pid, child.create_time()) for child in self._children.values()]
        write_whole(self._roll, json.dumps(roll).encode())

    def are_running(self, pause: float) -> bool:
        """Asked after the pause. False as soon as a signal comes."""
        if self.stop.wait(pause):
            return False
        if dead := [module for module, child in self._children.items() if child.poll() is not None]:
            raise RetryLater(f"{dead[0]} has stopped; its output is in {self._log}")
        return True

    def wait_for(self, is_true: Callable[[], bool]) -> bool:
        """False where a signal came first."""
        deadline = time.monotonic() + _START_SECONDS
        while self.are_running(pause=0.3):
            if is_true():
                return True
            if time.monotonic() > deadline:
                raise RetryLater(
                    f"Dagster was not ready after {_START_SECONDS} s; its output is in {self._log}"
                )
        return False

    def end(self) -> None:
        _end_trees([child for child in self._children.values() if child.poll() is None])
        self._roll.unlink(missing_ok=True)

    def end_leftovers(self) -> None:
        """A launcher that was killed outright leaves its children running."""
        leftovers = []
        for pid, born in json.loads(self._roll.read_bytes()) if self._roll.exists() else []:
            with suppress(psutil.Error):
                if (process := psutil.Process(pid)).create_time() == born:
                    leftovers.append(process)
        _end_trees(leftovers)

    @property
    def _roll(self) -> Path:
        return self.project.home / "up.pids"

    @property
    def _log(self) -> Path:
        return self.project.home / "up.log"


def _end_trees(roots: list[psutil.Process]) -> None:
    """Only the roots and their runs are asked to stop. Were a test's process ended first, it would fail."""
    family = list(roots)
    for root in roots:
        with suppress(psutil.Error):
            family += root.children(recursive=True)
    for process in family:
        with suppress(psutil.Error):
            if process in roots or process.parent() in roots:
                process.terminate()
    _, alive = psutil.wait_procs(family, timeout=_STOP_SECONDS)
    for process in alive:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(alive, timeout=_STOP_SECONDS)
