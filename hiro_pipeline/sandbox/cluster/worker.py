"""A worker's side of an order. It sees Redis and its own folder, and nothing of the coordinator's."""

import os
import socket
import traceback
import uuid
from pathlib import Path

from hiro_pipeline.records.errors import InputError, RetryLater, as_outages
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.redaction import Secrets, in_environment
from hiro_pipeline.records.text import one_line
from hiro_pipeline.sandbox.builds import Builds
from hiro_pipeline.sandbox.cluster.broker import TASK, Broker, connected
from hiro_pipeline.sandbox.cluster.orders import Order, OrderResult, OrderWork, WorkerProfile, unpack
from hiro_pipeline.sandbox.folders import Tree, scratch, sweep
from hiro_pipeline.sandbox.interpreter import locate, question
from hiro_pipeline.sandbox.runner import Runner
from hiro_pipeline.sandbox.sandbox import Sandbox


def work_in(folder: Path, pipeline_code: str) -> None:
    """The folder stands in for the target's root: `target.python` and tools are looked for there."""
    folder = folder.resolve()
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if Path.home().resolve().is_relative_to(folder):
        raise InputError(
            "the sandbox hides a worker's folder, so give it one of its own: hiro -C FOLDER worker"
        )

    def fulfil(key: str, number: int) -> None:
        with connected() as broker:
            answer = _answer(broker, key, number, folder, pipeline_code)
            broker.put(key, f"answer-{number}", answer.model_dump_json())

    with connected() as broker:
        broker.celery.task(fulfil, name=TASK)
        worker = broker.celery.Worker(
            hostname=f"hiro-{uuid.uuid4().hex[:6]}@{socket.gethostname()}",
            # One order at a time, since a second would spoil the timings of the first.
            concurrency=1,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        worker.start()
    if worker.exitcode:
        raise RetryLater("the worker has stopped, for the cause in its log")


def _answer(broker: Broker, key: str, number: int, root: Path, pipeline_code: str) -> OrderResult:
    worker = f"the worker on {socket.gethostname()}"
    sweep()
    try:
        with as_outages(), scratch() as folder:
            order = Order.model_validate_json(broker.get(key, f"order-{number}"))
            runner = _runner_for(order, root, pipeline_code)
            trees = {
                digest: _verified(broker.get(key, digest), digest, folder) for digest in set(order.trees)
            }
            return _do(order.work, runner, [trees[digest] for digest in order.trees])
    except RetryLater as outage:
        return OrderResult(outage=f"{worker} cannot work: {outage}")
    except Exception as error:
        traceback.print_exc()
        return OrderResult(crash=f"{worker} failed: {type(error).__name__}: {one_line(str(error))}")


def _runner_for(order: Order, root: Path, pipeline_code: str) -> Runner:
    """The evidence will name the coordinator's level of isolation, so no other will do."""
    policy = order.policy.sandbox.model_copy(update={"isolation": order.isolation})
    secrets = Secrets.of(list(in_environment(os.environ, policy.pass_env, None)))
    interpreter = question(locate(order.policy.target.python, root))
    builds = Builds.under(order.policy, root / ".hiro-worker")
    sandbox = Sandbox(policy, interpreter, order.import_paths, root, secrets=secrets, builds=builds)
    if difference := WorkerProfile.of(sandbox, pipeline_code).difference_from(order.profile):
        raise RetryLater(difference)
    return Runner(order.policy, sandbox)


def _verified(archive: bytes, digest: str, folder: Path) -> Tree:
    if sha256(archive) != digest:
        raise RetryLater(f"the tree {digest:.10} arrived altered")
    return unpack(archive, folder / digest)


def _do(work: OrderWork, runner: Runner, trees: list[Tree]) -> OrderResult:
    if work.selection:
        return OrderResult(tests=runner.tests(trees[0], work.selection))
    if work.command:
        return OrderResult(child=runner.tool(trees[0], work.command))
    return OrderResult(observations=tuple(runner.observe(trees, work.requests)))
