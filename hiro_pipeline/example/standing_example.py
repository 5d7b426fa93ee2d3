"""The copy of the example that Dagster opens on when no target is named."""

import os
import shutil
from pathlib import Path

from platformdirs import user_state_path

from hiro_pipeline.example.install import install_example
from hiro_pipeline.intake.idea_files import read_ideas
from hiro_pipeline.ledger.locks import locked
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.site import Site
from hiro_pipeline.stages.submit import submit


def standing_example() -> Path:
    """Installed on first use, with its ideas in the queue."""
    folder = Path(os.environ.get("HIRO_HOME") or user_state_path("hiro-pipeline")).expanduser() / "example"
    with locked(folder / "install.lock"):
        if not (folder / "is-whole").exists():
            shutil.rmtree(folder / "repo", ignore_errors=True)
            example = install_example(folder)
            submit(Site.of(Harness.at(example.repo)), read_ideas(example.ideas))
            (folder / "is-whole").touch()
    return folder / "repo"
