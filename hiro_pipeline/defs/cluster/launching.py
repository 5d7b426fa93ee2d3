"""Running the job that carries orders to the workers, and waiting for its end."""

import multiprocessing
import signal
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Event

import dagster as dg

from hiro_pipeline.defs.cluster.job import SHELF_TAG, lab_work
from hiro_pipeline.defs.cluster.services import as_outage, shared_instance
from hiro_pipeline.defs.cluster.shelf import Shelf
from hiro_pipeline.records.errors import RetryLater, RetryOrSetAside
from hiro_pipeline.records.text import one_line

_GLANCE_SECONDS = 0.5
_HERE = str(Path(__file__).parent)
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_orders(shelf: Shelf, orders: int, called_off: Event) -> None:
    """In a process of its own, since two Dagster runs in the threads of one can deadlock in their logging."""
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__])
    report, reporter = processes.Pipe(duplex=False)
    with report, reporter:
        run = processes.Process(target=_run_and_report, args=(shelf.key, orders, reporter), daemon=True)
        run.start()
        reporter.close()
        try:
            while not report.poll(_GLANCE_SECONDS):
                if called_off.is_set():
                    raise RetryLater("the run was called off")
            fault = report.recv()
        except EOFError:
            fault = RetryLater("the process that waited for the workers has died")
        except BaseException:
            run.terminate()
            raise
        finally:
            run.join()
    if fault:
        raise fault


def _run_and_report(key: str, orders: int, reporter: Connection) -> None:
    # Interrupted, Dagster calls back what the workers are doing.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # dagster-celery declares its one task anew for each step that it sends.
    warnings.filterwarnings("ignore", "Task name 'execute_plan' is already registered")
    with suppress(KeyboardInterrupt, dg.DagsterExecutionInterruptedError, BrokenPipeError):
        try:
            with as_outage():
                _run(key, orders)
        except RetryLater as fault:
            reporter.send(fault)
        else:
            reporter.send(None)


def _run(key: str, orders: int) -> None:
    job = dg.build_reconstructable_job(
        lab_work.__module__, lab_work.__name__, (orders,), reconstructor_working_directory=_HERE
    )
    with shared_instance() as instance:
        result = dg.execute_job(job, instance, _QUIET, tags={SHELF_TAG: key}, raise_on_error=True)
        # A run that failed stays, for whoever looks into it.
        if not result.success:
            raise RetryOrSetAside(f"a worker failed in the Dagster run {result.run_id}: {_cause(result)}")
        instance.delete_run(result.run_id)


def _cause(result: dg.JobExecutionResult) -> str:
    errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
    return next((one_line((error.cause or error).message) for error in errors if error), "it gave no reason")
