"""Telling a real difference in pass rates from the luck of a target that answers differently each time."""

import random
from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, quantiles

from hiro_pipeline.gates.paired.scores import Tally

_FALSE_ALARMS = 0.02
"""The chance that a harmless patch fails any confirmed limit of one suite."""
_RESAMPLES = 2000


def is_beyond_chance(fresh: Sequence[Tally], comparisons: int) -> bool:
    """A one-sided test of the weighted drop, with the risk shared out among the comparisons (Bonferroni).

    The samples must be fresh: those that drew attention to these cases are unlucky by selection.
    """
    drop = sum(tally.case.weight * tally.drop for tally in fresh)
    variance = 0.0
    for tally in fresh:
        pooled = (tally.base + tally.candidate) / (2 * tally.runs)
        variance += tally.case.weight**2 * 2 * pooled * (1 - pooled) / tally.runs
    return drop > NormalDist().inv_cdf(1 - _FALSE_ALARMS / comparisons) * sqrt(variance)


def gain_interval(tallies: Sequence[Tally]) -> tuple[float, float]:
    """The 95% paired bootstrap interval of the weighted gain. The seed is fixed, so a verdict repeats."""
    draw = random.Random(0)
    # As complex numbers, a case's weighted gain and its weight are drawn and summed in one step.
    cases = [complex(-tally.drop * tally.case.weight, tally.case.weight) for tally in tallies]
    totals = (sum(draw.choices(cases, k=len(cases))) for _ in range(_RESAMPLES))
    low, *_, high = quantiles((total.real / total.imag for total in totals), n=40, method="inclusive")
    return low, high
