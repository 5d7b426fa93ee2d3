"""One story, since a cluster is slow to start: two workers, then one, then none."""

import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from hiro_pipeline.domain.cases import Case
from hiro_pipeline.domain.errors import Outage, Snag
from hiro_pipeline.domain.steps import Stage
from hiro_pipeline.execution.pytest_runs import Selection
from hiro_pipeline.orchestration.cluster.switch import with_any_cluster
from hiro_pipeline_tests.cluster.machines import servers, wait_until, what_is_missing, worker
from hiro_pipeline_tests.evidence.evaluating import FIXED, Shop, fee_case, unclear
from hiro_pipeline_tests.labs import make_lab
from hiro_pipeline_tests.targets import FEE, FIX


def remote(lab):
    from hiro_pipeline.orchestration.cluster.remote_lab import RemoteLab

    return RemoteLab(lab.policy, lab.sandbox)


@pytest.fixture
def workers(tmp_path, monkeypatch):
    if missing := what_is_missing():
        pytest.skip(f"needs {missing}")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with servers() as addresses:
        for name, address in addresses.items():
            monkeypatch.setenv(name, address)
        with worker("north", tmp_path) as north, worker("south", tmp_path) as south:
            yield north, south


@pytest.mark.slow
def test_two_workers(workers, target, tmp_path, monkeypatch):
    shop = Shop(tmp_path / "shop", suites={"commands": {"lint": ["test", "-f", "shop.py"]}})

    verdicts_equal_the_local_ones(shop)
    each_case_is_timed_on_one_worker_and_both_get_a_share(shop)
    a_worker_unlike_the_coordinator_is_an_outage(shop, monkeypatch)
    a_step_that_crashes_counts_against_its_idea(shop)
    a_worker_killed_midway_costs_no_attempt(target, workers)
    with_no_worker_left_there_is_an_outage(shop, workers)


def verdicts_equal_the_local_ones(shop):
    patch = {"shop.py": FIXED.replace("days > 30", "30 < days < 999")}
    cases = [fee_case(30, 0), fee_case(40, 5), fee_case(7777, 5, category="ancient")]

    there = shop.evaluate(patch, lab=remote(shop.lab), public=cases)
    here = shop.evaluate(patch, public=cases)

    assert there.gates == here.gates
    assert unclear(there) == ["public_categories"]


def each_case_is_timed_on_one_worker_and_both_get_a_share(shop):
    # The pause keeps the first worker busy until the second has taken its share.
    where = Case(
        setup="import os, time", expression="time.sleep(1) or os.uname()[1]", expect={"matches": "."}
    )

    runs = remote(shop.lab).cases_in_turn([shop.base, shop.base], [where, where])

    first, second = ([result.observed.value for result in run.results] for run in runs)
    assert first == second
    assert sorted(first) == ["north", "south"]


def a_worker_unlike_the_coordinator_is_an_outage(shop, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "only-the-coordinator-has-it")
    lab = remote(make_lab(shop.base.export, sandbox={"pass_env": ["SHOP_KEY"]}))

    with pytest.raises(Outage, match=r"worker on (north|south) .* differ in the value of SHOP_KEY"):
        lab.tool(shop.base, ["true"])


def a_step_that_crashes_counts_against_its_idea(shop):
    with pytest.raises(Snag, match="null byte"):
        remote(shop.lab).tool(shop.base, ["true", "\0"])


def a_worker_killed_midway_costs_no_attempt(target, workers):
    target.submit(FIX, **FEE)
    target.drive(until=Stage.PROMOTION)
    target.harness = with_any_cluster(target.harness)

    with ThreadPoolExecutor() as pool:
        promotion = pool.submit(target.step)
        busy = wait_until(lambda: promotion.done() or [one for one in workers if one.is_running_tests()])
        assert not promotion.done(), promotion.result()
        busy[0].kill()
        promotion.result()

    idea = target.idea()
    assert (idea.state, idea.attempts, idea.setbacks) == ("implemented", 1, ())


def with_no_worker_left_there_is_an_outage(shop, workers):
    from hiro_pipeline.orchestration.cluster.services import redis_client

    for one in workers:
        one.kill()

    with pytest.raises(Outage, match="no worker answers"):
        remote(shop.lab).tests(shop.base, Selection(["tests"]))
    assert redis_client().keys("hiro-*") == []
