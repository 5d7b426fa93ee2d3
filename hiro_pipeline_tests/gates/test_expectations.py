import pytest

from hiro_pipeline.records.cases import Case, Expectation
from hiro_pipeline.records.expectations import complaint_about, summarise
from hiro_pipeline.records.runs import Observation, Raised

MISSING_KEY = Raised(lineage=("KeyError", "LookupError", "Exception"), message="no such fee")


@pytest.mark.parametrize(
    ("expect", "holds", "misses"),
    [
        ({"equals": 1}, 1.0, True),
        ({"equals": None}, None, 0),
        ({"equals": {"a": [0]}}, {"a": [0]}, {"a": [False]}),
        ({"equals": float("nan")}, float("nan"), "nan"),
        ({"approx": [0.3]}, [0.1 + 0.2], [0.301]),
        ({"approx": 10, "tolerance": 0.5}, 10.5, 10.6),
        ({"approx": 1}, 1, 10**400),
        ({"contains": ["late", "fee"]}, "a late fee", "a fee"),
        ({"contains": 1}, [1, 2], [True]),
        ({"not_contains": "sorry"}, "done", None),
        ({"matches": r"^\d+$"}, 12, "12 days"),
        ({"contains": "a", "not_contains": "b"}, "a", "ab"),
    ],
)
def test_each_kind_of_expectation(expect, holds, misses):
    assert complaint_about(Observation(value=holds), Expectation(**expect)) == ""
    assert complaint_about(Observation(value=misses), Expectation(**expect)).startswith("gave ")


@pytest.mark.parametrize(
    ("expect", "seen", "complaint"),
    [
        ({"raises": "LookupError", "contains": "such"}, {"raised": MISSING_KEY}, ""),
        ({"raises": "ValueError"}, {"raised": MISSING_KEY}, "raised KeyError: no such fee"),
        ({"not_contains": "x"}, {"raised": MISSING_KEY}, "raised KeyError: no such fee"),
        (
            {"raises": "KeyError"},
            {"raised": MISSING_KEY, "ran": False},
            "could not be called: KeyError: no such fee",
        ),
        ({"raises": "KeyError"}, {"value": 1}, "gave 1; expected it to raise KeyError"),
    ],
)
def test_exceptions(expect, seen, complaint):
    assert complaint_about(Observation(**seen), Expectation(**expect)) == complaint


@pytest.mark.parametrize(
    ("fields", "complaints", "held"),
    [
        ({}, ["", "", "wrong"], False),
        ({"samples": 4, "min_pass_rate": 0.75}, ["", "", "", "wrong"], True),
        ({"samples": 4, "min_pass_rate": 0.76}, ["", "", "", "wrong"], False),
        ({"samples": 10, "min_pass_rate": 0.5}, ["", "", "died"], False),
    ],
)
def test_a_case_holds_every_time_or_at_its_rate(fields, complaints, held):
    case = Case(call="shop:fee", expect={"equals": 1}, **fields)
    assert summarise(case, [Observation()] * len(complaints), complaints).held is held
