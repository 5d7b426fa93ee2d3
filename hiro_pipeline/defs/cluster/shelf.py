"""One run's trees, orders and answers in Redis. Nothing of them is written to Dagster's storage."""

from dataclasses import dataclass

from redis import Redis

from hiro_pipeline.defs.cluster.services import KEPT_SECONDS
from hiro_pipeline.records.errors import RetryLater


@dataclass(frozen=True)
class Shelf:
    redis: Redis
    key: str

    def put(self, name: str, content: bytes | str) -> None:
        with self.redis.pipeline() as both:
            both.hset(self.key, mapping={name: content})
            both.expire(self.key, KEPT_SECONDS)
            both.execute()

    def take(self, name: str) -> bytes:
        content = self.redis.hget(self.key, name)
        if not isinstance(content, bytes):
            raise RetryLater(f"Redis has lost {name:.10}")
        return content

    def clear(self) -> None:
        self.redis.delete(self.key)
