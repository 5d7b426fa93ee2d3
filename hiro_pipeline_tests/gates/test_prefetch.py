import pytest

from hiro_pipeline.gates.paired_tests import Matchup
from hiro_pipeline.gates.prefetch import PrefetchingRunner
from hiro_pipeline.records.runs import TestRun
from hiro_pipeline.sandbox.runs import Selection
from hiro_pipeline_tests.gates.evaluating import FIXED, Shop, fee_case

STAMP = "import time\n\ndef test_stamp():\n    assert False, time.time_ns()\n"


def prefetching(shop):
    runner = PrefetchingRunner(shop.runner.policy, shop.runner.sandbox)
    if runner.runs_can_meet:
        pytest.skip("only bubblewrap lets two runs overlap")
    return runner


def test_an_early_run_ends_before_a_call_is_timed_and_answers_only_once(tmp_path):
    runner = prefetching(shop := Shop(tmp_path, {"tests/test_stamp.py": STAMP}))
    runner.start(shop.base, suite := Selection(["tests"]))

    runner.cases(shop.base, [fee_case(1, 0)])
    assert [run.result.done() for run in runner.started] == [True]

    first, second = (runner.tests(shop.base, suite).having("failed")[0].errors[0] for _ in range(2))
    assert first.message != second.message


def test_a_suite_that_starved_on_both_sides_is_run_again_in_turn(tmp_path):
    shop, starved = Shop(tmp_path), TestRun(fault="pytest was stopped", broke_off=True)
    matchup = Matchup(shop.runner, shop.base, shop.base.changed(shop.patch({"shop.py": FIXED})), ("tests",))

    assert matchup.compare((starved, starved), lambda pair: pair.worsens).candidate.having("passed")
    assert matchup.compare((TestRun(), starved), lambda pair: pair.worsens).candidate == starved
