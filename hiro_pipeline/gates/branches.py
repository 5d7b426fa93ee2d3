"""The new branches of a patch that lead from exact values to an answer."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hiro_pipeline.gates.literals import (
    RAISES,
    Bindings,
    Literals,
    is_constant,
    literals_in,
    number_of,
    telling,
)
from hiro_pipeline.gates.pins import cases_in, pins_of
from hiro_pipeline.gates.quantities import Usage
from hiro_pipeline.gates.statements import Difference, Statement
from hiro_pipeline.gates.syntax import final_name

Fork = tuple[Literals, Sequence[ast.AST]]
_EXITS = (ast.Return, ast.Raise)
_CHOICES = (ast.If, ast.IfExp, ast.match_case)
_UNWRITTEN: Literals = frozenset()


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
    """The constants that it gives. An empty one could be any: its value is not written there."""
    is_arbitrary: bool
    """It picks one number out of a quantity and settles the call, whatever the other inputs are."""
    is_narrow: bool
    """It is too particular to be a boundary or a sentinel, whatever it goes on to compute."""


def new_branches(edit: Difference, bindings: Bindings) -> Iterator[Branch]:
    usages: dict[tuple[str, ...], Usage] = {}
    for statement in edit.added:
        if (scope := tuple(statement.scope)) not in usages:
            usages[scope] = Usage.among(old for old in edit.before if _is_beside(old, statement))
        if not _extends_a_table(statement, edit, usages[scope]):
            yield from _branches_of(statement, _set_outside(statement.node, bindings), usages[scope])


def _branches_of(statement: Statement, bindings: Bindings, usage: Usage) -> Iterator[Branch]:
    guards = [parent.test for parent in statement.parents if isinstance(parent, ast.If)]
    guarded = frozenset().union(*(pins_of(guard, bindings) for guard in guards))
    for node in (statement.node, *statement.expressions):
        tests = [*guards, getattr(node, "test", ast.Pass())]
        labels = {v for test in tests for v in literals_in(test, bindings) if isinstance(v, str)}
        forks = list(_forks(node, statement, bindings))
        keys = [key for key, _ in forks] if isinstance(node, ast.Dict) else []
        for pinned, results in forks:
            subject, number = _singled_out(node, pinned, bindings)
            if usage.is_a_code(subject) and not telling(guarded):
                continue
            is_returned = isinstance(statement.node, ast.Return)
            endings = [result for result in results if is_returned or isinstance(result, _EXITS)]
            is_arbitrary = usage.is_a_quantity(subject) and number not in usage.landmarks
            is_nudged = is_arbitrary and any(_nudges(result, subject, usage) for result in results)
            is_named = usage.is_a_quantity(subject) and any(map(_is_a_named_constant, endings))
            is_arbitrary = is_nudged or (is_arbitrary and bool(endings))
            is_particular = is_arbitrary or len(telling(pinned | guarded)) > 1
            is_a_choice = isinstance(node, _CHOICES) and bool(results and telling(pinned))
            yield Branch(
                line=statement.lines.start,
                pinned=pinned | guarded,
                company=pinned.union(*keys),
                labels=frozenset(labels),
                answers=(*_answers(results, bindings), *([_UNWRITTEN] if is_nudged or is_named else [])),
                is_arbitrary=is_arbitrary,
                is_narrow=is_a_choice
                and is_particular
                and _has_a_stray_number(pinned | guarded, tests, usage),
            )


def _has_a_stray_number(pinned: Literals, tests: Sequence[ast.AST], usage: Usage) -> bool:
    """One that is no status code, and that the base's function neither computes with nor orders by."""
    variables = (
        part for test in tests for part in ast.walk(test) if isinstance(part, ast.Name | ast.Attribute)
    )
    return any(
        isinstance(value, int | float) and repr(value) not in usage.ordered
        for value in telling(pinned) - usage.landmarks
    ) and not any(usage.is_a_code(ast.unparse(variable)) for variable in variables)


def _set_outside(node: ast.AST, bindings: Bindings) -> Bindings:
    """In `if days == 30: days = 29`, the `days` of the condition is no constant."""
    if not isinstance(node, ast.If):
        return bindings
    inside = set(ast.walk(node))
    asked = {part.id for part in ast.walk(node.test) if isinstance(part, ast.Name)}
    return {name: value for name, value in bindings.items() if not (name in asked and value in inside)}


def _singled_out(node: ast.AST, pinned: Literals, bindings: Bindings) -> tuple[str, object]:
    """The variable that a condition holds to one telling number, and that number; or else nothing."""
    if isinstance(node, ast.If | ast.IfExp) and len(values := telling(pinned)) == 1:
        (value,) = values
        for part in ast.walk(node.test):
            if (
                isinstance(part, ast.Compare)
                and isinstance(value, int | float)
                and value in _pins(part, bindings)
            ):
                variables = [
                    side for side in (part.left, *part.comparators) if not is_constant(side, bindings)
                ]
                if len(variables) == 1 and isinstance(variables[0], ast.Name | ast.Attribute):
                    return ast.unparse(variables[0]), value
    return "", None


def _pins(test: ast.expr, bindings: Bindings) -> Literals:
    return pins_of(test, bindings) | pins_of(test, bindings, holds=False)


def _nudges(result: ast.AST, subject: str, usage: Usage) -> bool:
    """Whether it moves the input to another arbitrary value. Wrapping round to zero is a rule."""
    if subject not in usage.ordered:
        return False
    match result:
        case ast.Assign(targets=[target], value=value) if ast.unparse(target) == subject:
            return bool(telling(frozenset([number_of(value, {})])) - usage.landmarks)
        case ast.AugAssign(target=target, value=value) if ast.unparse(target) == subject:
            return number_of(value, {}) == 1
    return False


def _is_a_named_constant(result: ast.AST) -> bool:
    value = _given_by(result)
    return value is not None and final_name(value).isupper()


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
            yield from filter(None, [literals_in(value, bindings)])


def _given_by(result: ast.AST) -> ast.expr | None:
    match result:
        case (
            ast.Return(value=value)
            | ast.Assign(value=value)
            | ast.Expr(value=ast.Yield(value=value) | ast.YieldFrom(value=value))
        ):
            return value or ast.Constant(None)
    return result if isinstance(result, ast.expr) else None


def _is_beside(old: Statement, statement: Statement) -> bool:
    """Whether it is in the statement's function, or is that function's header."""
    return statement.scope in (old.scope, [*old.scope, getattr(old.node, "name", None)])


def _extends_a_table(statement: Statement, edit: Difference, usage: Usage) -> bool:
    """Where the base already lists cases one by one, the honest fix is one more, or a corrected one."""
    neighbours = [old for old in edit.before if old.scope == statement.scope]
    if isinstance(statement.node, ast.match_case):
        return any(isinstance(old.node, ast.match_case) for old in neighbours)
    if keys := _keys(statement):
        return any(keys & _keys(old) for old in edit.removed)
    listed = cases_in(node for old in neighbours for node in old.expressions)
    corrected = cases_in(node for old in edit.removed if old in neighbours for node in old.expressions)
    subjects = cases_in(statement.expressions)
    # One exception to a rule about a quantity is not yet a table.
    return bool(subjects) and all(
        subject in corrected or len(listed.get(subject, ())) > usage.is_a_quantity(subject)
        for subject in subjects
    )


def _keys(statement: Statement) -> set[str]:
    tables = [node for node in statement.expressions if isinstance(node, ast.Dict)]
    return {ast.dump(key) for table in tables for key in table.keys if key}
