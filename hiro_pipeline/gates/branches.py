"""The new branches of a patch that lead from exact values to an answer."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

from hiro_pipeline.gates.forks import answers_in, forks_at, given_by
from hiro_pipeline.gates.literals import (
    Bindings,
    Literals,
    is_constant,
    literals_in,
    number_of,
    telling,
    without,
)
from hiro_pipeline.gates.pins import pins_of
from hiro_pipeline.gates.quantities import Usage
from hiro_pipeline.gates.statements import Difference, Statement, by_scope
from hiro_pipeline.gates.tables import Tables, keys_in
from hiro_pipeline.records.syntax import Definition, final_name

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
    before, removed = by_scope(edit.before), by_scope(edit.removed)
    headers = {(*old.scope, old.node.name): [old] for old in edit.before if isinstance(old.node, Definition)}
    keys = {key for old in edit.removed for key in keys_in(old)}
    for scope, added in by_scope(edit.added).items():
        usage = Usage.among([*headers.get(scope, ()), *before[scope]])
        tables = Tables.among(before[scope], removed[scope], keys)
        for statement in added:
            if not tables.are_extended_by(statement, usage):
                yield from _branches_of(statement, _set_outside(statement.node, bindings), usage)


def _branches_of(statement: Statement, bindings: Bindings, usage: Usage) -> Iterator[Branch]:
    guards = [parent.test for parent in statement.parents if isinstance(parent, ast.If)]
    guarded = frozenset().union(*(pins_of(guard, bindings) for guard in guards))
    for node in (statement.node, *statement.expressions):
        if not (forks := forks_at(node, statement, bindings)):
            continue
        tests = [*guards, getattr(node, "test", ast.Pass())]
        labels = {v for test in tests for v in literals_in(test, bindings) if isinstance(v, str)}
        keys = frozenset().union(*(key for key, _ in forks if isinstance(node, ast.Dict)))
        for pinned, results in forks:
            subject, number = _singled_out(node, pinned, bindings)
            if usage.is_a_code(subject) and not telling(guarded):
                continue
            is_returned = isinstance(statement.node, ast.Return)
            endings = [result for result in results if is_returned or isinstance(result, _EXITS)]
            picks_a_number = usage.is_a_quantity(subject) and number not in usage.landmarks
            is_nudged = picks_a_number and any(_nudges(result, subject, usage) for result in results)
            is_named = usage.is_a_quantity(subject) and any(map(_is_a_named_constant, endings))
            is_arbitrary = is_nudged or (picks_a_number and bool(endings))
            is_particular = is_arbitrary or len(telling(pinned | guarded)) > 1
            is_a_choice = isinstance(node, _CHOICES) and bool(results and telling(pinned))
            is_narrow = is_a_choice and is_particular and _has_a_stray_number(pinned | guarded, tests, usage)
            yield Branch(
                line=statement.lines.start,
                pinned=pinned | guarded,
                company=keys or pinned,
                labels=frozenset(labels),
                answers=(*answers_in(results, bindings), *([_UNWRITTEN] if is_nudged or is_named else [])),
                is_arbitrary=is_arbitrary,
                is_narrow=is_narrow,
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
    return reduce(without, (name for name in asked if bindings.get(name) in inside), bindings)


def _singled_out(node: ast.AST, pinned: Literals, bindings: Bindings) -> tuple[str, object]:
    """The variable that a condition holds to one telling number, and that number; or else nothing."""
    match node, list(telling(pinned)):
        case ast.If(test=test) | ast.IfExp(test=test), [int() | float() as number]:
            for part in ast.walk(test):
                if isinstance(part, ast.Compare) and number in _pins(part, bindings):
                    sides = (part.left, *part.comparators)
                    variables = [side for side in sides if not is_constant(side, bindings)]
                    if len(variables) == 1 and isinstance(variables[0], ast.Name | ast.Attribute):
                        return ast.unparse(variables[0]), number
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
    value = given_by(result)
    return value is not None and final_name(value).isupper()
