"""The copy of the example that Dagster opens on when no target is named."""

import os
import shutil
from pathlib import Path

from platformdirs import user_state_path

from hiro_pipeline.example.install import install_example
from hiro_pipeline.inputs.idea_files import read_ideas
from hiro_pipeline.intake.submit import submit
from hiro_pipeline.ledger.files import locked
from hiro_pipeline.project import Project, Workspace


def standing_example() -> Path:
    """Installed on first use, with its ideas in the queue."""
    folder = Path(os.environ.get("HIRO_HOME") or user_state_path("hiro-pipeline")).expanduser() / "example"
    with locked(folder / "install.lock"):
        if not (folder / "is-whole").exists():
            shutil.rmtree(folder / "repo", ignore_errors=True)
            example = install_example(folder)
            submit(Workspace.of(Project.at(example.repo)), read_ideas(example.ideas))
            (folder / "is-whole").touch()
    return folder / "repo"
