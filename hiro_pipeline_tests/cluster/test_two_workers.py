"""One story, since a cluster is slow to start: two workers, then one, then none."""

import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from hiro_pipeline.lifecycle.steps import Stage
from hiro_pipeline.project import with_any_cluster
from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.errors import RetryLater, RetryOrSetAside
from hiro_pipeline.sandbox.cluster import REDIS
from hiro_pipeline.sandbox.runs import Selection
from hiro_pipeline_tests.cluster import machines
from hiro_pipeline_tests.cluster.machines import redis_server, remote, wait_until, what_is_missing
from hiro_pipeline_tests.gates.evaluating import FIXED, Shop, fee_case, unclear
from hiro_pipeline_tests.runners import make_runner
from hiro_pipeline_tests.targets import FEE, FIX


@pytest.fixture
def workers(tmp_path, monkeypatch):
    if missing := what_is_missing():
        pytest.skip(f"needs {missing}")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    # A target that uses Celery may have these set. They must not redirect us.
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    monkeypatch.setenv("CELERY_RESULT_BACKEND", "no-such-backend")
    with redis_server() as address:
        monkeypatch.setenv(REDIS, address)
        with machines.workers(("north", "south"), tmp_path) as both:
            # They are up, so a reply needs less patience, and a loss fewer seconds to show.
            monkeypatch.setattr("hiro_pipeline.sandbox.cluster.broker._REPLY_SECONDS", 1)
            monkeypatch.setattr("hiro_pipeline.sandbox.cluster.coordinator._SECONDS_BETWEEN_LOOKS", 1)
            yield both


@pytest.mark.slow
def test_two_workers(workers, target, tmp_path, monkeypatch):
    shop = Shop(tmp_path / "shop", suites={"commands": {"lint": ["test", "-f", "shop.py"]}})

    verdicts_equal_the_local_ones(shop)
    each_case_is_timed_on_one_worker_and_both_get_a_share(shop)
    a_worker_unlike_the_coordinator_is_an_outage(shop, monkeypatch)
    an_order_that_crashes_counts_against_its_idea(shop)
    a_run_that_is_called_off_ends_on_its_worker(shop, workers)
    a_worker_killed_midway_costs_no_attempt(target, workers)
    with_no_worker_left_there_is_an_outage(shop, workers)


def verdicts_equal_the_local_ones(shop):
    patch = {"shop.py": FIXED.replace("days > 30", "30 < days < 999")}
    cases = [fee_case(30, 0), fee_case(40, 5), fee_case(7777, 5, category="ancient")]

    there = shop.evaluate(patch, runner=remote(shop.runner), public=cases)
    here = shop.evaluate(patch, public=cases)

    assert there.gates == here.gates
    assert unclear(there) == ["public_categories"]


def each_case_is_timed_on_one_worker_and_both_get_a_share(shop):
    # The pause keeps the first worker busy until the second has taken its share.
    where = Case(
        setup="import os, time", expression="time.sleep(1) or os.uname()[1]", expect={"matches": "."}
    )

    runs = remote(shop.runner).cases_in_turn([shop.base, shop.base], [where, where])

    first, second = ([result.observed.value for result in run.results] for run in runs)
    assert first == second
    assert sorted(first) == ["north", "south"]


def a_worker_unlike_the_coordinator_is_an_outage(shop, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "only-the-coordinator-has-it")
    runner = remote(make_runner(shop.base.export, sandbox={"pass_env": ["SHOP_KEY"]}))

    with pytest.raises(RetryLater, match=r"worker on (north|south) .* differ in the value of SHOP_KEY"):
        runner.tool(shop.base, ["true"])


def an_order_that_crashes_counts_against_its_idea(shop):
    with pytest.raises(RetryOrSetAside, match="null byte"):
        remote(shop.runner).tool(shop.base, ["true", "\0"])


def a_run_that_is_called_off_ends_on_its_worker(shop, workers):
    runner = remote(make_runner(shop.base.export))

    with ThreadPoolExecutor() as pool:
        run = pool.submit(runner.tool, shop.base, ["sleep", "800"])
        wait_until(lambda: run.done() or any(one.is_running("800") for one in workers))
        runner.sandbox.closed.set()

    with pytest.raises(RetryLater, match="called off"):
        run.result()
    wait_until(lambda: not any(one.is_running("800") for one in workers))


def a_worker_killed_midway_costs_no_attempt(target, workers):
    target.submit(FIX, **FEE)
    target.drive(until=Stage.PROMOTION)
    target.project = with_any_cluster(target.project)

    with ThreadPoolExecutor() as pool:
        promotion = pool.submit(target.step)
        busy = wait_until(
            lambda: promotion.done() or [one for one in workers if one.is_running("hiro_inside.plugin")]
        )
        assert not promotion.done(), promotion.result()
        busy[0].kill()
        promotion.result()

    idea = target.idea()
    assert (idea.state, idea.attempts, idea.round.failed) == ("implemented", 1, ())


def with_no_worker_left_there_is_an_outage(shop, workers):
    from hiro_pipeline.sandbox.cluster.broker import connected

    for one in workers:
        one.kill()

    with pytest.raises(RetryLater, match="no worker answers"):
        remote(shop.runner).tests(shop.base, Selection(["tests"]))
    with connected() as broker:
        assert broker.redis.keys("hiro-*") == []
