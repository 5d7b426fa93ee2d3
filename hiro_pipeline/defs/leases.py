"""Telling a live run from a dead one: after a kill, Dagster itself shows a run as started for ever."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import dagster as dg

from hiro_pipeline.ledger.files import is_held, locked
from hiro_pipeline.project import Project

Status = dg.DagsterRunStatus

# How long a live run may go without its lease: a new process has to import Dagster first.
_GRACE_SECONDS = {Status.NOT_STARTED: 60, Status.STARTING: 60, Status.STARTED: 10, Status.CANCELING: 10}
IN_FLIGHT = [Status.QUEUED, *_GRACE_SECONDS]


@contextmanager
def lease(project: Project, run_id: str) -> Iterator[None]:
    with locked(_file(project, run_id)):
        try:
            yield
        finally:
            _file(project, run_id).unlink(missing_ok=True)


def reap(project: Project, instance: dg.DagsterInstance, *, at_once: bool = False) -> None:
    """Fail the runs whose process is gone. Their steps are still due in the ledger, and so are redone."""
    for record in instance.get_run_records(dg.RunsFilter(statuses=list(_GRACE_SECONDS))):
        run, idle = record.dagster_run, abs((datetime.now(UTC) - record.update_timestamp).total_seconds())
        # Other code locations may share the instance, and hold no leases.
        is_ours = any(tag.startswith("hiro/") for tag in run.tags) or _file(project, run.run_id).exists()
        if (
            is_ours
            and (at_once or idle > _GRACE_SECONDS[run.status])
            and not is_held(_file(project, run.run_id))
        ):
            instance.report_run_failed(
                run, "Its process is gone. Hiro redoes the step, at no cost to the idea."
            )
            _file(project, run.run_id).unlink(missing_ok=True)


def _file(project: Project, run_id: str) -> Path:
    return project.home / "leases" / run_id
