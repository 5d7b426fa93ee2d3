import sys

import dagster as dg
import pytest

from hiro_pipeline.definitions import defs
from hiro_pipeline.defs.automation import advance, inbox, observe
from hiro_pipeline.defs.instance import dagster_home, delete_run, lease_file, open_instance, reap
from hiro_pipeline.defs.run import ForegroundDriver
from hiro_pipeline.defs.steps import STEP_TAG
from hiro_pipeline.ledger.files import is_held, locked
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.steps import Stage
from hiro_pipeline.records.errors import Tampering
from hiro_pipeline.records.packets import DRILL_CHECKS
from hiro_pipeline.steps import actions
from hiro_pipeline_tests.targets import FEE, FIX, patch_of

ERROR, WARN = dg.AssetCheckSeverity.ERROR, dg.AssetCheckSeverity.WARN


@pytest.fixture
def instance(target):
    with open_instance(target.project) as instance:
        yield instance


@pytest.fixture
def location(target, monkeypatch):
    monkeypatch.setenv("HIRO_TARGET", str(target.root))
    return defs


def observed(instance, asset, partition=None):
    """The metadata of each observation, the latest first."""
    wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=partition and [partition])
    return [
        {name: entry.value for name, entry in record.asset_observation.metadata.items()}
        for record in instance.fetch_observations(wanted, limit=99).records
    ]


def latest_check(instance, asset, name):
    key = dg.AssetCheckKey(dg.AssetKey(asset), name)
    return instance.get_latest_asset_check_evaluation_record(key)


def tick(sensor, location, instance):
    with dg.build_sensor_context(
        instance_ref=instance.get_ref(), definitions=location, resources=location.resources
    ) as context:
        return sensor.evaluate_tick(context)


def test_the_location_holds_what_the_manual_names(location):
    dg.Definitions.validate_loadable(location)
    graph = location.resolve_asset_graph()
    checks = {
        key.to_user_string(): {check.name for check in graph.get(key).check_keys}
        for key in graph.get_all_asset_keys()
    }

    assert set(checks) == {*Stage, "funnel_report", "supervisor"}
    assert checks["qualification"] >= set(DRILL_CHECKS)
    assert all(
        checks[stage] >= {"lineage_is_intact", "qualification_is_current"} for stage in list(Stage)[2:]
    )
    assert {schedule.name for schedule in location.schedules} == {"discover", "follow", "report", "prune"}


@pytest.mark.slow
def test_materialising_by_hand_obeys_the_same_gates(target, by_hand):
    base = target.head
    target.submit(FIX, **FEE)
    made, checks = by_hand(target, "promotion", "fee.1", succeeds=False)
    assert (made, checks["qualification_is_current"].passed) == ([], False)

    target.lend_a_drill()
    by_hand(target, "idea", "fee")
    [candidate], checks = by_hand(target, "frozen_candidate", "fee.1")
    assert checks["contrast"].passed
    assert "days > 30" in candidate.metadata["diff"].value

    made, checks = by_hand(target, "promotion", "fee.1")
    assert (made, checks["lineage_is_intact"].passed, target.head) == ([], False, base)

    assert "not due" in observed(by_hand.instance, "promotion")[0]["refused"]

    for stage in list(Stage)[3:]:
        [promotion], _ = by_hand(target, stage.value, "fee.1")
    assert target.idea().state is State.IMPLEMENTED

    target.step()
    events = target.events()
    [again], _ = by_hand(target, "frozen_candidate", "fee.1")
    assert by_hand(target, "promotion", "fee.1")[0] == []
    assert (target.events(), promotion.metadata["commit"].value) == (events, target.head)
    assert again.tags["dagster/data_version"] == target.idea().progress.candidate
    assert "/assets/canary_receipt?view=partitions&partition=fee.1" in promotion.metadata["parent"].value


def test_an_altered_packet_and_a_stale_qualification_each_fail_their_own_check_and_block(target, by_hand):
    def failures():
        _, checks = by_hand(target, "paired_report", "fee.1", succeeds=False)
        assert target.idea().progress.report is None
        return [(name, one.severity, one.blocking) for name, one in checks.items() if not one.passed]

    target.submit(FIX, **FEE)
    target.drive(until=Stage.PAIRED_REPORT)
    packet = target.project.packets.path(target.idea().progress.candidate)
    whole = packet.read_bytes()

    packet.write_bytes(whole + b" ")
    assert failures() == [("lineage_is_intact", ERROR, True)]
    with pytest.raises(Tampering):
        ForegroundDriver(target.project).run()
    with open_instance(target.project) as instance:
        assert (
            "altered" in latest_check(instance, "paired_report", "lineage_is_intact").evaluation.description
        )

    packet.write_bytes(whole)
    target.commit({"NOTES": "The branch moves"})
    assert failures() == [("qualification_is_current", ERROR, True)]


@pytest.mark.slow
def test_only_a_landing_materialises_a_promotion_and_no_gate_is_shown_as_skipped(make_target):
    promotion = {"mode": "approve", "health": ["false"]}
    target = make_target(promotion=promotion, canary={"minutes": [0, 1]})
    target.submit(FIX, **FEE)
    target.lend_a_drill()
    driver = ForegroundDriver(target.project, lambda seconds: setattr(clock, "now", clock.now + 60))
    clock = target.project.clock

    with open_instance(target.project) as instance:
        driver.run()
        assert instance.get_latest_materialization_event(dg.AssetKey("promotion")) is None
        assert observed(instance, "idea", "fee")[0]["state"] == "awaiting_approval"

        actions.approve(target.project, ["fee"])
        driver.run()
        assert observed(instance, "idea", "fee")[0]["state"] == "rolled_back"
        assert len(instance.fetch_materializations(dg.AssetKey("promotion"), limit=9).records) == 1
        told = [one.get("action") for one in observed(instance, "promotion")]
        assert told == ["revert", "poll_health", None]
        shown = {
            key.name: record.status.value
            for key in defs.resolve_asset_graph().asset_check_keys
            if (record := instance.get_latest_asset_check_evaluation_record(key))
        }
    assert set(shown.values()) == {"SUCCEEDED"}
    assert {"contrast", "regression", "canary_tests", "full_suite"} <= set(shown)
    assert not {"security", "latency"} & set(shown)


def test_a_queued_idea_its_state_and_a_pause_are_observed(target, location, instance):
    def look():
        tick(observe, location, instance)
        running = latest_check(instance, "supervisor", "is_running").evaluation
        return [one["state"] for one in observed(instance, "idea", "fee")], running.passed

    target.submit(FIX, **FEE)
    assert look() == look() == (["waiting"], True)
    assert instance.get_dynamic_partitions("ideas") == ["fee"]
    assert instance.get_materialized_partitions(dg.AssetKey("idea")) == {"fee"}

    actions.reject(target.project, "fee")
    actions.pause(target.project)
    assert look() == (["rejected", "waiting"], False)
    assert observed(instance, "supervisor")[0]["state"] == "paused by the operator"

    actions.resume(target.project)
    assert look() == (["rejected", "waiting"], True)


def test_a_refused_candidate_is_a_successful_run_with_a_warning(target, by_hand):
    target.submit(patch_of("days >= 30", "__import__('pytest')"), id="fee", title="A hazard")
    target.drive(until=Stage.FROZEN_CANDIDATE)

    _, checks = by_hand(target, "frozen_candidate", "fee.1")

    assert (checks["safety"].passed, checks["safety"].severity) == (False, WARN)
    assert by_hand(target, "promotion", "fee.1")[0] == []


def test_the_sensor_asks_for_the_due_step_unless_a_live_run_has_one(target, location, instance):
    target.submit(FIX, **FEE)
    [request] = tick(advance, location, instance).run_requests
    assert request.job_name == "qualify"

    target.drive(until=Stage.FROZEN_CANDIDATE)
    [request] = tick(advance, location, instance).run_requests
    assert (request.partition_key, len(request.asset_selection)) == ("fee.1", 5)

    run = instance.add_run(
        dg.DagsterRun("advance_attempt", status=dg.DagsterRunStatus.STARTED, tags={STEP_TAG: "it"})
    )
    with locked(lease_file(target.project, run.run_id)):
        reap(target.project, instance, at_once=True)
        assert not tick(advance, location, instance).run_requests
    reap(target.project, instance, at_once=True)
    [retry] = tick(advance, location, instance).run_requests
    assert retry.run_key != request.run_key


def test_a_run_that_ends_well_while_the_reaper_looks_is_not_failed(target, location, instance, monkeypatch):
    def reap_first(event, *arguments, **options):
        if event.is_dagster_event and event.dagster_event.is_job_success:
            reap(target.project, instance, at_once=True)
        record(event, *arguments, **options)

    record = instance.handle_new_event
    monkeypatch.setattr(instance, "handle_new_event", reap_first)
    run_id = location.resolve_job_def("pause").execute_in_process(instance=instance).run_id
    assert not instance.all_logs(run_id, of_type=dg.DagsterEventType.RUN_FAILURE)

    def end_first(lease):
        if lease.name == run.run_id:
            instance.report_dagster_event(dg.DagsterEvent("PIPELINE_SUCCESS", run.job_name), run.run_id)
        return is_held(lease)

    monkeypatch.undo()
    run = instance.add_run(
        dg.DagsterRun("qualify", status=dg.DagsterRunStatus.STARTED, tags={STEP_TAG: "it"})
    )
    monkeypatch.setattr("hiro_pipeline.defs.instance.is_held", end_first)
    reap(target.project, instance, at_once=True)
    assert instance.get_run_by_id(run.run_id).is_success


def test_an_instance_whose_settings_name_the_first_releases_storage_opens_with_its_history(target, instance):
    instance.report_runless_asset_event(dg.AssetObservation("idea", metadata={"state": "waiting"}))
    home = dagster_home(target.project)
    assert (home / "history/runs/index.db").exists()
    with (home / "dagster.yaml").open("a") as settings:
        settings.write(
            "event_log_storage: {module: hiro_pipeline.orchestration.event_log, class: EventLog}\n"
        )

    with open_instance(target.project) as reopened:
        assert observed(reopened, "idea") == [{"state": "waiting"}]


def test_a_wrong_id_fails_an_operators_job_with_one_sentence(location):
    config = {"ops": {"approve_idea": {"config": {"id": "fea"}}}}
    result = location.resolve_job_def("approve").execute_in_process(config, raise_on_error=False)
    error = result.failure_data_for_node("approve_idea").error
    assert "there is no idea 'fea'" in error.message
    assert (error.stack, error.cause, error.context) == ([], None, None)
    assert not hasattr(sys, "tracebacklimit")


def test_a_pruned_run_leaves_no_file_behind(target, location, instance):
    run_id = location.resolve_job_def("pause").execute_in_process(instance=instance).run_id
    assert list(target.project.home.glob(f"dagster/history/runs/{run_id}*"))

    delete_run(instance, run_id)

    assert not instance.get_runs()
    assert not list(target.project.home.glob(f"dagster/history/runs/{run_id}*"))


def test_the_inbox_queues_good_files_and_keeps_bad_ones_with_the_reason(target, location, instance):
    assert not tick(inbox, location, instance).run_requests
    (target.project.inbox / "good.jsonl").write_text('{"id": "fee", "title": "Fee"}\n')
    (target.project.inbox / "bad.jsonl").write_text('{"title": "Fine"}\n{"titel": "Typo"}\n')
    assert tick(inbox, location, instance).run_requests

    location.resolve_job_def("import_inbox").execute_in_process(instance=instance)

    assert [line["id"] for line in target.json("list")] == ["fee"]
    assert "line 2" in (target.project.inbox / "refused/bad.jsonl.why").read_text()
    assert not tick(inbox, location, instance).run_requests


def test_the_operator_can_work_from_jobs_alone(target, location):
    def launch(job, **config):
        run_config = {"ops": {f"{job}_idea": {"config": config}}} if config else None
        location.resolve_job_def(job).execute_in_process(run_config)

    launch("submit", id="fee", title="Fee")
    launch("prioritize", id="fee", priority=4)
    launch("reject", id="fee", reason="Works as meant")
    launch("reclassify", id="fee")
    launch("retry", id="fee", note="Look at the limit")
    for job in ("pause", "write_report", "prune_history"):
        launch(job)

    idea = target.idea()
    assert (idea.state, idea.place.priority, idea.memory.notes) == (State.WAITING, 4, ("Look at the limit",))
    assert target.pipeline().paused
    assert "Fee" in (target.project.home / "report.html").read_text()
