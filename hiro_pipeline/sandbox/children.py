"""Running a child: `run_child` leaves no process behind, and `run_trusted` lets a service live on."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from hiro_pipeline.records.errors import as_outages
from hiro_pipeline.records.redaction import Redaction
from hiro_pipeline.records.text import clip, one_line

_REAPER = Path(__file__).with_name("reaper.py")
_KEPT_OUTPUT_BYTES = 64_000
_KEPT_TRUSTED_BYTES = 8000
_PROBE_SECONDS = 120
_GLANCE_SECONDS = 0.1
_NOT_EXECUTABLE, _NOT_FOUND = 126, 127
_NOT_STARTED = re.compile(r"\S+: (No module named|can't open file|Error while finding module|execvp) ")


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_mb: int = -1
    """Negative for no limit."""
    output_mb: int = -1
    """For its output, and for any one file that it writes."""
    called_off: threading.Event = field(default_factory=threading.Event)
    """Once it is set, the child's time is up."""


@dataclass(frozen=True)
class Child:
    exit_code: int
    output: str
    """The end of its standard output and error."""
    seconds: float
    timed_out: bool

    @property
    def gave_no_answer(self) -> bool:
        """It ran out of time, or a shell, Python or the sandbox could not start it."""
        last_line = self.output.strip().rpartition("\n")[2]
        is_missing = self.exit_code in (_NOT_EXECUTABLE, _NOT_FOUND) or _NOT_STARTED.match(last_line)
        return self.timed_out or bool(is_missing)

    @property
    def ending(self) -> str:
        if self.timed_out:
            return f"was stopped after {self.seconds:.0f} s"
        return f"exited with {self.exit_code}"


def run_child(
    command: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    limits: Limits,
    stdout: IO[bytes] | None = None,
) -> Child:
    """Given a file, standard output goes there whole, apart from standard error."""
    sizes = [str(max(megabytes * 2**20, -1)) for megabytes in (limits.memory_mb, limits.output_mb)]
    started = time.monotonic()
    # A file, not a pipe: a grandchild that kept a pipe open would keep us reading.
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            [sys.executable, "-IS", str(_REAPER), *sizes, *command],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=stdout or output,
            stderr=output,
            start_new_session=True,
        ) as reaper,
    ):
        assert reaper.stdin
        ended = threading.Event()
        threading.Thread(target=_keep_time, args=(reaper.stdin, limits, ended)).start()
        try:
            reaper.wait()
        finally:
            ended.set()
        text = _end_of(output, _KEPT_OUTPUT_BYTES)
        return Child(reaper.returncode, text, time.monotonic() - started, timed_out=reaper.stdin.closed)


def why_it_fails(command: Sequence[str], folder: Path) -> str | None:
    """For a command that only shows whether something works on this machine."""
    child = run_child(command, folder, {"PATH": os.defpath}, Limits(_PROBE_SECONDS))
    return (child.output.strip().rpartition("\n")[2] or f"it {child.ending}") if child.exit_code else None


def _end_of(output: IO[bytes], size: int) -> str:
    output.seek(max(0, output.seek(0, os.SEEK_END) - size))
    return output.read(size).decode(errors="replace")


def _keep_time(lifeline: IO[bytes], limits: Limits, ended: threading.Event) -> None:
    deadline = time.monotonic() + limits.seconds
    while not ended.wait(_GLANCE_SECONDS):
        if limits.called_off.is_set() or time.monotonic() > deadline:
            lifeline.close()
            return


@dataclass(frozen=True)
class Ran:
    succeeded: bool
    ending: str
    output: str = ""

    @property
    def summary(self) -> str:
        return clip(one_line(f"{self.ending}: {self.output}" if self.output.strip() else self.ending), 400)


def run_trusted(
    command: Sequence[str], folder: Path, environment: Mapping[str, str], seconds: float, secrets: Redaction
) -> Ran:
    name = command[0]
    # A file, not a pipe: a service that the command restarts would keep a pipe open.
    with tempfile.TemporaryFile() as output:
        try:
            with as_outages():
                child = subprocess.Popen(
                    command,
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
        except OSError as error:
            return Ran(False, f"{name} cannot be started ({error.strerror})")
        try:
            ending = f"{name} exited with {child.wait(seconds)}"
        except subprocess.TimeoutExpired:
            ending = f"{name} was stopped after {seconds:g} s"
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
        said = _end_of(output, _KEPT_TRUSTED_BYTES)
    return Ran(child.wait() == 0, ending, secrets.prose(said))
