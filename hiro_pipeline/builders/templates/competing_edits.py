"""Telling the edits that are likely to be right from those that merely fit, by inputs near the known ones."""

import ast
import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from pydantic import JsonValue

from hiro_pipeline.builders.templates.edit_runner import Baseline, EditRunner, Result
from hiro_pipeline.builders.templates.sites import Mutation
from hiro_pipeline.records.cases import Call

T = TypeVar("T")


_PROBES = 48
_PROBE_SECONDS = 0.02
_MENDED_CASE_COST = -3
_CRASH_COST = 2


def probes_near(calls: Sequence[Call], wanted: int) -> list[Call]:
    dice = random.Random(0)
    found: dict[str, Call] = {}
    for turn in range(4 * wanted):
        probe = calls[turn % len(calls)]
        for _ in range(dice.randint(1, 3)):
            probe = _varied_call(probe, dice)
        found[probe.digest()] = probe
    return list(found.values())[:wanted]


def _varied_call(call: Call, dice: random.Random) -> Call:
    if call.expression is not None:
        setup, expression = ast.parse(call.setup), ast.parse(call.expression.strip(), mode="eval")
        nodes = [*ast.walk(setup), *ast.walk(expression)]
        literals = [node for node in nodes if isinstance(node, ast.Constant)]
        for node in dice.sample(literals, min(1, len(literals))):
            if isinstance(node.value, int | float | str):
                node.value = _varied_scalar(node.value, dice)
        return call.model_copy(update={"setup": ast.unparse(setup), "expression": ast.unparse(expression)})
    values = _one_varied([*call.args, *call.kwargs.values()], dice)
    kwargs = dict(zip(call.kwargs, values[len(call.args) :], strict=True))
    return call.model_copy(update={"args": tuple(values[: len(call.args)]), "kwargs": kwargs})


def _one_varied(values: list[JsonValue], dice: random.Random) -> list[JsonValue]:
    chosen = dice.randrange(len(values) or 1)
    return [_varied(value, dice) if index == chosen else value for index, value in enumerate(values)]


def _varied(value: JsonValue, dice: random.Random) -> JsonValue:
    match value:
        case None:
            return None
        case dict():
            return dict(zip(value, _one_varied(list(value.values()), dice), strict=True))
        case list():
            return _one_varied(value, dice) if dice.random() < 0.4 else _rearranged(value, dice)
    return _varied_scalar(value, dice)


def _varied_scalar(value: float | str, dice: random.Random) -> float | str:
    if isinstance(value, str):
        return "".join(_rearranged(list(value), dice))
    if isinstance(value, bool):
        return not value
    # The sign stays: a function of counts or sizes owes nothing to a negative one.
    nearby = [value + 1, value + 2, value - 1, value - 2, value // 2, value // 3]
    return dice.choice([other for other in nearby if (other < 0) == (value < 0)])


def _rearranged(items: list[T], dice: random.Random) -> list[T]:
    """With one item left out, repeated or moved to the end, or cut down to an end, one item or none."""
    at = dice.randrange(len(items) or 1)
    head, item, tail = items[:at], items[at : at + 1], items[at + 1 :]
    moved = [head + tail, head + item + item + tail, head + tail + item]
    return dice.choice([*moved, head + item, item + tail, item, []])


@dataclass(frozen=True)
class Behaviour:
    """Edits that gave the same results on every probe, the likeliest first."""

    edits: list[Mutation]

    @property
    def weight(self) -> float:
        return sum(2**-edit.cost for edit in self.edits)


def behaviours_of(
    fitting: Sequence[Mutation], baseline: Baseline, edit_runner: EditRunner
) -> list[Behaviour]:
    """The likeliest first."""
    concerned = {known.case.call for known in baseline.failing}
    seeds = [known for known in baseline.failing + baseline.passing if known.case.call in concerned]
    seconds = _PROBE_SECONDS + baseline.failing[0].within(0)[1]
    probes = probes_near([known.case.inputs() for known in seeds], _PROBES)
    on_base, *rows = edit_runner.run([None, *fitting], [(probe, seconds) for probe in probes])
    meant = {known.case.expect.raises.rpartition(".")[2] for known in seeds if known.case.expect.raises}
    answerable = [
        not all(_crashed(result, meant) for result in column) for column in zip(on_base, *rows, strict=True)
    ]

    alike: dict[tuple[str, ...], list[Mutation]] = defaultdict(list)
    for edit, row, mended in zip(fitting, rows, _cases_mended(fitting, baseline, edit_runner), strict=True):
        crashes = sum(
            could and _crashed(result, meant) for could, result in zip(answerable, row, strict=True)
        )
        # Code that is in use is mostly right, so a fix changes few of its answers.
        changes = sum(
            not _crashed(before, meant) and _outcome(before) != _outcome(after)
            for before, after in zip(on_base, row, strict=True)
        )
        doubt = _CRASH_COST * math.log2(1 + crashes) + math.log2(1 + changes)
        cost = edit.cost + doubt + _MENDED_CASE_COST * mended
        alike[tuple(map(_outcome, row))].append(replace(edit, cost=cost))
    found = [Behaviour(sorted(edits, key=lambda edit: edit.cost)) for edits in alike.values()]
    return sorted(found, key=lambda behaviour: -behaviour.weight)


def _cases_mended(edits: Sequence[Mutation], baseline: Baseline, edit_runner: EditRunner) -> list[int]:
    rows = edit_runner.run(edits, [known.within(_PROBE_SECONDS) for known in baseline.also_failing])
    return list(map(sum, edit_runner.judge([known.case for known in baseline.also_failing], rows)))


def _crashed(result: Result, meant: set[str]) -> bool:
    raised = result.observation.raised
    return raised is not None and meant.isdisjoint(raised.lineage)


def _outcome(result: Result) -> str:
    return "raised" if result.observation.raised else repr(result.observation.value)
