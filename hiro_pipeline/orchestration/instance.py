"""The Dagster instance in a target's state folder, which `hiro run` and `hiro up` share."""

import shutil
from pathlib import Path

import dagster as dg

from hiro_pipeline.ledger.files import write_whole
from hiro_pipeline.ledger.locks import locked
from hiro_pipeline.stages.harness import Harness

_SETTINGS = Path(__file__).with_name("dagster.yaml")


def dagster_home(harness: Harness) -> Path:
    return harness.home / "dagster"


def open_instance(harness: Harness) -> dg.DagsterInstance:
    home = dagster_home(harness)
    with locked(harness.home / "dagster.lock"):
        # Dagster's databases are made in several steps, and one that a crash cut short never opens.
        if not (home / "is-whole").exists():
            shutil.rmtree(home, ignore_errors=True)
        write_whole(home / _SETTINGS.name, _SETTINGS.read_bytes())
        instance = dg.DagsterInstance.from_config(str(home))
        instance.get_runs(limit=1), instance.all_asset_keys(), instance.all_instigator_state()
        (home / "is-whole").touch()
    return instance
