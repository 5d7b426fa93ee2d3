import random
from statistics import mean

from hiro_pipeline_tests.evidence.noisy_target import suites_of, try_patch


def rejections(*, harmful):
    suites, dice = suites_of(categories=4, cases_in_each=5), random.Random(0)
    return mean(try_patch(suites, dice, harmful=harmful).rejected for _ in range(100))


def test_luck_seldom_rejects_a_harmless_patch():
    assert rejections(harmful=False) <= 0.05


def test_luck_seldom_hides_a_category_that_is_halved():
    assert rejections(harmful=True) >= 0.9
