"""The Dagster job that carries orders to workers: one step for each."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import dagster as dg
from celery import Celery
from dagster_celery.core_execution_loop import core_celery_execution_loop
from dagster_celery.executor import CeleryExecutor, _submit_task

from hiro_pipeline.defs.cluster.delivery import Delivery
from hiro_pipeline.defs.cluster.fulfilment import fulfil
from hiro_pipeline.defs.cluster.services import celery_settings, redis_client
from hiro_pipeline.defs.cluster.shelf import Shelf

SHELF_TAG = "hiro/shelf"


class _WatchfulExecutor(CeleryExecutor):
    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        def deliver(app: Celery, *step: object) -> Delivery:
            return Delivery(app, partial(_submit_task, app, *step))

        yield from core_celery_execution_loop(plan_context, execution_plan, deliver)


@dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
def _on_workers(context: dg.InitExecutorContext) -> dg.Executor:
    return _WatchfulExecutor(**celery_settings())  # type: ignore[no-untyped-call]


def lab_work(orders: int) -> dg.JobDefinition:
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
            fulfil(Shelf(redis, context.run.tags[SHELF_TAG]), number)

    return order
