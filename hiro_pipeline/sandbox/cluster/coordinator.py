"""A runner whose children run on workers. What they saw is judged here, on the coordinator."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from threading import Event

from hiro_pipeline.records.errors import RetryLater, RetryOrSetAside
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.runs import TestRun
from hiro_pipeline.sandbox.children import Child
from hiro_pipeline.sandbox.cluster.broker import TASK, Broker, connected
from hiro_pipeline.sandbox.cluster.orders import Order, OrderResult, OrderWork, WorkerProfile, pack
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner
from hiro_pipeline.sandbox.runs import Observations, Request, Selection

_SENDINGS = 3
_POLL_SECONDS = 0.05
_SECONDS_BETWEEN_LOOKS = 3
_LOOKS_BEFORE_LOST = 3


@dataclass(frozen=True)
class RemoteRunner(Runner):
    pipeline_code: str

    def tests(self, tree: Tree, selection: Selection) -> TestRun:
        (answer,) = self._have_done([tree], [OrderWork(selection=selection)])
        assert answer.tests
        return answer.tests

    def tool(self, tree: Tree, command: Sequence[str]) -> Child:
        (answer,) = self._have_done([tree], [OrderWork(command=tuple(command))])
        assert answer.child
        return answer.child

    def observe(self, trees: Sequence[Tree], requests: Sequence[Request]) -> list[Observations]:
        """A measurement is shared out by case, so each case is timed on all its trees by one worker."""
        if all(request.is_judge for request in requests):
            return super().observe(trees, requests)
        shares = _shares(requests, max(self._worker_count, 1) if len(trees) > 1 else 1)
        answers = self._have_done(trees, [OrderWork(requests=share) for share in shares])
        return [_joined(parts) for parts in zip(*(answer.observations for answer in answers), strict=True)]

    @property
    def runs_can_meet(self) -> bool:
        return False

    @cached_property
    def _worker_count(self) -> int:
        with connected() as broker:
            return len(broker.workers())

    def _have_done(self, trees: Sequence[Tree], works: Sequence[OrderWork]) -> list[OrderResult]:
        if not self._worker_count:
            raise RetryLater("no worker answers: start one with `hiro worker`")
        key = f"hiro-{uuid.uuid4().hex}"
        with connected() as broker:
            try:
                digests = {tree: _upload(tree, broker, key) for tree in set(trees)}
                for number, work in enumerate(works):
                    order = self._order(work, tuple(digests[tree] for tree in trees))
                    broker.put(key, f"order-{number}", order.model_dump_json())
                deliveries = [_Delivery(broker, key, number) for number in range(len(works))]
                _see_through(deliveries, broker, self.sandbox.closed)
                answers = [delivery.answer() for delivery in deliveries]
            finally:
                broker.redis.delete(key)
        if crash := next((answer.crash for answer in answers if answer.crash), None):
            raise RetryOrSetAside(crash)
        if outage := next((answer.outage for answer in answers if answer.outage), None):
            raise RetryLater(outage)
        return answers

    def _order(self, work: OrderWork, trees: tuple[str, ...]) -> Order:
        return Order(
            work=work,
            trees=trees,
            policy=self.policy,
            import_paths=self.sandbox.import_paths,
            isolation=self.sandbox.isolation,
            profile=WorkerProfile.of(self.sandbox, self.pipeline_code),
        )


@dataclass
class _Delivery:
    """Celery notices a dead machine only when a visibility timeout ends, which has to outlast any suite."""

    broker: Broker
    key: str
    number: int
    tasks: list[str] = field(default_factory=list)
    misses: int = 0

    def send(self) -> None:
        self.tasks.append(self.broker.celery.send_task(TASK, (self.key, self.number)).id)
        self.misses = 0

    def is_answered(self) -> bool:
        return bool(self.broker.redis.hexists(self.key, f"answer-{self.number}"))

    def answer(self) -> OrderResult:
        return OrderResult.model_validate_json(self.broker.get(self.key, f"answer-{self.number}"))

    def revoke(self) -> None:
        self.broker.celery.control.revoke(self.tasks, terminate=True)

    def send_again_if_lost(self, running: dict[str, list[str]]) -> None:
        self.misses = self.misses + 1 if is_lost(self.tasks[-1], running) else 0
        if self.misses < _LOOKS_BEFORE_LOST or self.is_answered():
            return
        if not running:
            raise RetryLater("every worker has stopped answering")
        if len(self.tasks) == _SENDINGS:
            raise RetryOrSetAside(f"a run was sent to workers {_SENDINGS} times and never came back")
        self.revoke()
        self.send()


def _see_through(deliveries: Sequence[_Delivery], broker: Broker, called_off: Event) -> None:
    try:
        for delivery in deliveries:
            delivery.send()
        looked_at = time.monotonic()
        while deliveries := [delivery for delivery in deliveries if not delivery.is_answered()]:
            if called_off.wait(_POLL_SECONDS):
                raise RetryLater("the run was called off")
            if time.monotonic() - looked_at >= _SECONDS_BETWEEN_LOOKS:
                running, looked_at = broker.workers(), time.monotonic()
                for delivery in deliveries:
                    delivery.send_again_if_lost(running)
    finally:
        for delivery in deliveries:
            delivery.revoke()


def is_lost(task: str, running: dict[str, list[str]]) -> bool:
    """Nobody runs it, and it is not just waiting its turn: an idle worker would have taken it."""
    everyone_is_busy = bool(running) and all(running.values())
    return not everyone_is_busy and not any(task in tasks for tasks in running.values())


def _upload(tree: Tree, broker: Broker, key: str) -> str:
    archive = pack(tree)
    broker.put(key, digest := sha256(archive), archive)
    return digest


def _shares(requests: Sequence[Request], number: int) -> list[tuple[Request, ...]]:
    """Neighbours stay together, in their order."""
    cuts = sorted({len(requests) * share // number for share in range(number + 1)})
    return [tuple(requests[start:end]) for start, end in pairwise(cuts)]


def _joined(parts: Sequence[Observations]) -> Observations:
    fault = next((part.fault for part in parts if part.fault), None)
    return Observations([seen for part in parts for seen in part.by_request], fault)
