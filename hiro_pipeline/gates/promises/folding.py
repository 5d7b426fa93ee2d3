"""Working out an expression of a test whose operands are written out, so that a branch on it is no doubt."""

import ast
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from hiro_pipeline.records.syntax import bound_name

UNWRITTEN: Any = object()
_OPERATORS: dict[type[ast.AST], Callable[..., object]] = {
    ast.Not: operator.not_,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda one, others: one in others,
    ast.NotIn: lambda one, others: one not in others,
}


def is_scalar(literal: object) -> bool:
    """A collection that a variable holds may have been altered since."""
    return literal is None or isinstance(literal, int | float | str | bytes)


def folded(node: ast.AST, operands: Sequence[object]) -> object:
    """`operands` has the literal of each expression directly inside it."""
    match node, operands:
        case ast.BoolOp(op=sign), _:
            deciding = (
                one for one in operands if not is_scalar(one) or bool(one) is isinstance(sign, ast.Or)
            )
            answer = next(deciding, operands[-1])
            return answer if is_scalar(answer) else UNWRITTEN
        case ast.Compare(ops=[ast.Is() | ast.IsNot()]), [_, other] if not isinstance(other, bool | None):
            return UNWRITTEN
        case ast.Compare(ops=[ast.In() | ast.NotIn() as sign], comparators=[ast.Tuple() | ast.List()]), [
            one,
            list(others),
        ]:
            return _applied(sign, operands) if all(map(is_scalar, (one, *others))) else UNWRITTEN
        case ast.Compare(ops=[sign]) | ast.BinOp(op=sign) | ast.UnaryOp(op=sign), _:
            return _applied(sign, operands) if all(map(is_scalar, operands)) else UNWRITTEN
    return UNWRITTEN


def _applied(sign: ast.AST, operands: Sequence[object]) -> object:
    with suppress(KeyError, TypeError, ValueError):
        return _OPERATORS[type(sign)](*operands)
    return UNWRITTEN


@lru_cache(maxsize=256)
def rebound_names(owner: ast.AST) -> frozenset[str]:
    """Those that get a value in more than one place, so that reading from the top may not tell which."""
    bound = Counter(name for node in ast.walk(owner) if (name := _name_bound(node)))
    return frozenset(name for name, times in bound.items() if times > 1)


def _name_bound(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name) | ast.MatchAs(name=str(name)):
            return name
    return bound_name(node) if isinstance(node, ast.alias) else None
