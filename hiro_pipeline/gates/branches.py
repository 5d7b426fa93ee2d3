"""The new branches of a patch that lead from exact values to a constant answer."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hiro_pipeline.gates.literals import RAISES, Bindings, Literals, is_constant, literals_in
from hiro_pipeline.gates.pins import pins_of, subjects_of
from hiro_pipeline.gates.statements import Difference, Statement

Fork = tuple[Literals, Sequence[ast.AST]]


@dataclass(frozen=True)
class Branch:
    line: int
    pinned: Literals
    """The exact values that lead into it."""
    company: Literals
    """Those, and the other keys if it is an entry in a table."""
    labels: Literals
    """The other text in its condition, such as the keys by which it reaches into an argument."""
    answers: tuple[Literals, ...]
    """The constants that it gives."""


def new_branches(edit: Difference, bindings: Bindings) -> Iterator[Branch]:
    for statement in edit.added:
        if _extends_a_table(statement, edit):
            continue
        guards = [parent.test for parent in statement.parents if isinstance(parent, ast.If)]
        guarded = frozenset().union(*(pins_of(guard, bindings) for guard in guards))
        for node in (statement.node, *statement.expressions):
            tests = [*guards, getattr(node, "test", ast.Pass())]
            labels = {v for test in tests for v in literals_in(test, bindings) if isinstance(v, str)}
            forks = list(_forks(node, statement, bindings))
            keys = [key for key, _ in forks] if isinstance(node, ast.Dict) else []
            for pinned, results in forks:
                yield Branch(
                    line=statement.lines.start,
                    pinned=pinned | guarded,
                    company=pinned.union(*keys),
                    labels=frozenset(labels),
                    answers=tuple(_answers(results, bindings)),
                )


def _forks(node: ast.AST, statement: Statement, bindings: Bindings) -> list[Fork]:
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


def _answers(results: Sequence[ast.AST], bindings: Bindings) -> Iterator[Literals]:
    for result in results:
        if isinstance(result, ast.Raise):
            yield frozenset([RAISES])
        elif (value := _given_by(result)) and is_constant(value, bindings):
            yield literals_in(value, bindings)


def _given_by(result: ast.AST) -> ast.expr | None:
    match result:
        case (
            ast.Return(value=value)
            | ast.Assign(value=value)
            | ast.Expr(value=ast.Yield(value=value) | ast.YieldFrom(value=value))
        ):
            return value or ast.Constant(None)
    return result if isinstance(result, ast.expr) else None


def _extends_a_table(statement: Statement, edit: Difference) -> bool:
    """Where the base already lists cases one by one, the honest fix is one more, or a corrected one."""
    neighbours = [old for old in edit.before if old.scope == statement.scope]
    if isinstance(statement.node, ast.match_case):
        return any(isinstance(old.node, ast.match_case) for old in neighbours)
    if keys := _keys(statement):
        return any(keys & _keys(old) for old in edit.removed)
    subjects = subjects_of(statement.expressions)
    return bool(subjects) and subjects <= set().union(*(subjects_of(old.expressions) for old in neighbours))


def _keys(statement: Statement) -> set[str]:
    tables = [node for node in statement.expressions if isinstance(node, ast.Dict)]
    return {ast.dump(key) for table in tables for key in table.keys if key}
