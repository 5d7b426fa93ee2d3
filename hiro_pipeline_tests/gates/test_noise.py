import random
from statistics import mean

from hiro_pipeline_tests.gates.noisy_target import suites_of, try_patch


def trials(*, harmful):
    suites, dice = suites_of(categories=4, cases_in_each=5), random.Random(0)
    return [try_patch(suites, dice, harmful=harmful) for _ in range(100)]


def test_luck_seldom_rejects_or_holds_a_harmless_patch():
    assert mean(trial.rejected or trial.held for trial in trials(harmful=False)) <= 0.05


def test_luck_seldom_hides_a_category_that_is_halved():
    assert mean(trial.rejected for trial in trials(harmful=True)) >= 0.9
