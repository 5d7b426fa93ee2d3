"""`hiro check` runs the whole suite beside the contrast, which must not cost a patch its proof."""

import json
from dataclasses import replace
from threading import Event

import pytest

from hiro_pipeline.execution import lab
from hiro_pipeline_tests.targets import FIX, patch_of

DAY_30 = "import shop, time\n\ndef test_day_30():\n    time.sleep(0.1)\n    assert shop.fee(30) == 0\n"


@pytest.mark.slow
def test_a_contrast_that_runs_out_of_time_beside_the_suite_is_repeated_alone(hiro, tmp_path, monkeypatch):
    run_tests, suite_may_end, starved = lab.run_tests, Event(), []

    def on_a_crowded_machine(room, layout, selection, seconds):
        if not selection.contract_only:
            suite_may_end.wait(60)
        elif not suite_may_end.is_set():
            starved.append(run := run_tests(room, layout, replace(selection, hang_seconds=0.02), seconds))
            if len(starved) == 2:
                suite_may_end.set()
            return run
        return run_tests(room, layout, selection, seconds)

    monkeypatch.setattr(lab, "run_tests", on_a_crowded_machine)
    monkeypatch.setattr(lab.Lab, "runs_can_meet", False)
    (tmp_path / "fix.patch").write_text(
        FIX + patch_of("", DAY_30, "tests/test_day.py", "").replace("a/tests/test_day.py", "/dev/null")
    )

    ruling = json.loads(hiro("check", "--patch", tmp_path / "fix.patch", "--json").out)

    assert [bool(run.having("passed")) for run in starved] == [False, False]
    assert ruling["verdict"] == "eligible", ruling["reason"]
