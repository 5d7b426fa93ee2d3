"""Telling a run that the operator launched from one that anybody could have.

The guarded UI leaves a file in the state folder for each run that it launches. Nothing in the run
itself would do: an open UI on the same Dagster instance can read it, and queue a run just like it.
"""

import json
from pathlib import Path

import dagster as dg

from hiro_pipeline.records.record import sha256


def grant(home: Path, run: dg.DagsterRun) -> None:
    (permit := _file(home, run)).parent.mkdir(exist_ok=True)
    permit.touch()


def redeem(home: Path, run: dg.DagsterRun) -> bool:
    try:
        _file(home, run).unlink()
    except FileNotFoundError:
        return False
    return True


def _file(home: Path, run: dg.DagsterRun) -> Path:
    return home / "permits" / sha256(json.dumps([run.run_id, run.job_name, run.run_config], sort_keys=True))
