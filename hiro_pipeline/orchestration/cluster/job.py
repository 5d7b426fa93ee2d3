"""The Dagster job that carries orders to workers: one step for each."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg
from celery import Celery
from dagster_celery.core_execution_loop import core_celery_execution_loop
from dagster_celery.executor import CeleryExecutor, _submit_task

from hiro_pipeline.domain.errors import Outage
from hiro_pipeline.domain.text import one_line
from hiro_pipeline.orchestration.cluster.delivery import Delivery
from hiro_pipeline.orchestration.cluster.fulfilment import fulfil
from hiro_pipeline.orchestration.cluster.services import celery_settings, redis_client, shared_instance
from hiro_pipeline.orchestration.cluster.shelf import Shelf

_SHELF_TAG = "hiro/shelf"
_HERE = str(Path(__file__).parent)
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class _WatchfulExecutor(CeleryExecutor):
    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        def deliver(app: Celery, *step: object) -> Delivery:
            return Delivery(app, partial(_submit_task, app, *step))

        yield from core_celery_execution_loop(plan_context, execution_plan, deliver)


@dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
def _on_workers(context: dg.InitExecutorContext) -> dg.Executor:
    return _WatchfulExecutor(**celery_settings())


def _lab_work(orders: int) -> dg.JobDefinition:
    """A worker builds the same job from this function's name and the number."""

    @dg.job(name="lab_work", executor_def=_on_workers)
    def job() -> None:
        for number in range(orders):
            _step(number)()

    return job


def _step(number: int) -> dg.OpDefinition:
    @dg.op(name=f"order_{number}", out=dg.Out(dg.Nothing))
    def order(context: dg.OpExecutionContext) -> None:
        with redis_client() as redis:
            fulfil(Shelf(redis, context.run.tags[_SHELF_TAG]), number)

    return order


def run_orders(shelf: Shelf, orders: int) -> None:
    job = dg.build_reconstructable_job(
        __name__, "_lab_work", (orders,), reconstructor_working_directory=_HERE
    )
    with shared_instance() as instance:
        result = dg.execute_job(job, instance, _QUIET, tags={_SHELF_TAG: shelf.key}, raise_on_error=True)
        # A run that failed stays, for whoever looks into it.
        if result.success:
            instance.delete_run(result.run_id)
    if not result.success:
        raise Outage(f"a worker failed in the Dagster run {result.run_id}: {_cause(result)}")


def _cause(result: dg.JobExecutionResult) -> str:
    errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
    return next((one_line((error.cause or error).message) for error in errors if error), "it gave no reason")
