"""The conditions that a patch adds, and a version of it that notes which way each of them goes."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from hiro_pipeline.gates.differences.source import names_bound
from hiro_pipeline.gates.statements import must_come_first
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.syntax import module_of, parse_to_edit

TAKEN = "hex(vars(__import__('sys')).pop('_hiro_arms', 0))"
"""Gives, and forgets, a bit for each arm taken. Condition `n` has the arms `2n`, for false, and `2n + 1`."""

_MOST_CONDITIONS = 500
_PROLOGUE = """
def __arm__(number, value, is_asked=True):
    if is_asked or type(value) is bool:
        arms = vars(__import__("sys"))
        arms["_hiro_arms"] = arms.get("_hiro_arms", 0) | 1 << 2 * number + bool(value)
    return value

def __lookup__(number, get, key, *default):
    if type(table := getattr(get, "__self__", None)) is dict:
        __arm__(number, key in table)
    return get(key, *default)
"""


@dataclass(frozen=True)
class Condition:
    path: str
    line: int
    text: str
    literals: tuple[frozenset[object], ...] = ()
    """Each value, or group of values, that it tests for equality."""


def with_arms_noted(production: Sequence[FileChange]) -> tuple[list[FileChange], list[Condition]]:
    conditions: list[Condition] = []
    noted = []
    for change in production:
        module = parse_to_edit(change.after) if change.is_python and change.after else None
        if module is None:
            noted.append(change)
            continue
        old = {ast.dump(node) for node, _ in _choices(module_of(change.before))}
        new = {node: how for node, how in _choices(module) if ast.dump(node) not in old}
        numbers = {}
        constants = {
            name: one.value
            for one in module.body
            if isinstance(one, ast.Assign | ast.AnnAssign) and one.value
            for name in names_bound(one)
        }
        for node in list(new)[: _MOST_CONDITIONS - len(conditions)]:
            numbers[node] = len(conditions), new[node]
            conditions.append(
                Condition(change.path, node.lineno, ast.unparse(node), _literals(node, constants))
            )
        _Noting(numbers).visit(module)
        start = len(list(takewhile(must_come_first, module.body)))
        module.body[start:start] = ast.parse(_PROLOGUE).body
        noted.append(replace(change, after=ast.unparse(ast.fix_missing_locations(module)).encode()))
    return noted, conditions


Choice = ast.expr | ast.pattern


def _choices(module: ast.Module) -> Iterator[tuple[Choice, str]]:
    """Each with the expression that notes its arms. A lookup is a branch too: the key is there, or not."""
    asked = "__arm__(NUMBER, NODE)"
    for node in ast.walk(module):
        match node:
            case ast.If(test=test) | ast.IfExp(test=test) | ast.While(test=test):
                yield test, asked
            case ast.comprehension(ifs=tests) | ast.BoolOp(values=[*tests, _]):
                yield from ((test, asked) for test in tests)
            case ast.Compare():
                yield node, "__arm__(NUMBER, NODE, False)"
            case ast.Call(func=ast.Attribute(attr="get"), args=[_] | [_, _], keywords=[]):
                yield node, "__lookup__(NUMBER)"
            case ast.Try(body=body):
                parts = (part for statement in body for part in ast.walk(statement))
                items = (p for p in parts if isinstance(p, ast.Subscript) and isinstance(p.ctx, ast.Load))
                yield from ((item, "(__arm__(NUMBER, 0), NODE, __arm__(NUMBER, 1))[1]") for item in items)
            case ast.match_case(pattern=pattern):
                yield pattern, "__arm__(NUMBER, True)"


def _literals(choice: Choice, constants: Mapping[str, ast.expr]) -> tuple[frozenset[object], ...]:
    def values(node: ast.AST | None, follow: bool = True) -> list[object]:
        match node:
            case ast.Constant(value=value):
                return [value]
            case ast.Name(id=name) if follow:
                return values(constants.get(name), follow=False)
            case ast.UnaryOp(operand=part) | ast.MatchValue(value=part):
                return values(part, follow)
            case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.Set(elts=parts):
                return [value for part in parts for value in values(part, follow)]
            case ast.Dict(keys=keys):
                return [value for key in keys for value in values(key, follow)]
            case ast.MatchOr(patterns=patterns) | ast.MatchSequence(patterns=patterns):
                return [value for pattern in patterns for value in values(pattern)]
        return []

    sides: Sequence[ast.AST]
    match choice:
        case ast.Compare(left, [ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn()], [right]):
            sides = [left, right]
        case ast.Call(func=ast.Attribute(value=table, attr="get")) | ast.Subscript(value=table):
            sides = [table]
        case _:
            sides = [choice] if isinstance(choice, ast.pattern) else []
    return tuple(frozenset(found) for side in sides if (found := values(side)))


class _Noting(ast.NodeTransformer):
    def __init__(self, numbers: dict[Choice, tuple[int, str]]) -> None:
        self._numbers = numbers

    def visit(self, node: ast.AST) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node, ast.Match):
            for case in (case for case in node.cases if case.pattern in self._numbers):
                number, _ = self._numbers[case.pattern]
                node.subject = _expression("(__arm__(NUMBER, False), NODE)[1]", number, node.subject)
                case.body.insert(
                    0, ast.Expr(_expression(self._numbers[case.pattern][1], number, node.subject))
                )
        if not isinstance(node, ast.expr) or node not in self._numbers:
            return node
        number, form = self._numbers[node]
        noting = _expression(form, number, node)
        if "NODE" not in form and isinstance(noting, ast.Call) and isinstance(node, ast.Call):
            noting.args += [node.func, *node.args]
        return noting


def _expression(form: str, number: int, node: ast.expr) -> ast.expr:
    text = form.replace("NUMBER", str(number)).replace("NODE", f"({ast.unparse(node)})")
    return ast.parse(text, mode="eval").body
