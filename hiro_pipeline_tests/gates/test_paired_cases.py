"""The paired evaluation, as the public and the held-out cases see a patch."""

import pytest

from hiro_pipeline.records.ideas import Idea
from hiro_pipeline_tests.gates.evaluating import FIXED, SHOP, Shop, fee_case, gate, unclear


def test_a_held_out_drop_rejects_without_showing_a_case(tmp_path):
    public = [fee_case(30, 0), fee_case(40, 5)]
    held_out = [fee_case(1, 0), fee_case(7777, 5, id="secret-id", category="ancient", invariant=True)]
    patch = {"shop.py": FIXED.replace("days > 30", "30 < days < 999")}

    evaluation = Shop(tmp_path).evaluate(patch, public=public, held_out=held_out)

    assert unclear(evaluation) == ["held_out_categories", "held_out_invariants"]
    assert gate(evaluation, "held_out_categories").reason == "the category ancient fell 1; limit 0.03"
    assert "7777" not in str(evaluation.gates)
    assert "secret-id" not in evaluation.model_dump_json()
    first = evaluation.measurements[0]
    assert "".join(run.side[0] for run in first.runs) == "bccbbc"
    assert (first.baseline.score, first.candidate.score) == (0.5, 1)


def test_a_slowdown_that_repeats_rejects(tmp_path):
    slow = "import time\n" + FIXED.replace("    return", "    time.sleep(0.1)\n    return")

    assert unclear(Shop(tmp_path).evaluate({"shop.py": slow}, public=[fee_case(40, 5)])) == ["latency"]


def test_an_experiment_must_gain_beyond_chance(tmp_path):
    shop, experiment = Shop(tmp_path), Idea(title="A longer grace", evidence="superiority")
    cases = [fee_case(days, 0) for days in range(24, 36)]

    wide = shop.evaluate({"shop.py": SHOP.replace("30", "36")}, experiment, held_out=cases)
    narrow = shop.evaluate({"shop.py": FIXED}, experiment, held_out=cases)

    assert (unclear(wide), unclear(narrow)) == ([], ["superiority"])
    assert gate(wide, "superiority").measured > 0


@pytest.mark.slow
def test_a_drop_on_a_noisy_target_is_sampled_further_before_it_rejects(tmp_path):
    noisy = SHOP + "\nimport random\ndef ask(rate):\n    return random.random() < rate\n"
    shop = Shop(tmp_path, {"shop.py": noisy}, evidence={"further_samples": 10})
    coin = {"call": "shop:ask", "args": [0.5], "samples": 50, "min_pass_rate": 0.01, "category": "coin"}
    cases = [{**coin, "expect": {"equals": True}}, fee_case(30, 5)]

    answer = gate(shop.evaluate({"shop.py": noisy.replace(">=", ">")}, public=cases), "public_categories")

    assert answer.reason == "the category general fell 1; limit 0.03; confirmed by further samples"
    assert answer.detail == "fee(30) gave 0; expected 5"


def test_an_empty_suite_never_passes(tmp_path):
    assert gate(Shop(tmp_path).evaluate({"shop.py": FIXED}, public=[]), "public_score").outcome == "error"
