"""Judging a call's plain result against what its case expects."""

import json
import math
import re
from collections.abc import Callable, Sequence
from statistics import median

from pydantic import JsonValue

from hiro_pipeline.records.cases import Case, Expectation
from hiro_pipeline.records.runs import CaseResult, Observation, Raised
from hiro_pipeline.records.text import clip

_DATA_ERRORS = {
    *("ArithmeticError", "AssertionError", "AttributeError", "LookupError"),
    *("RecursionError", "StopIteration", "TypeError", "ValueError"),
}


def complaint_about(seen: Observation, expect: Expectation) -> str:
    """What is wrong with the result, or nothing. A judge is not consulted here."""
    if seen.raised and not seen.ran:
        return f"could not be called: {seen.raised}"
    if seen.raised and (expect.raises or "").rpartition(".")[2] not in seen.raised.lineage:
        return f"raised {seen.raised}"
    if expect.raises and not seen.raised:
        return f"gave {_shown(seen.value)}; expected it to raise {expect.raises}"
    if seen.equals_anything:
        return "gave a result that claims to equal anything"
    # Beside `raises`, the expectations on text are about the exception's message.
    value = seen.raised.message if seen.raised else seen.value
    wanted = _unmet(value, expect)
    return f"gave {_shown(value)}; expected {wanted}" if wanted else ""


def is_about_data(raised: Raised) -> bool:
    """Whether code tripped over a value, as against a server that is down or a module that is missing."""
    return "OSError" not in raised.lineage and not _DATA_ERRORS.isdisjoint(raised.lineage)


def summarise(case: Case, seen: Sequence[Observation], complaints: Sequence[str]) -> CaseResult:
    passes = complaints.count("")
    telling = next((index for index, complaint in enumerate(complaints) if complaint), 0)
    # Samples that a dying process never took count as missed.
    calls = max(len(seen), case.samples or 0)
    return CaseResult(
        passes=passes,
        calls=calls,
        held=passes / calls >= (case.min_pass_rate if case.samples else 1),
        seconds=median(observation.seconds for observation in seen),
        complaint=complaints[telling],
        observed=seen[telling],
    )


def parts(wanted: JsonValue) -> list[JsonValue]:
    """`contains` and `not_contains` take one thing or a list of them."""
    if wanted is None:
        return []
    return wanted if isinstance(wanted, list) else [wanted]


def contains(value: JsonValue, part: JsonValue) -> bool:
    if isinstance(value, str):
        return as_text(part) in value
    return isinstance(value, list | dict) and any(_alike(item, part, _equal) for item in value)


def as_text(value: JsonValue) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _unmet(value: JsonValue, expect: Expectation) -> str:
    if "equals" in expect.stated and not _alike(value, expect.equals, _equal):
        return _shown(expect.equals)
    if "approx" in expect.stated and not _alike(value, expect.approx, _within(expect.tolerance)):
        return f"about {_shown(expect.approx)}"
    if missing := [part for part in parts(expect.contains) if not contains(value, part)]:
        return f"it to contain {_shown(missing[0])}"
    if present := [part for part in parts(expect.not_contains) if contains(value, part)]:
        return f"it not to contain {_shown(present[0])}"
    if expect.not_contains is not None and not isinstance(value, str | list | dict):
        return "text, a list or an object"
    if expect.matches is not None and not re.search(expect.matches, as_text(value)):
        return f"it to match {expect.matches}"
    return ""


def _alike(one: JsonValue, other: JsonValue, same_number: Callable[[float, float], bool]) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(
            _alike(*pair, same_number) for pair in zip(one, other, strict=True)
        )
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_alike(one[key], other[key], same_number) for key in one)
    # To Python true is 1; to JSON it is not.
    if isinstance(one, bool) or isinstance(other, bool):
        return one is other
    if isinstance(one, int | float) and isinstance(other, int | float):
        return same_number(one, other)
    return one == other


def _equal(one: float, other: float) -> bool:
    return one == other or (one != one and other != other)


def _within(tolerance: float | None) -> Callable[[float, float], bool]:
    relative, absolute = (1e-6, 1e-12) if tolerance is None else (0, tolerance)

    def close(one: float, other: float) -> bool:
        try:
            return math.isclose(one, other, rel_tol=relative, abs_tol=absolute)
        except OverflowError:
            return one == other

    return close


def _shown(value: JsonValue) -> str:
    return clip(json.dumps(value, ensure_ascii=False), 400)
