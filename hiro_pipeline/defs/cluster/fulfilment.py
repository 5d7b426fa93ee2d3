"""A worker's side of an order. It sees Redis and its own folder, and nothing of the coordinator's."""

import os
import socket
from pathlib import Path

from hiro_pipeline.defs.cluster.orders import Order, OrderResult, OrderWork, Outfit
from hiro_pipeline.defs.cluster.parcels import unpack
from hiro_pipeline.defs.cluster.shelf import Shelf
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.redaction import Secrets, in_environment
from hiro_pipeline.sandbox.folders import Tree, scratch, sweep
from hiro_pipeline.sandbox.interpreter import locate, question
from hiro_pipeline.sandbox.runner import Runner
from hiro_pipeline.sandbox.sandbox import Sandbox


def fulfil(shelf: Shelf, number: int) -> None:
    sweep()
    try:
        order = Order.model_validate_json(shelf.take(f"order-{number}"))
        runner = _lab_for(order, Path.cwd())
        with scratch() as folder:
            trees = {digest: _fetch(shelf, digest, folder) for digest in set(order.trees)}
            answer = _do(order.work, runner, [trees[digest] for digest in order.trees])
    except RetryLater as outage:
        answer = OrderResult(outage=f"the worker on {socket.gethostname()} cannot work: {outage}")
    shelf.put(f"answer-{number}", answer.model_dump_json())


def _lab_for(order: Order, folder: Path) -> Runner:
    """The receipts will name the coordinator's level of isolation, so no other will do."""
    policy = order.policy.sandbox.model_copy(update={"isolation": order.isolation})
    secrets = Secrets.of(list(in_environment(os.environ, policy.pass_env, None)))
    interpreter = question(locate(order.policy.target.python, folder))
    sandbox = Sandbox(policy, interpreter, order.import_paths, folder, secrets=secrets)
    if difference := Outfit.of(sandbox).difference_from(order.outfit):
        raise RetryLater(difference)
    return Runner(order.policy, sandbox)


def _fetch(shelf: Shelf, digest: str, folder: Path) -> Tree:
    parcel = shelf.take(digest)
    if sha256(parcel) != digest:
        raise RetryLater(f"the tree {digest:.10} arrived altered")
    return unpack(parcel, folder / digest)


def _do(work: OrderWork, runner: Runner, trees: list[Tree]) -> OrderResult:
    if work.selection:
        return OrderResult(tests=runner.tests(trees[0], work.selection))
    if work.command:
        return OrderResult(child=runner.tool(trees[0], work.command))
    return OrderResult(observations=tuple(runner.observe(trees, work.requests)))
