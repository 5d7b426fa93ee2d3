"""Running the operator's own commands. They are trusted, and what they start may outlive them."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

from hiro_pipeline.domain.text import clip, one_line
from hiro_pipeline.stages.interruptions import as_outages
from hiro_pipeline.stages.site import Site

_KEPT_BYTES = 8000


@dataclass(frozen=True)
class Ran:
    succeeded: bool
    ending: str
    output: str = ""

    @property
    def summary(self) -> str:
        return clip(one_line(f"{self.ending}: {self.output}" if self.output.strip() else self.ending), 400)


def run_command(site: Site, command: Sequence[str]) -> Ran:
    name, seconds = command[0], site.policy.suites.timeout_seconds
    # A file, not a pipe: a service that the command restarts would keep a pipe open.
    with tempfile.TemporaryFile() as output:
        try:
            with as_outages():
                child = subprocess.Popen(
                    command,
                    cwd=site.harness.root,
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
        output.seek(max(0, output.seek(0, os.SEEK_END) - _KEPT_BYTES))
        said = output.read(_KEPT_BYTES).decode(errors="replace")
    return Ran(child.wait() == 0, ending, site.secrets.prose(said))
