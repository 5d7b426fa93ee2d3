"""One case as the body of a test: the call, and assertions that say what its expectation says."""

import ast
import builtins
from textwrap import indent

from pydantic import JsonValue

from hiro_pipeline.domain.cases import Case, Expectation, literal
from hiro_pipeline.domain.runs import Observation
from hiro_pipeline.gates.expectations import as_text, parts


def checks(case: Case, seen: Observation) -> str:
    """`seen` is the patched code's answer, which tells what kind of thing there is to assert on."""
    call, expect = ast.unparse(ast.parse(case.as_python(), mode="eval")), case.expect
    lines = []
    if seen.awaited and "await " in call:
        lines, call = [f"async def call():\n    return {call}"], "call()"
    if seen.awaited:
        call = f"asyncio.run(awaited({call}))"
    if seen.converted:
        call = f"as_data(({call}))"
    if expect.raises:
        return "\n".join([*lines, *_raising(call, expect, seen)])
    lines += [f"result = {call}", *_on_values(expect), *_on_text(expect, "result", seen.value)]
    if expect.judge:
        lines.append(
            f"assert ask({expect.judge.partition(':')[2]}, result, {literal(case.model_dump(mode='json'))})"
        )
    return "\n".join(lines)


def _raising(call: str, expect: Expectation, seen: Observation) -> list[str]:
    name = (expect.raises or "").rpartition(".")[2]
    lineage = seen.raised.lineage if seen.raised else ()
    kind = getattr(builtins, name, None)
    is_built_in = (
        isinstance(kind, type)
        and lineage.count(name) == 1
        and {k.__name__ for k in kind.__mro__} <= {*lineage}
    )
    further = _on_text(expect, "str(caught.value)", "")
    if not is_built_in:
        further.insert(0, f"assert {name!r} in [kind.__name__ for kind in caught.type.__mro__]")
        name = "Exception" if "Exception" in lineage else "BaseException"
    statement = call if call.endswith(")") else f"_ = {call}"
    return [
        f"with pytest.raises({name}){' as caught' if further else ''}:",
        indent(statement, "    "),
        *further,
    ]


def _on_values(expect: Expectation) -> list[str]:
    lines = []
    if "equals" in expect.stated:
        is_singleton = expect.equals is None or isinstance(expect.equals, bool)
        lines.append(f"assert result {'is' if is_singleton else '=='} {_expected(expect.equals, None)}")
    if "approx" in expect.stated:
        tolerance = "" if expect.tolerance is None else f", abs={literal(expect.tolerance)}"
        lines.append(f"assert result == {_expected(expect.approx, tolerance)}")
    return lines


def _expected(value: JsonValue, tolerance: str | None) -> str:
    """Each number is made approximate on its own, because `pytest.approx` refuses nested data."""
    match value:
        case list():
            return f"[{', '.join(_expected(item, tolerance) for item in value)}]"
        case dict():
            return (
                "{" + ", ".join(f"{key!r}: {_expected(item, tolerance)}" for key, item in value.items()) + "}"
            )
        case float() if value != value:
            return "pytest.approx(float('nan'), nan_ok=True)"
        case int() | float() if tolerance is not None and not isinstance(value, bool):
            return f"pytest.approx({literal(value)}{tolerance})"
    return literal(value)


def _on_text(expect: Expectation, subject: str, value: JsonValue) -> list[str]:
    def part(wanted: JsonValue) -> str:
        return literal(as_text(wanted) if isinstance(value, str) else wanted)

    lines = [f"assert {part(wanted)} in {subject}" for wanted in parts(expect.contains)]
    lines += [f"assert {part(unwanted)} not in {subject}" for unwanted in parts(expect.not_contains)]
    if expect.matches is not None:
        text = subject if isinstance(value, str) else f"json.dumps({subject}, ensure_ascii=False)"
        lines.append(f"assert re.search({expect.matches!r}, {text})")
    # Without this, a base that answers None would crash the test and not fail it.
    if lines and subject == "result" and isinstance(value, str | list | dict):
        lines.insert(0, f"assert isinstance(result, {type(value).__name__})")
    return lines
