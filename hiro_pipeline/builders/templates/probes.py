"""Inputs near the known ones. Nobody knows their answers, but they show which edits differ, or crash."""

import ast
import random
from collections.abc import Sequence
from typing import TypeVar

from pydantic import JsonValue

from hiro_pipeline.records.cases import Call

T = TypeVar("T")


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
