"""A Celery worker that takes the coordinator's orders."""

import os
import uuid
from importlib import import_module
from pathlib import Path

from dagster_celery.tasks import create_task

from hiro_pipeline.defs.cluster.orders import running_code
from hiro_pipeline.defs.cluster.services import as_outage, celery_app, redis_client, shared_instance
from hiro_pipeline.records.errors import InputError


def work_in(folder: Path) -> None:
    """The folder stands in for the target's root: `target.python` and tools are looked for there."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if Path.home().resolve().is_relative_to(folder.resolve()):
        raise InputError(
            "the sandbox hides a worker's folder, so give it one of its own: hiro -C FOLDER worker"
        )
    with as_outage(), redis_client() as redis, shared_instance():
        redis.ping()
    # Loaded now, so that the first order does not wait for it.
    import_module("hiro_pipeline.defs.cluster.job")
    running_code()
    os.chdir(folder)
    create_task(app := celery_app())
    # One order at a time, since a second would spoil the timings of the first.
    options = ["--concurrency=1", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["worker", *options, f"--hostname=hiro-{uuid.uuid4().hex[:6]}@%h"])
