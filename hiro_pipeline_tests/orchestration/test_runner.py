import pytest

from hiro_pipeline.domain.errors import Outage
from hiro_pipeline.domain.states import State
from hiro_pipeline.orchestration.runner import Runner
from hiro_pipeline.reporting.listing import listing
from hiro_pipeline.reporting.status import status_of
from hiro_pipeline.repository import refs
from hiro_pipeline_tests.targets import FEE, FIX, case, patch_of

pytestmark = pytest.mark.slow


def runner_for(target, on_sleep=lambda: None):
    def sleep(seconds):
        target.harness.clock.now += seconds
        on_sleep()

    target.lend_a_drill()
    return Runner(target.harness, sleep)


def test_an_outage_spends_no_attempt_and_work_goes_on_when_it_clears(make_target):
    target = make_target(suites={"ready": ["test", "-e", "../up"]}, canary={"minutes": [0, 0.1]})
    target.submit(FIX, **FEE)

    with pytest.raises(Outage, match=r"suites\.ready"):
        runner_for(target).run()
    [line] = listing(target.harness)
    assert (line.outcome_category, line.attempts) == ("infrastructure_blocked", 0)
    assert status_of(target.harness).supervisor.interruption.times == 4

    runner_for(target, (target.root.parent / "up").touch).run()
    assert (target.idea().state, target.idea().attempts) == (State.IMPLEMENTED, 1)
    assert status_of(target.harness).qualification.qualified


def test_an_idea_that_keeps_breaking_the_harness_is_set_aside(target, monkeypatch):
    monkeypatch.setattr("hiro_pipeline.stages.construct.reproduce", lambda *_: 1 / 0)
    target.submit(FIX, **FEE)
    states_while_waiting = set()
    runner = runner_for(target, lambda: states_while_waiting.add(target.idea().state))

    assert runner.run() == "nothing in the queue can advance"

    assert states_while_waiting == {State.BUILDING}
    assert (target.idea().state, target.idea().category) == (State.ARTIFACT_BLOCKED, "infrastructure_blocked")
    assert "ZeroDivisionError" in target.idea().reason


def test_an_idea_whose_mechanism_cannot_be_tested_makes_way_for_the_next(make_target):
    dying = {"slow/test_billing.py": "import os\n\n\ndef test_billing():\n    os._exit(1)\n"}
    target = make_target(dying, canary={"mechanisms.billing": ["slow"]})
    target.submit(FIX, **FEE, mechanism="billing", severity="high")
    rounding = patch_of("sum(prices)", "round(sum(prices), 2)")
    target.submit(rounding, id="cents", title="Cents", replay=[case("total", [0.1, 0.2], 0.3)])

    runner_for(target).run(wanted=lambda facts, step: step.idea_id != "cents")
    assert not refs.integrated(target.harness.repository)
    runner_for(target).run()

    assert (target.idea().category, target.idea().setbacks) == ("infrastructure_blocked", ())
    assert "canary.mechanisms" in target.idea().reason
    assert target.idea("cents").state is State.IMPLEMENTED
