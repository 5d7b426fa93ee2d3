"""What the gate benchmarks share: git, and the real `hiro check` in a child process."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Answer:
    verdict: str
    gate: str
    """The gate that decided, if any stood in the way."""
    reason: str
    findings: int = 0
    """How many differences it showed."""


def git(folder, *arguments):
    return subprocess.run(["git", "-C", folder, *arguments], check=True, stdout=subprocess.PIPE).stdout


def policy_text(sections):
    """Lists, strings and numbers are spelt alike in JSON and TOML."""
    return "\n".join(
        f"[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        for name, settings in sections.items()
    )


def hiro_check(repository, patch, report):
    """The patch, the report and Hiro's state are written beside the repository."""
    patch_file, incident, state = (repository.parent / name for name in ("fix.patch", "idea.json", "state"))
    patch_file.write_bytes(patch)
    incident.write_text(json.dumps(report))
    arguments = ["-C", repository, "check", "--patch", patch_file, "--incident", incident, "--json"]
    child = subprocess.run(
        [sys.executable, "-m", "hiro_pipeline", *arguments],
        env={**os.environ, "HIRO_HOME": str(state)},
        capture_output=True,
        text=True,
        check=False,
    )
    if not child.stdout:
        return Answer("no verdict", "", child.stderr.strip())
    ruling = json.loads(child.stdout)
    unclear = [gate for gate in ruling["gates"] if gate["outcome"] not in ("pass", "not_configured")]
    # A hold stops nothing, so it decides only where no other gate does.
    gate = min(unclear, key=lambda gate: bool(gate["holds"]), default={"name": ""})["name"]
    return Answer(ruling["verdict"], gate, ruling["reason"], len(ruling["differences"]))
