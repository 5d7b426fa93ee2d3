"""Templates that put one token or part in the place of another."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, pairwise

from hiro_pipeline.builders.templates.precedence import ATOM, SIGN, binding_of
from hiro_pipeline.builders.templates.sites import EditSite, Template
from hiro_pipeline.builders.templates.source import Splice

_BOUNDS = ("< <=", "> >=")
_COMPARISONS = ("< <= > >= == !=", "in not_in", "is is_not")
_OPERATORS = ("+ - * / // %", "* **", "& | ^", "<< >>", "and or", "= += -=", "+= -= *= /= //= %=", "&= |= ^=")
_SIBLINGS = (
    *("any all", "min max", "floor ceil", "int round float", "sum len", "sorted reversed", "list set"),
    *("lower upper title capitalize", "strip lstrip rstrip", "startswith endswith", "ljust rjust"),
    *("find rfind", "index rindex", "split rsplit", "partition rpartition", "removeprefix removesuffix"),
    *("append extend", "add update", "remove discard"),
    *("pop popleft", "append appendleft", "keys values items"),
    *("match search fullmatch", "union intersection difference", "issubset issuperset"),
    *("isalpha isalnum isdigit", "bisect_left bisect_right", "weekday isoweekday", "nsmallest nlargest"),
)


def _others(word: str, families: Sequence[str]) -> list[str]:
    found = (other for family in map(str.split, families) if word in family for other in family)
    return [other for other in dict.fromkeys(found) if other != word]


def _operators(site: EditSite, families: Sequence[str]) -> Iterator[Splice]:
    operands: Sequence[ast.expr] = ()
    match site.node:
        case ast.Compare(left, _, others):
            operands = [left, *others]
        case ast.BoolOp(_, values):
            operands = values
        case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right) | ast.Assign([left], right):
            operands = [left, right]
    for pair in pairwise(operands):
        operator = site.operator(*pair)
        for other in _others(operator.text.replace(" ", "_"), families):
            yield operator._replace(text=other.replace("_", " "))


def _sibling(site: EditSite) -> Iterator[Splice]:
    match site.node:
        case ast.Call(ast.Name(name) | ast.Attribute(_, name) as function):
            end = site.source.end(function)
            yield from (Splice(end - len(name), end, other) for other in _others(name, _SIBLINGS))


def _next_constant(site: EditSite) -> Iterator[Splice]:
    match site.node:
        case ast.Constant(bool(value)):
            yield site.becomes(str(not value), ATOM)
        case ast.Constant(int(value)):
            yield from (_with_number(site, other) for other in (value + 1, value - 1))


def _with_number(site: EditSite, number: int) -> Splice:
    """Nobody writes `n + 0`, `n * 1` or `-0`."""
    match site.parent, number:
        case ast.UnaryOp(ast.USub()) as negative, 0:
            return _with_number(replace(site, node=negative), 0)
        case (ast.BinOp(left, ast.Add(), right) as whole, 0) | (
            ast.BinOp(left, ast.Mult(), right) as whole,
            1,
        ):
            return replace(site, node=whole).gives_way_to(left if right is site.node else right)
        case ast.BinOp(left, ast.Sub(), right) as whole, 0 if right is site.node:
            return replace(site, node=whole).gives_way_to(left)
    return site.becomes(str(number), SIGN)


def _other_constant(site: EditSite) -> Iterator[Splice]:
    node = site.node
    if not isinstance(node, ast.Constant) or not (kinds := site.kinds(node) - {"bool"}):
        return
    nearby = ast.walk(site.function or site.parent)
    literals = [other for other in nearby if isinstance(other, ast.Constant) and site.kinds(other) == kinds]
    in_code = [
        other for other in literals if not isinstance(site.source.parents[other], ast.Expr | ast.JoinedStr)
    ]
    texts = [*map(site.source.of, in_code), *site.named(*kinds)]
    if isinstance(node.value, int | float):
        texts += ["0", "1", f"{node.value * 10:g}", f"{node.value / 10:g}"]
    yield from (site.becomes(text, ATOM) for text in texts)


def _other_name(site: EditSite) -> Iterator[Splice]:
    if isinstance(site.node, ast.Name | ast.Attribute):
        yield from (site.becomes(name, ATOM) for name in site.named(*site.kinds(site.node) - {"module"}))


def _swap(site: EditSite) -> Iterator[Splice]:
    source = site.source
    match site.node:
        case ast.BinOp(left, _, right) | ast.Compare(left, [_], [right]):
            symbol, binding = site.operator(left, right).text, binding_of(site.node)
            first, second = (
                EditSite(source, part, site.names).operand(binding + 1) for part in (right, left)
            )
            yield site.becomes(f"{first} {symbol} {second}", binding)
        case ast.Call(args=parts) | ast.Tuple(parts) | ast.List(parts) | ast.BoolOp(_, parts) if (
            len(parts) < 7
        ):
            yield from (_exchanged(site, *pair) for pair in combinations(parts, 2))
        case ast.IfExp(_, one, other) | ast.Subscript(_, ast.Slice(ast.expr() as one, ast.expr() as other)):
            yield _exchanged(site, one, other)
        case ast.Subscript(value, ast.Slice(lower, upper, None)) if bound := lower or upper:
            ends = f":{source.of(bound)}" if lower else f"{source.of(bound)}:"
            yield Splice(source.end(value), source.end(site.node), f"[{ends}]")


def _exchanged(site: EditSite, one: ast.expr, other: ast.expr) -> Splice:
    source = site.source
    gap = source.between(source.end(one), source.start(other))
    return Splice(source.start(one), source.end(other), source.of(other) + gap + source.of(one))


def _drop(site: EditSite) -> Iterator[Splice]:
    source = site.source
    match site.node:
        case ast.BinOp(left, _, right) | ast.BoolOp(_, [left, right]):
            yield from map(site.gives_way_to, (left, right))
        case ast.BoolOp(_, values):
            yield Splice(source.start(values[0]), source.start(values[1]), "")
            yield from (Splice(source.end(kept), source.end(gone), "") for kept, gone in pairwise(values))
        case ast.UnaryOp(_, part) | ast.Subscript(part, ast.Slice()):
            yield site.gives_way_to(part)
        case ast.Call(function, arguments, keywords) if site.is_value:
            receiver = [function.value] if isinstance(function, ast.Attribute) else []
            yield from map(site.gives_way_to, [*receiver, *arguments[:2]])
            given = [*arguments, *(keyword.value for keyword in keywords)]
            if len(given) > 1:
                yield Splice(source.end(given[-2]), source.end(given[-1]), "")


TEMPLATES = (
    Template("Move a bound", 1, lambda site: _operators(site, _BOUNDS)),
    Template("Change a comparison", 2, lambda site: _operators(site, _COMPARISONS)),
    Template("Change an operator", 2, lambda site: _operators(site, _OPERATORS)),
    Template("Call a related function", 2, _sibling),
    Template("Move a constant by one", 2, _next_constant),
    Template("Swap two parts", 3, _swap),
    Template("Use another name", 3, _other_name),
    Template("Drop a part", 4, _drop),
    Template("Use another constant", 5, _other_constant),
)
