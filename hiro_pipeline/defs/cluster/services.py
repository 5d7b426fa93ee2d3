"""The connections to Redis and Postgres, made alike on the coordinator and on a worker."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
import psycopg2
import redis
from celery import Celery
from dagster._core.execution.retries import RetryMode
from dagster_celery.executor import CeleryExecutor
from dagster_celery.make_app import make_app
from kombu.exceptions import KombuError
from sqlalchemy.exc import SQLAlchemyError

from hiro_pipeline.defs.cluster.switch import POSTGRES, REDIS
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.text import one_line

KEPT_SECONDS = 7 * 86_400
"""How long Redis keeps what a coordinator that was killed left behind."""
_CONNECT_SECONDS = 10
_CELERY = {
    # A busy worker then reserves nothing, so the next order goes to an idle one.
    "task_acks_late": True,
    # Redis would otherwise take a run of over an hour for lost, and hand it out again.
    "broker_transport_options": {"visibility_timeout": KEPT_SECONDS, "max_retries": 3},
    "broker_connection_max_retries": None,
    "result_expires": 3600,
}


def celery_settings() -> dict[str, Any]:
    address = os.environ[REDIS]
    return {"retries": RetryMode.DISABLED, "broker": address, "backend": address, "config_source": _CELERY}


def celery_app() -> Celery:
    return make_app(CeleryExecutor(**celery_settings()).app_args())


def redis_client() -> redis.Redis:
    return redis.Redis.from_url(os.environ[REDIS], socket_connect_timeout=_CONNECT_SECONDS)


def shared_instance() -> dg.DagsterInstance:
    # Asked directly, a server that is down says so at once, where Dagster would keep trying.
    psycopg2.connect(os.environ[POSTGRES], connect_timeout=_CONNECT_SECONDS).close()
    # dagster-postgres is written for psycopg2, which SQLAlchemy 2.1 no longer takes by default.
    os.environ["HIRO_SQLALCHEMY_URL"] = os.environ[POSTGRES].replace("://", "+psycopg2://", 1)
    return dg.DagsterInstance.from_config(str(Path(__file__).parent))


@contextmanager
def as_outage() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, KombuError) as error:
        raise RetryLater(f"the Redis that {REDIS} names is unavailable: {one_line(str(error))}") from None
    except (psycopg2.Error, SQLAlchemyError) as error:
        raise RetryLater(
            f"the Postgres that {POSTGRES} names is unavailable: {one_line(str(error))}"
        ) from None
