"""The exact values that a condition singles out. A boundary, such as `days <= 30`, singles out none."""

import ast
from collections.abc import Iterable, Iterator
from itertools import pairwise

from hiro_pipeline.gates.literals import Bindings, Literals, is_constant, literals_in, number_of, without

_NONE: Literals = frozenset()
_SAME, _DIFFERENT = (ast.Eq, ast.Is, ast.In), (ast.NotEq, ast.IsNot, ast.NotIn)


def pins_of(test: ast.expr, bindings: Bindings, *, holds: bool = True) -> Literals:
    """What the inputs are compared equal to, on the way to the test's being true (or false)."""
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return pins_of(operand, bindings, holds=not holds)
        case ast.Name(id=name) if name in bindings:
            return pins_of(bindings[name], without(bindings, name), holds=holds)
        case ast.BoolOp(values=values):
            pins = _NONE.union(*(pins_of(value, bindings, holds=holds) for value in values))
            return pins | _squeezed(values, bindings) if holds and isinstance(test.op, ast.And) else pins
        case ast.Compare(comparators=[ast.Attribute(attr="environ") | ast.Name(id="environ")]):
            # The name of a setting is no input.
            return _NONE
        case ast.Compare(left=left, ops=[sign], comparators=[right]) if isinstance(
            sign, _SAME if holds else _DIFFERENT
        ):
            return _NONE.union(
                *(literals_in(side, bindings) for side in (left, right) if is_constant(side, bindings))
            )
        case ast.Compare(
            left=ast.Call(func=ast.Name(id="abs"), args=[ast.BinOp(op=ast.Sub()) as gap]),
            ops=[ast.Lt() | ast.LtE()],
            comparators=[ast.Constant(value=float(margin))],
        ) if holds and margin < 1:
            return literals_in(gap, bindings)
        case ast.Compare() if holds:
            return _squeezed([test], bindings)
        case ast.Call(func=ast.Attribute(attr="startswith" | "endswith" | "isclose"), args=values) if holds:
            return literals_in(ast.Tuple(values), bindings)
    return _NONE


def _squeezed(tests: Iterable[ast.expr], bindings: Bindings) -> Literals:
    """Two bounds with room for one whole number, as in `29 < days < 31`, are an equality."""
    lowest: dict[str, float] = {}
    highest: dict[str, float] = {}
    for small, gap, large in _orderings(tests):
        if (bound := number_of(small, bindings)) is not None:
            lowest[ast.dump(large)] = bound + gap
        if (bound := number_of(large, bindings)) is not None:
            highest[ast.dump(small)] = bound - gap
    return frozenset(bound for subject, bound in lowest.items() if highest.get(subject) == bound)


def _orderings(tests: Iterable[ast.expr]) -> Iterator[tuple[ast.expr, int, ast.expr]]:
    for test in tests:
        if isinstance(test, ast.Compare):
            for sign, (left, right) in zip(test.ops, pairwise([test.left, *test.comparators]), strict=True):
                if isinstance(sign, ast.Lt | ast.LtE):
                    yield left, isinstance(sign, ast.Lt), right
                elif isinstance(sign, ast.Gt | ast.GtE):
                    yield right, isinstance(sign, ast.Gt), left
