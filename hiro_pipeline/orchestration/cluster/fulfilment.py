"""A worker's side of an order. It sees Redis and its own folder, and nothing of the coordinator's."""

import os
import socket
from pathlib import Path

from hiro_pipeline.domain.errors import Outage
from hiro_pipeline.domain.record import sha256
from hiro_pipeline.domain.secrets import Secrets, in_environment
from hiro_pipeline.execution.interpreter import locate, question
from hiro_pipeline.execution.lab import Lab
from hiro_pipeline.execution.sandbox import Sandbox
from hiro_pipeline.execution.scratch import scratch, sweep
from hiro_pipeline.execution.trees import Tree
from hiro_pipeline.orchestration.cluster.orders import Answer, Order, Outfit, Work
from hiro_pipeline.orchestration.cluster.parcels import unpack
from hiro_pipeline.orchestration.cluster.shelf import Shelf


def fulfil(shelf: Shelf, number: int) -> None:
    sweep()
    try:
        order = Order.model_validate_json(shelf.take(f"order-{number}"))
        lab = _lab_for(order, Path.cwd())
        with scratch() as folder:
            trees = {digest: _fetch(shelf, digest, folder) for digest in set(order.trees)}
            answer = _do(order.work, lab, [trees[digest] for digest in order.trees])
    except Outage as outage:
        answer = Answer(outage=f"the worker on {socket.gethostname()} cannot work: {outage}")
    shelf.put(f"answer-{number}", answer.model_dump_json())


def _lab_for(order: Order, folder: Path) -> Lab:
    """The receipts will name the coordinator's level of isolation, so no other will do."""
    policy = order.policy.sandbox.model_copy(update={"isolation": order.isolation})
    secrets = Secrets.of(list(in_environment(os.environ, policy.pass_env, None)))
    interpreter = question(locate(order.policy.target.python, folder))
    sandbox = Sandbox(policy, interpreter, order.import_paths, folder, secrets=secrets)
    if difference := Outfit.of(sandbox).difference_from(order.outfit):
        raise Outage(difference)
    return Lab(order.policy, sandbox)


def _fetch(shelf: Shelf, digest: str, folder: Path) -> Tree:
    parcel = shelf.take(digest)
    if sha256(parcel) != digest:
        raise Outage(f"the tree {digest:.10} arrived altered")
    return unpack(parcel, folder / digest)


def _do(work: Work, lab: Lab, trees: list[Tree]) -> Answer:
    if work.selection:
        return Answer(tests=lab.tests(trees[0], work.selection))
    if work.command:
        return Answer(child=lab.tool(trees[0], work.command))
    return Answer(observations=tuple(lab.observe(trees, work.requests)))
