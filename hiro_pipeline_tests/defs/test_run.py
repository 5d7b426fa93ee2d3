import os
from datetime import timedelta

import dagster as dg
import pytest

from hiro_pipeline.defs.instance import open_instance
from hiro_pipeline.defs.run import ForegroundDriver
from hiro_pipeline.git import refs
from hiro_pipeline.ledger.files import write_whole
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.reporting.listing import listing
from hiro_pipeline.reporting.status import status_of
from hiro_pipeline_tests.targets import FEE, FIX, case, patch_of

pytestmark = pytest.mark.slow


def runner_for(target, on_sleep=lambda: None):
    def sleep(seconds):
        target.project.clock.now += seconds
        on_sleep()

    target.lend_a_drill()
    return ForegroundDriver(target.project, sleep)


def test_an_outage_spends_no_attempt_and_work_goes_on_when_it_clears(make_target):
    target = make_target(suites={"ready": ["test", "-e", "../up"]}, canary={"minutes": [0, 0.1]})
    target.submit(FIX, **FEE)

    with pytest.raises(RetryLater, match=r"suites\.ready"):
        runner_for(target).run()
    [line] = listing(target.project)
    assert (line.outcome_category, line.attempts) == ("infrastructure_blocked", 0)
    assert status_of(target.project).supervisor.interruption.times == 4

    runner_for(target, (target.root.parent / "up").touch).run()
    assert (target.idea().state, target.idea().attempts) == (State.IMPLEMENTED, 1)
    assert status_of(target.project).qualification.qualified


@pytest.mark.parametrize("failures", [2, 9])
def test_a_restart_that_fails_after_a_revert_is_tried_again_and_then_opens_the_breaker(make_target, failures):
    after = ["sh", "-c", f"echo >> ../restarts; test $(wc -l < ../restarts) -gt {failures}"]
    target = make_target(promotion={"after": after})
    target.submit(FIX, **FEE)

    runner_for(target).run()

    supervisor, is_down = target.json("status")["supervisor"], failures == 9
    assert target.idea().state is State.ROLLED_BACK
    assert len((target.root.parent / "restarts").read_text()) == (4 if is_down else 3)
    assert supervisor["breaker"]["alarm"] is is_down
    assert ("service may be down" in supervisor["next_action"]) is is_down
    assert ("service may be down" in target.idea().reason) is is_down


def test_a_publish_that_failed_stays_in_view_while_its_candidate_waits(make_target):
    target = make_target(promotion={"mode": "approve", "publish": ["sh", "-c", "echo no remote; exit 7"]})
    target.submit(FIX, **FEE)

    runner_for(target).run()

    fault = "promotion.publish failed (sh exited with 7: no remote); push hiro/fee yourself."
    assert fault in target.hiro("status").stdout
    assert fault in target.json("list")[0]["reason"]
    target.hiro("reject", "fee")
    assert target.json("status")["unpublished"] == {}


def test_check_and_run_prune_what_is_old_and_no_evidence(target, monkeypatch):
    home = target.project.home
    with open_instance(target.project) as instance:
        instance.add_run(dg.DagsterRun("by_hand", status=dg.DagsterRunStatus.SUCCESS))
    monkeypatch.setattr("hiro_pipeline.defs.instance._RUNS_ARE_KEPT", timedelta(seconds=-5))
    old = [home / name for name in ("baselines/old", "published/old", "inbox/done/old", "packets/old")]
    (patch := target.root.parent / "hazard.diff").write_text(
        patch_of("sum(", "__import__('pytest') and sum(")
    )

    for work in (lambda: target.hiro("check", "--patch", patch), runner_for(target).run):
        for file in old:
            write_whole(file, b"")
            os.utime(file, (0, 0))
        work()
        assert [file.parent.name for file in old if file.exists()] == ["packets"]
    with open_instance(target.project) as instance:
        assert not instance.get_runs()


def test_an_idea_that_keeps_breaking_the_harness_is_set_aside(target, monkeypatch):
    monkeypatch.setattr("hiro_pipeline.steps.construct.reproduce", lambda *_: 1 / 0)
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
    assert not refs.integrated(target.project.repository)
    runner_for(target).run()

    assert (target.idea().category, target.idea().round.failed) == ("infrastructure_blocked", ())
    assert "canary.mechanisms" in target.idea().reason
    assert target.idea("cents").state is State.IMPLEMENTED
