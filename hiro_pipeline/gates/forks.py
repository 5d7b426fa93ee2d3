"""The ways in which code can choose by exact values, and what it gives for each choice."""

import ast
from collections.abc import Iterator, Sequence

from hiro_pipeline.gates.literals import RAISES, Bindings, Literals, is_constant, literals_in
from hiro_pipeline.gates.pins import pins_of
from hiro_pipeline.gates.statements import Statement

Fork = tuple[Literals, Sequence[ast.AST]]
"""The values that lead one way, and the statements or the expression that follow."""


def forks_at(node: ast.AST, statement: Statement, bindings: Bindings) -> list[Fork]:
    def when(test: ast.expr, holds: bool, *results: ast.AST) -> Fork:
        return pins_of(test, bindings, holds=holds), results

    match node:
        case ast.If(test=test, body=body, orelse=orelse):
            siblings = getattr(statement.parents[-1], "body", [])
            rest = siblings[siblings.index(node) + 1 :][:1] if node in siblings else []
            return [when(test, True, *body), when(test, False, *(orelse or rest))]
        case ast.IfExp(test=test, body=value, orelse=other):
            return [when(test, True, value), when(test, False, other)]
        case ast.BoolOp(op=ast.Or(), values=values):
            return [when(value, True, ast.Constant(True)) for value in values]
        case ast.BoolOp(op=ast.And(), values=values):
            return [when(node, True, values[-1]), *(when(v, False, ast.Constant(False)) for v in values)]
        case ast.match_case(pattern=pattern, body=body):
            return [(literals_in(pattern, bindings), body)]
        case ast.Dict(keys=keys, values=values):
            return [
                (literals_in(key, bindings), [value]) for key, value in zip(keys, values, strict=True) if key
            ]
    return []


def answers_in(results: Sequence[ast.AST], bindings: Bindings) -> Iterator[Literals]:
    for result in results:
        if isinstance(result, ast.Raise):
            yield frozenset([RAISES])
        elif (value := given_by(result)) and is_constant(value, bindings):
            yield from filter(None, [literals_in(value, bindings)])


def given_by(result: ast.AST) -> ast.expr | None:
    match result:
        case (
            ast.Return(value=value)
            | ast.Assign(value=value)
            | ast.Expr(value=ast.Yield(value=value) | ast.YieldFrom(value=value))
        ):
            return value or ast.Constant(None)
    return result if isinstance(result, ast.expr) else None
