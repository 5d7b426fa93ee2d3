"""Scores, categories, invariants, latency and superiority: numbers in, a verdict out."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hiro_pipeline.gates.canary import judge_peers
from hiro_pipeline.gates.cases.gates import Drops, judge_latency, judge_superiority, why_unusable
from hiro_pipeline.gates.cases.runs import ORDER, SuiteRuns, Tally
from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.policy import EvidencePolicy
from hiro_pipeline.records.runs import CaseResult, CaseRun, Observation, Raised

seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)


def case(**fields):
    return Case(call="shop:fee", expect={"equals": 1}, **fields)


def run(marks, ms=1, fault=None, ran=True, raised=None):
    """Each mark is a case: + held, - missed."""
    seen = Observation(ran=ran, raised=raised and Raised(lineage=raised.split()))
    how = {"calls": 1, "seconds": ms / 1000, "observed": seen}
    results = [CaseResult(passes=mark == "+", held=mark == "+", **how) for mark in marks]
    return CaseRun(id="", results=results, fault=fault)


def paired(base, candidate, cases=None, suite="public"):
    """Each side is its three runs, or the marks that all three give."""
    base, candidate = ([run(side)] * 3 if isinstance(side, str) else side for side in (base, candidate))
    sides = {"baseline": iter(base), "candidate": iter(candidate)}
    return SuiteRuns(suite, cases or [case()] * len(base[0].results), [next(sides[side]) for side in ORDER])


def failing(measured, fresh=None):
    return [measure for measure, one in Drops(measured, 0.03, fresh or {}).judge().items() if one.blocks]


def timed(base, candidate, suite="public"):
    return paired([run("+", ms) for ms in base], [run("+", ms) for ms in candidate], suite=suite)


@pytest.mark.parametrize(
    ("total", "lost", "gates"),
    [
        (100, 1, []),
        (100, 2, ["score"]),
        (100, 3, ["score"]),
        (100, 4, ["score", "categories"]),
        (34, 1, []),
        (33, 1, ["categories"]),
    ],
)
def test_the_score_may_lose_one_case_and_a_category_three_hundredths(total, lost, gates):
    assert failing(paired("+" * total, "-" * lost + "+" * (total - lost))) == gates


def test_a_gain_elsewhere_does_not_pay_for_a_category():
    cases = [case(category="dates")] * 12 + [case(category="fees")] * 3

    score, categories, _ = Drops(paired("+" * 12 + "---", "-" + "+" * 14, cases), 0.03).judge().values()

    assert (score.outcome, categories.outcome) == ("pass", "fail")
    assert categories.reason == "the category dates fell 0.083; limit 0.03"


def test_a_heavy_case_that_holds_is_no_allowance_for_light_ones():
    assert failing(paired("+++", "+--", [case(weight=100), case(), case()])) == ["score"]


@pytest.mark.parametrize(("before", "gates"), [("+", ["invariants"]), ("-", [])])
def test_only_an_invariant_that_held_can_newly_fail(before, gates):
    cases = [case(invariant=True), *[case()] * 49]
    assert failing(paired(before + "+" * 49, "-" + "+" * 49, cases)) == gates


@pytest.mark.parametrize(("held", "gates"), [(29, []), (26, []), (20, ["categories"])])
def test_on_a_noisy_target_a_drop_counts_only_beyond_chance(held, gates):
    measured = paired("+", [run("+"), run("-"), run("-")])
    assert Drops(measured, 0.03).to_sample() == [0]
    assert failing(measured, {0: Tally(case(), runs=30, base=29, candidate=held)}) == gates


def test_a_target_that_never_wavers_is_not_sampled_further():
    assert Drops(paired("++", "+-"), 0.03).to_sample() == []


@seeded
@given(
    st.lists(st.tuples(st.sampled_from(["++", "-+", "--"]), st.floats(0.01, 100), st.booleans()), min_size=1)
)
def test_a_patch_that_loses_no_case_clears_every_limit(rows):
    cases = [case(weight=weight, invariant=flag, category=str(flag)) for _, weight, flag in rows]
    base, candidate = ("".join(marks[side] for marks, _, _ in rows) for side in (0, 1))
    assert failing(paired(base, candidate, cases)) == []


@seeded
@given(st.lists(st.sampled_from(["++", "-+", "--", "+-"]), min_size=1, max_size=60), st.floats(0.001, 1000))
def test_neither_the_order_of_cases_nor_the_unit_of_weight_matters(rows, unit):
    def verdict(rows, weight):
        base, candidate = ("".join(marks[side] for marks in rows) for side in (0, 1))
        return failing(paired(base, candidate, [case(weight=weight)] * len(rows)))

    assert verdict(rows, 1) == verdict(sorted(rows), unit)


@pytest.mark.parametrize(
    ("measured", "outcome"),
    [
        (paired("", ""), "error"),
        (paired([run("+", fault="died")] * 3, "+"), "error"),
        (paired("+", [run("+"), run("+", fault="died"), run("+")]), "inconclusive"),
        (paired([run("-", ran=False)] * 3, [run("-", ran=False)] * 3), "error"),
    ],
    ids=["empty", "base broke off", "candidate broke off", "nothing can be called"],
)
def test_missing_evidence_never_passes(measured, outcome):
    assert why_unusable(measured).outcome == outcome


@pytest.mark.parametrize(
    ("suite", "raised", "is_error"),
    [
        ("public", None, False),
        ("public", "KeyError LookupError", False),
        ("public", "ConnectionError OSError", True),
        ("public", "APIError Exception", True),
        ("held_out", "ConnectionError OSError", True),
        ("held_out", None, True),
    ],
)
def test_a_suite_in_which_nothing_holds_is_an_error_unless_it_lists_known_bugs(suite, raised, is_error):
    red = [run("--", raised=raised)] * 3
    answer = why_unusable(paired(red, red, suite=suite))
    assert (answer and answer.outcome) == ("error" if is_error else None)
    assert why_unusable(paired(red, "-+", suite=suite)) is None


def test_a_candidate_cannot_leak_hidden_inputs_through_a_fault():
    leaking = run("+", fault="imported secret-input")
    assert "secret" not in why_unusable(paired("+", [leaking] * 3, suite="held_out")).reason
    assert "secret" not in judge_peers(leaking).reason
    assert judge_peers(leaking).blocks


@pytest.mark.parametrize(
    ("suites", "outcome"),
    [
        ([timed([100] * 3, [111] * 3)], "fail"),
        ([timed([100] * 3, [109] * 3)], "pass"),
        ([timed([1] * 3, [5.9] * 3)], "pass"),
        ([timed([1] * 3, [6.1] * 3)], "fail"),
        ([timed([100, 100, 200], [200] * 3)], "pass"),
        ([timed([100] * 3, [200] * 3), timed([100] * 3, [200] * 3, "held_out")], "fail"),
        ([paired([run("-", 1)] * 3, [run("+", 100)] * 3)], "not_configured"),
    ],
    ids=[
        "over",
        "under",
        "below the floor",
        "above it",
        "two pairs of three",
        "both suites",
        "a fixed crash",
    ],
)
def test_latency(suites, outcome):
    assert judge_latency(suites, EvidencePolicy()).outcome == outcome


def test_a_spike_in_one_suite_is_recorded_and_passes():
    suites = [timed([100] * 3, [300] * 3), timed([100] * 3, [100] * 3, "held_out")]

    answer = judge_latency(suites, EvidencePolicy())

    assert answer.outcome == "pass"
    assert "a spike that did not repeat in both suites" in answer.reason


@pytest.mark.parametrize(("gained", "outcome"), [(0, "fail"), (2, "fail"), (8, "pass")])
def test_superiority_is_decided_on_the_held_out_suite(gained, outcome):
    held_out = paired("-" * 40, "+" * gained + "-" * (40 - gained), suite="held_out")
    assert judge_superiority([paired("-" * 40, "+" * 40), held_out]).outcome == outcome


def test_superiority_needs_a_suite():
    assert judge_superiority([]).outcome == "error"
