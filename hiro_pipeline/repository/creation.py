"""Making a folder of our own into a repository."""

import os
import subprocess
from pathlib import Path

from hiro_pipeline.domain.errors import Outage


def commit_as_new_repository(folder: Path, message: str) -> None:
    """The user's own git settings play no part: they may sign, run hooks, or lack an identity."""
    environment = {"PATH": os.pathsep.join(os.get_exec_path()), "GIT_CONFIG_NOSYSTEM": "1"}
    git = ["git", "-c", "user.name=Example", "-c", "user.email=example@example.invalid"]
    for step in (["init", "--initial-branch=main"], ["add", "--all"], ["commit", "--message", message]):
        try:
            subprocess.run([*git, *step], cwd=folder, env=environment, check=True, capture_output=True)
        except FileNotFoundError:
            raise Outage("git is not installed") from None
        except subprocess.CalledProcessError as error:
            raise Outage(f"git {step[0]} failed: {error.stderr.decode(errors='replace').strip()}") from None
