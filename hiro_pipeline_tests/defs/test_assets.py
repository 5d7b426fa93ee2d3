import dagster as dg
import pytest

from hiro_pipeline.defs.assets import ASSETS
from hiro_pipeline.defs.dispatch import STEP_TAG
from hiro_pipeline.defs.instance import delete_run, open_instance
from hiro_pipeline.defs.leases import lease, reap
from hiro_pipeline.defs.location import code_location
from hiro_pipeline.defs.resources import project_resource
from hiro_pipeline.defs.sensors import advance, inbox
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.steps import Stage
from hiro_pipeline.records.packets import DRILL_CHECKS
from hiro_pipeline_tests.targets import FEE, FIX, patch_of


@pytest.fixture
def instance(target):
    with open_instance(target.project) as instance:
        yield instance


@pytest.fixture
def location(target, monkeypatch):
    monkeypatch.setenv("HIRO_TARGET", str(target.root))
    return code_location()


@pytest.fixture
def by_hand(target, instance):
    def materialise(asset, partition):
        instance.add_dynamic_partitions("ideas" if asset == "idea" else "attempts", [partition])
        resources = {"project": project_resource(lambda say: target.project)}
        result = dg.materialize(
            ASSETS, selection=[asset], partition_key=partition, instance=instance, resources=resources
        )
        checks = {check.check_name: check for check in result.get_asset_check_evaluations()}
        return [event.materialization for event in result.get_asset_materialization_events()], checks

    return materialise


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

    assert set(checks) == {*Stage, "funnel_report"}
    assert checks["qualification"] >= set(DRILL_CHECKS)
    assert all(
        checks[stage] >= {"lineage_is_intact", "qualification_is_current"} for stage in list(Stage)[2:]
    )
    assert {schedule.name for schedule in location.schedules} == {"discover", "report", "prune"}


@pytest.mark.slow
def test_materialising_by_hand_obeys_the_same_gates(target, by_hand):
    base = target.head
    target.submit(FIX, **FEE)
    made, checks = by_hand("promotion", "fee.1")
    assert (made, checks["qualification_is_current"].passed) == ([], False)

    target.lend_a_drill()
    by_hand("idea", "fee")
    [candidate], checks = by_hand("frozen_candidate", "fee.1")
    assert checks["contrast"].passed
    assert "days > 30" in candidate.metadata["diff"].value

    made, checks = by_hand("promotion", "fee.1")
    assert (made, checks["lineage_is_intact"].passed, target.head) == ([], False, base)

    for stage in list(Stage)[3:]:
        by_hand(stage.value, "fee.1")
    assert target.idea().state is State.IMPLEMENTED

    events, head = target.events(), target.head
    [promotion], _ = by_hand("promotion", "fee.1")
    [again], _ = by_hand("frozen_candidate", "fee.1")
    assert (target.events(), target.head, promotion.metadata["commit"].value) == (events, head, head)
    assert again.metadata["packet"] == candidate.metadata["packet"]


def test_a_refused_candidate_is_a_successful_run_with_a_warning(target, by_hand):
    target.submit(patch_of("days >= 30", 'eval("days > 30")'), id="fee", title="A hazard")
    target.drive(until=Stage.FROZEN_CANDIDATE)

    _, checks = by_hand("frozen_candidate", "fee.1")

    assert (checks["safety"].passed, checks["safety"].severity) == (False, dg.AssetCheckSeverity.WARN)
    assert by_hand("promotion", "fee.1")[0] == []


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
    with lease(target.project, run.run_id):
        reap(target.project, instance, at_once=True)
        assert not tick(advance, location, instance).run_requests
    reap(target.project, instance, at_once=True)
    [retry] = tick(advance, location, instance).run_requests
    assert retry.run_key != request.run_key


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


def test_the_operator_can_work_from_jobs_alone(target, location, instance):
    def launch(job, **config):
        run_config = {"ops": {f"{job}_idea": {"config": config}}} if config else None
        location.resolve_job_def(job).execute_in_process(run_config, instance)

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
