"""The Dagster instance in a target's state folder, which `hiro run` and `hiro up` share, and its runs."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg

from hiro_pipeline.ledger.files import is_held, locked, write_whole
from hiro_pipeline.project import Project

_SETTINGS = Path(__file__).with_name("dagster.yaml")
_RUN_LOGS = "history/runs"
_RUNS_ARE_KEPT = timedelta(days=14)

_Status = dg.DagsterRunStatus
# How long a live run may go without its lease: a new process has to import Dagster first.
_GRACE_SECONDS = {_Status.NOT_STARTED: 60, _Status.STARTING: 60, _Status.STARTED: 10, _Status.CANCELING: 10}
IN_FLIGHT = [_Status.QUEUED, *_GRACE_SECONDS]


def dagster_home(project: Project) -> Path:
    return project.home / "dagster"


def open_instance(project: Project) -> dg.DagsterInstance:
    home = dagster_home(project)
    with locked(project.home / "dagster.lock"):
        # Dagster's databases are made in several steps, and one that a crash cut short never opens.
        if not (home / "is-whole").exists():
            shutil.rmtree(home, ignore_errors=True)
        write_whole(home / _SETTINGS.name, _SETTINGS.read_bytes())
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
    is_all_ours = Path(instance.root_directory) == dagster_home(project)
    old = dg.RunsFilter(updated_before=datetime.now(UTC) - _RUNS_ARE_KEPT)
    for run in instance.get_runs(old):
        if run.is_finished and (is_all_ours or _is_ours(run)):
            delete_run(instance, run.run_id)


def lease_file(project: Project, run_id: str) -> Path:
    """Locked until the run's end is on record. After a kill, Dagster shows a run as started for ever."""
    return project.home / "leases" / run_id


def reap(project: Project, instance: dg.DagsterInstance, *, at_once: bool = False) -> None:
    """Fail the runs whose process is gone. Their steps are still due in the ledger, and so are redone."""
    unfinished = instance.get_run_ids(dg.RunsFilter(statuses=list(_GRACE_SECONDS)))
    for run_id in {*unfinished, *(file.name for file in (project.home / "leases").glob("*"))}:
        lease = lease_file(project, run_id)
        # The lease is tried first: a status read before that may be of a run that has since ended well.
        if is_held(lease) or not (record := instance.get_run_record_by_id(run_id)):
            continue
        run, idle = record.dagster_run, abs((datetime.now(UTC) - record.update_timestamp).total_seconds())
        if run.is_finished:
            lease.unlink(missing_ok=True)
        elif (_is_ours(run) or lease.exists()) and (at_once or idle > _GRACE_SECONDS.get(run.status, idle)):
            instance.report_run_failed(
                run, "Its process is gone. Hiro redoes the step, at no cost to the idea."
            )


def _is_ours(run: dg.DagsterRun) -> bool:
    """Under `dagster dev` the instance may also hold the runs of other code."""
    return any(tag.startswith("hiro/") for tag in run.tags)
