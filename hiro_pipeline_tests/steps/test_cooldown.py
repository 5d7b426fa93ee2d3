import sys

import pytest

from hiro_pipeline.lifecycle.events import CooldownStarted, State
from hiro_pipeline_tests.targets import FEE, patch_of

pytestmark = pytest.mark.slow

FIVE_MINUTES = {"cooldown_minutes": 5}


def cooldowns(target):
    return [event.seconds for event in target.events() if isinstance(event, CooldownStarted)]


def test_the_queue_does_not_wait_for_a_search_that_has_given_up(make_target):
    target = make_target(supervisor=FIVE_MINUTES)
    target.submit(id="fee", title="Fees look wrong")
    target.drive()

    assert (target.idea().state, cooldowns(target)) == (State.ARTIFACT_BLOCKED, [0, 0, 0])


def test_an_agent_that_changed_nothing_is_waited_for(make_target):
    idle_agent = {"kind": "command", "command": [sys.executable, "-c", ""]}
    target = make_target(supervisor=FIVE_MINUTES, builder=idle_agent)
    target.submit(id="fee", title="Fees look wrong")
    target.drive()

    assert cooldowns(target) == [300, 300, 300]


def test_a_failed_patch_is_followed_by_a_cooldown_before_the_search(make_target):
    target = make_target(supervisor=FIVE_MINUTES)
    target.submit(patch_of("return 5", "return 6"), **FEE)
    target.drive()

    assert (target.idea().state, cooldowns(target)) == (State.IMPLEMENTED, [300])
