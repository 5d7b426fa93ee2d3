"""A lab whose children run on workers. What they saw is judged here, on the coordinator."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from hiro_pipeline.defs.cluster.delivery import workers
from hiro_pipeline.defs.cluster.launching import run_orders
from hiro_pipeline.defs.cluster.orders import Order, OrderResult, OrderWork, Outfit
from hiro_pipeline.defs.cluster.parcels import pack
from hiro_pipeline.defs.cluster.services import as_outage, celery_app, redis_client
from hiro_pipeline.defs.cluster.shelf import Shelf
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.runs import TestRun
from hiro_pipeline.sandbox.children import Child
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner
from hiro_pipeline.sandbox.runs import Observations, Request, Selection


@dataclass(frozen=True)
class RemoteRunner(Runner):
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
        with as_outage(), celery_app() as app:
            return len(workers(app))

    @cached_property
    def _outfit(self) -> Outfit:
        return Outfit.of(self.sandbox)

    def _have_done(self, trees: Sequence[Tree], works: Sequence[OrderWork]) -> list[OrderResult]:
        if not self._worker_count:
            raise RetryLater("no worker answers: start one with `hiro worker`")
        with as_outage(), redis_client() as redis:
            shelf = Shelf(redis, f"hiro-{uuid.uuid4().hex}")
            try:
                digests = {tree: _send(tree, shelf) for tree in set(trees)}
                for number, work in enumerate(works):
                    order = self._order(work, tuple(digests[tree] for tree in trees))
                    shelf.put(f"order-{number}", order.model_dump_json())
                run_orders(shelf, len(works), self.sandbox.closed)
                answers = [
                    OrderResult.model_validate_json(shelf.take(f"answer-{n}")) for n in range(len(works))
                ]
            finally:
                shelf.clear()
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
            outfit=self._outfit,
        )


def _send(tree: Tree, shelf: Shelf) -> str:
    parcel = pack(tree)
    shelf.put(digest := sha256(parcel), parcel)
    return digest


def _shares(requests: Sequence[Request], number: int) -> list[tuple[Request, ...]]:
    """Neighbours stay together, in their order."""
    cuts = sorted({len(requests) * share // number for share in range(number + 1)})
    return [tuple(requests[start:end]) for start, end in pairwise(cuts)]


def _joined(parts: Sequence[Observations]) -> Observations:
    fault = next((part.fault for part in parts if part.fault), None)
    return Observations([seen for part in parts for seen in part.by_request], fault)
