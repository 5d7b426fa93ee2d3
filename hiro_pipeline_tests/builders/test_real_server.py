"""The whole loop against a real server with a model too weak to fix anything. See docs/builders.md."""

import os
import shlex
import subprocess
import threading
from dataclasses import replace
from itertools import pairwise

import pytest

from hiro_pipeline.builders.model.client import Client
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.steps import Stage
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.packets import Candidate
from hiro_pipeline.records.policy import BuilderPolicy
from hiro_pipeline.records.verdicts import Obstacle
from hiro_pipeline_tests.targets import FEE, SHOP

URL = os.environ.get("HIRO_TEST_MODEL_URL")
CONTEXT = os.environ.get("HIRO_TEST_MODEL_CONTEXT")
COMMAND = os.environ.get("HIRO_TEST_MODEL_COMMAND")
BUILDER = {
    "kind": "model",
    "base_url": URL,
    "model": os.environ.get("HIRO_TEST_MODEL", "smollm2"),
    "tries": 2,
    "search_first": False,
    "answer_tokens": 48,
}
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not URL, reason="HIRO_TEST_MODEL_URL is not set")]

# Far more than a window holds, all of it like the report, and in digits, which cost many tokens.
TARIFFS = "".join(
    f"\n\ndef fee_charged_in_{zone}(days):\n    return fee(days) * {list(range(zone, 9000, 450))}[days]\n"
    for zone in range(300)
)


class OwnServer:
    def start(self):
        self.process = subprocess.Popen(shlex.split(COMMAND))
        while not self._answers():
            with pytest.raises(subprocess.TimeoutExpired):
                self.process.wait(1)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        try:
            Client(BuilderPolicy(**BUILDER)).greet()
        except RetryLater:
            return False
        return True


@pytest.fixture(scope="module")
def server():
    """None where the server was started by hand."""
    if not COMMAND:
        yield None
        return
    own = OwnServer()
    own.start()
    yield own
    own.stop()


def test_nonsense_ends_blocked_with_named_obstacles_and_no_overflow_is_repeated(make_target, server):
    target = make_target({"shop.py": SHOP + TARIFFS}, builder=BUILDER)
    target.submit(id="fee", title="A fee is charged on day 30", body="fee(30) gives 5; I expected 0.")
    target.drive()

    idea = target.idea()
    attempts = [target.project.packets.read(setback.candidate, Candidate) for setback in idea.round.failed]
    proposals = [made.proposal for attempt in attempts for made in attempt.tries]
    for proposal in proposals:
        print(proposal.obstacle, [exchange.prompt_tokens for exchange in proposal.exchanges], proposal.fit)
    assert (idea.state, idea.attempts) == (State.ARTIFACT_BLOCKED, 4)
    assert all(setback.failure.obstacle for setback in idea.round.failed)
    assert (Obstacle.CONTEXT_OVERFLOW,) * 2 not in pairwise(proposal.obstacle for proposal in proposals)
    reported = Client(BuilderPolicy(**BUILDER)).reported_window
    assert proposals[0].fit.tokens == reported == int(CONTEXT or reported)


@pytest.mark.skipif(not COMMAND, reason="HIRO_TEST_MODEL_COMMAND is not set")
def test_stopping_the_server_midway_costs_no_attempt(make_target, server):
    target = make_target(builder=BUILDER)
    target.submit(**FEE)
    target.drive(until=Stage.FROZEN_CANDIDATE)
    project, stopping = target.project, threading.Timer(0.1, server.stop)

    target.project = replace(project, say=lambda line: "try 1:" in line and stopping.start())
    with pytest.raises(RetryLater, match="does not answer"):
        target.step()
    stopping.join()
    assert target.idea().round.failed == ()

    target.project = project
    server.start()
    target.step()
    assert target.idea().attempts == len(target.idea().round.failed) == 1
