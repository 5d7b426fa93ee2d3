"""`hiro check` runs the whole suite beside the contrast, which must not cost a patch its proof."""

import json
from dataclasses import replace
from threading import Event

import pytest

from hiro_pipeline.sandbox import runner
from hiro_pipeline.sandbox.runs import Selection
from hiro_pipeline_tests.targets import FEE, FIX, patch_of

DAY_30 = "import shop, time\n\ndef test_day_30():\n    time.sleep(0.1)\n    assert shop.fee(30) == 0\n"


@pytest.mark.slow
def test_a_contrast_that_runs_out_of_time_beside_the_suite_is_repeated_alone(hiro, tmp_path, monkeypatch):
    run_tests, suite_may_end, starved = runner.run_tests, Event(), []

    def on_a_crowded_machine(run_folder, layout, selection, seconds):
        if not selection.contract_only:
            suite_may_end.wait(60)
        elif not suite_may_end.is_set():
            starved.append(
                run := run_tests(run_folder, layout, replace(selection, hang_seconds=0.02), seconds)
            )
            if len(starved) == 2:
                suite_may_end.set()
            return run
        return run_tests(run_folder, layout, selection, seconds)

    monkeypatch.setattr(runner, "run_tests", on_a_crowded_machine)
    monkeypatch.setattr(runner.Runner, "runs_can_meet", False)
    (tmp_path / "fix.patch").write_text(
        FIX + patch_of("", DAY_30, "tests/test_day.py", "").replace("a/tests/test_day.py", "/dev/null")
    )

    ruling = json.loads(hiro("check", "--patch", tmp_path / "fix.patch", "--json").out)

    assert [bool(run.having("passed")) for run in starved] == [False, False]
    assert ruling["verdict"] == "eligible", ruling["reason"]


@pytest.mark.slow
def test_the_suite_that_was_started_early_is_not_run_again(hiro, tmp_path, monkeypatch):
    run_tests, suites = runner.run_tests, []

    def counted(run_folder, layout, selection, seconds):
        suites.append(selection == Selection(("tests",)))
        return run_tests(run_folder, layout, selection, seconds)

    monkeypatch.setattr(runner, "run_tests", counted)
    monkeypatch.setattr(runner.Runner, "runs_can_meet", False)
    (tmp_path / "fix.patch").write_text(FIX)
    (tmp_path / "fee.json").write_text(json.dumps(FEE))

    ran = hiro("check", "--patch", tmp_path / "fix.patch", "--incident", tmp_path / "fee.json")

    assert (ran.code, suites.count(True)) == (0, 2)
    assert "0 tests skipped, 0 already red" in ran.out
