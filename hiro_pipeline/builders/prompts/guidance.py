"""The replay as a builder reads it: each call, what is wrong with its result, and where to look."""

from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import JsonValue

from hiro_pipeline.records.cases import Case, literal
from hiro_pipeline.records.expectations import as_text, contains, parts
from hiro_pipeline.records.runs import HANG, CaseResult
from hiro_pipeline.records.text import clip

_PHRASES = {
    "equals": "must equal",
    "approx": "must be close to",
    "contains": "must contain",
    "not_contains": "must not contain",
    "matches": "must match the pattern",
    "raises": "must raise",
    "judge": "must satisfy the judge",
}


@dataclass(frozen=True)
class ShownCase:
    case: Case
    setup: str
    call: str
    expected: str
    complaint: str = ""
    traceback: str = ""
    advice: tuple[str, ...] = ()


def example_of(case: Case, result: CaseResult | None = None) -> ShownCase:
    module, _, name = (case.call or "").partition(":")
    imports = [f"from {module} import {name.partition('.')[0]}"] if case.call else []
    setup = "\n".join([*imports, case.setup]).strip()
    expected = " and ".join(
        f"{_PHRASES[kind]} {literal(getattr(case.expect, kind))}" for kind in case.expect.stated
    )
    if result is None or result.held:
        return ShownCase(case, setup, case.as_python(), expected)
    traceback = result.observed.raised.traceback if result.observed.raised else ""
    advice = tuple(_advice(case, result))
    return ShownCase(case, setup, case.as_python(), expected, result.complaint, traceback, advice)


def _advice(case: Case, result: CaseResult) -> Iterator[str]:
    value, raised = result.observed.value, result.observed.raised
    if raised:
        if raised.name == HANG:
            yield "The call never returns. Look for a loop or a recursion that makes no progress."
        return
    wanted, unwanted = parts(case.expect.contains), parts(case.expect.not_contains)
    if isinstance(case.expect.equals, list) and isinstance(value, list):
        wanted = [*wanted, *case.expect.equals]
    for part in (part for part in wanted if not contains(value, part)):
        holders = _inputs_holding(case, part)
        source = (
            f"It is in {holders}, so carry it over from there." if holders else "No input holds it as it is."
        )
        yield f"The result lacks {_shown(part)}. {source}"
    for part in (part for part in unwanted if contains(value, part)):
        holders = _inputs_holding(case, part)
        yield f"The result must lose {_shown(part)}, which comes from {holders or 'the code itself'}."
    if isinstance(case.expect.equals, dict) and isinstance(value, dict):
        yield from _differences(value, case.expect.equals, "result")


def _differences(value: JsonValue, expected: JsonValue, name: str) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(expected, dict):
        yield from (f"{name} lacks the key {key!r}." for key in expected if key not in value)
        yield from (f"{name} must not have the key {key!r}." for key in value if key not in expected)
        for key in (key for key in expected if key in value):
            yield from _differences(value[key], expected[key], f"{name}[{key!r}]")
    elif value != expected:
        yield f"{name} is {_shown(value)}, and must be {_shown(expected)}."


def _inputs_holding(case: Case, part: JsonValue) -> str:
    inputs = {f"argument {number}": value for number, value in enumerate(case.args, 1)}
    inputs |= {f"argument {name}": value for name, value in case.kwargs.items()}
    places = (place for name, value in inputs.items() for place in _places(value, part, name))
    return " and ".join(list(places)[:3])


def _places(value: JsonValue, part: JsonValue, name: str) -> Iterator[str]:
    if value == part or (isinstance(value, str) and as_text(part) in value):
        yield name
    elif isinstance(value, list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _places(item, part, f"{name}[{key!r}]")


def _shown(value: JsonValue) -> str:
    return clip(literal(value), 120)
