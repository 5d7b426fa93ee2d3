"""The connection to Redis, made alike on the coordinator and on a worker."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from celery import Celery
from kombu.exceptions import KombuError
from redis import Redis, RedisError

from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.text import one_line
from hiro_pipeline.sandbox.cluster import REDIS, redis_address

TASK = "hiro.fulfil"
_KEPT_SECONDS = 7 * 86_400
"""How long Redis keeps what a coordinator that was killed left behind."""
_CONNECT_SECONDS = 10
_REPLY_SECONDS = 2
_CELERY = {
    # Names of our own, so that no other application's worker is counted or given an order.
    "task_default_queue": "hiro",
    "control_exchange": "hiro",
    # A busy worker then reserves nothing, so the next order goes to an idle one.
    "task_acks_late": True,
    "worker_prefetch_multiplier": 1,
    # Redis would otherwise take a run of over an hour for lost, and hand it out again.
    "broker_transport_options": {"visibility_timeout": _KEPT_SECONDS, "max_retries": 3},
    "broker_connection_max_retries": None,
}


@dataclass(frozen=True)
class Broker:
    """A task names a key and a number. The key holds one run's trees, orders and answers."""

    celery: Celery
    redis: Redis

    def workers(self) -> dict[str, list[str]]:
        """Each worker that replies, with the tasks that it is running."""
        replies = self.celery.control.inspect(timeout=_REPLY_SECONDS).active() or {}
        return {name: [task["id"] for task in tasks] for name, tasks in replies.items()}

    def put(self, key: str, name: str, content: bytes | str) -> None:
        with self.redis.pipeline() as both:
            both.hset(key, mapping={name: content})
            both.expire(key, _KEPT_SECONDS)
            both.execute()

    def get(self, key: str, name: str) -> bytes:
        content = self.redis.hget(key, name)
        if not isinstance(content, bytes):
            raise RetryLater(f"Redis has lost {name:.10}")
        return content


@contextmanager
def connected() -> Iterator[Broker]:
    address = redis_address()
    # Plain `broker_url` and `result_backend` would yield to the variables of a target that uses Celery.
    settings = _CELERY | {"broker_read_url": address, "broker_write_url": address}
    try:
        with (
            Redis.from_url(address, socket_connect_timeout=_CONNECT_SECONDS) as redis,
            Celery("hiro", set_as_current=False, config_source=settings) as celery,
        ):
            celery.backend_cls = "disabled"
            # Asked directly, a server that is down says so at once, where Celery would keep trying.
            redis.ping()
            yield Broker(celery, redis)
    except (RedisError, KombuError) as error:
        raise RetryLater(f"the Redis that {REDIS} names is unavailable: {one_line(str(error))}") from None
