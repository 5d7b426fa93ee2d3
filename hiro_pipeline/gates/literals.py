"""The literal values that an expression is made of."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hiro_pipeline.gates.names import text_of

Literals = frozenset[object]
Bindings = Mapping[str, ast.expr]

RAISES = BaseException
"""Stands for the answer of a call that is to raise."""

_NO_LITERAL = ast.Set([])
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}


def literals_in(node: ast.AST, bindings: Bindings) -> Literals:
    """Names are followed through `bindings`. An empty collection counts as the one literal `()`."""
    if (number := number_of(node, bindings)) is not None:
        return frozenset([number])
    if text := text_of(node):
        return frozenset([_plain(text)])
    match node:
        case ast.Constant(value=value):
            return frozenset([_plain(value.decode(errors="replace")) if isinstance(value, bytes) else value])
        case ast.List(elts=[]) | ast.Tuple(elts=[]) | ast.Dict(keys=[]):
            return frozenset([()])
        case ast.Name(id=name) if name in bindings:
            return literals_in(bindings[name], without(bindings, name))
    return frozenset().union(*(literals_in(child, bindings) for child in ast.iter_child_nodes(node)))


def number_of(node: ast.AST, bindings: Bindings) -> float | None:
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return number
        case ast.Name(id=name) if name in bindings:
            return number_of(bindings[name], without(bindings, name))
        case ast.UnaryOp(ast.USub(), operand) if (value := number_of(operand, bindings)) is not None:
            return -value
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _ARITHMETIC:
            operands = [number_of(left, bindings), number_of(right, bindings)]
            is_modest = all(operand is not None and abs(operand) < 1e100 for operand in operands)
            return _ARITHMETIC[type(sign)](*operands) if is_modest else None
    return None


def is_constant(node: ast.AST, bindings: Bindings) -> bool:
    """It uses no variable. Calling a class or a function by name, as in `Decimal("1.5")`, is no variable."""
    called = {inner.func for inner in ast.walk(node) if isinstance(inner, ast.Call)}
    return all(
        inner in called
        or (inner.id in bindings and is_constant(bindings[inner.id], without(bindings, inner.id)))
        for inner in ast.walk(node)
        if isinstance(inner, ast.Name)
    )


def bindings_in(statements: Iterable[ast.AST]) -> dict[str, ast.expr]:
    return dict(pair for statement in statements for pair in _bound(statement))


def without(bindings: Bindings, name: str) -> Bindings:
    """For following a name, whose value may well mention it again."""
    return _Without(bindings, name)


@dataclass(frozen=True)
class _Without(Bindings):
    """A view, since a copy would cost the whole module for each name."""

    whole: Bindings
    hidden: str

    def __getitem__(self, name: str) -> ast.expr:
        if name == self.hidden:
            raise KeyError(name)
        return self.whole[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.whole if name != self.hidden)

    def __len__(self) -> int:
        return len(self.whole) - (self.hidden in self.whole)


def telling(literals: Literals) -> Literals:
    """Without the values at which honest code has its edge cases: zero, one, two, nothing, a separator."""
    return frozenset(value for value in literals if not _is_trivial(value))


def _plain(text: str) -> object:
    """One form for the spellings of a value, so that `str(days) == "30"` is about 30."""
    if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", text):
        return float(text) if "." in text else int(text)
    return text.strip().lower()


def _is_trivial(value: object) -> bool:
    if isinstance(value, str):
        return len(value) <= 2 and not value.isalnum()
    if isinstance(value, int | float):
        return value in (-1, 0, 1, 2, math.inf, -math.inf) or value != value
    return value in (None, ())


def _bound(statement: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            yield name, value
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
            yield name, value
        case ast.Import(names=aliases):
            # So that `datetime.date(2024, 2, 29)` is a constant.
            yield from ((alias.asname or alias.name, _NO_LITERAL) for alias in aliases)
