"""The Dagster instance in a target's state folder, which `hiro run` and `hiro up` share."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg

from hiro_pipeline.defs.event_log import EventLog
from hiro_pipeline.ledger.files import locked, write_whole
from hiro_pipeline.project import Project

_SETTINGS = Path(__file__).with_name("dagster.yaml")
_RUN_LOGS = "history/runs"
_RUNS_ARE_KEPT = timedelta(days=14)


def dagster_home(project: Project) -> Path:
    return project.home / "dagster"


def open_instance(project: Project) -> dg.DagsterInstance:
    home = dagster_home(project)
    with locked(project.home / "dagster.lock"):
        # Dagster's databases are made in several steps, and one that a crash cut short never opens.
        if not (home / "is-whole").exists():
            shutil.rmtree(home, ignore_errors=True)
        write_whole(home / _SETTINGS.name, _settings(home))
        instance = dg.DagsterInstance.from_config(str(home))
        instance.get_runs(limit=1), instance.all_asset_keys(), instance.all_instigator_state()
        (home / "is-whole").touch()
    return instance


def delete_run(instance: dg.DagsterInstance, run_id: str) -> None:
    """Dagster empties a run's own database, but leaves the file at its full size."""
    instance.delete_run(run_id)
    for file in Path(instance.root_directory, _RUN_LOGS).glob(f"{run_id}.db*"):
        file.unlink(missing_ok=True)
    shutil.rmtree(Path(instance.storage_directory(), run_id), ignore_errors=True)


def prune_runs(project: Project, instance: dg.DagsterInstance) -> None:
    """Under `dagster dev` the instance may also hold the runs of other code."""
    is_all_ours = Path(instance.root_directory) == dagster_home(project)
    old = dg.RunsFilter(updated_before=datetime.now(UTC) - _RUNS_ARE_KEPT)
    for run in instance.get_runs(old):
        if run.is_finished and (is_all_ours or any(tag.startswith("hiro/") for tag in run.tags)):
            delete_run(instance, run.run_id)


def _settings(home: Path) -> bytes:
    """The event log is named last, because Dagster wants the whole path of its folder."""
    folder = {"base_dir": str(home / _RUN_LOGS)}
    event_log = {"module": EventLog.__module__, "class": EventLog.__name__, "config": folder}
    added = f"\nevent_log_storage: {json.dumps(event_log, ensure_ascii=False)}\n"
    return _SETTINGS.read_bytes() + added.encode()
