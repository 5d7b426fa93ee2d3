"""Templates that add something that an expression lacks."""

import ast
from collections.abc import Iterator
from itertools import takewhile
from typing import TypeGuard

from hiro_pipeline.builders.templates.precedence import AND, ATOM, COMPARISON, NOT, OR, PRODUCT, SUM
from hiro_pipeline.builders.templates.sites import EditSite, Template
from hiro_pipeline.builders.templates.source import Splice

_CONTAINERS = ("text", "list", "set", "dict")


def emptiness_tests(site: EditSite, name: str) -> Iterator[tuple[str, str]]:
    """Ways to ask whether a name holds nothing, each with its opposite."""
    kinds = site.names[name]
    if "none" in kinds:
        yield f"{name} is None", f"{name} is not None"
    if "number" in kinds:
        yield f"{name} == 0", f"{name} != 0"
        yield f"{name} < 0", f"{name} >= 0"
    if not kinds.isdisjoint(("bool", *_CONTAINERS)):
        yield f"not {name}", name


def _off_by_one(site: EditSite) -> Iterator[Splice]:
    # Beside a constant, moving that constant is the same edit, better written.
    *_, whole_sum = site.node, *takewhile(_is_sum, site.ancestors)
    if site.may_be("number") and not _has_a_constant_term(whole_sum):
        yield from (site.becomes(f"{site.operand(SUM)} {sign} 1", SUM) for sign in "+-")


def _is_sum(node: ast.AST) -> TypeGuard[ast.BinOp]:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)


def _has_a_constant_term(node: ast.AST) -> bool:
    match node:
        case ast.UnaryOp(ast.USub(), ast.Constant()) | ast.Constant():
            return True
    return _is_sum(node) and (_has_a_constant_term(node.left) or _has_a_constant_term(node.right))


def _negation(site: EditSite) -> Iterator[Splice]:
    is_truth = site.is_condition or isinstance(site.parent, ast.BoolOp) or "bool" in site.kinds(site.node)
    if is_truth and site.is_value:
        yield site.becomes(f"not {site.operand(NOT)}", NOT)


def _normalisation(site: EditSite) -> Iterator[Splice]:
    if site.may_be("text"):
        methods = ("strip", "lower", "upper")
        yield from (site.becomes(f"{site.operand(ATOM)}.{method}()", ATOM) for method in methods)
    if site.may_be("number"):
        yield from (site.becomes(f"{function}({site.text})", ATOM) for function in ("abs", "int", "round"))
    if site.may_be("list", "set"):
        yield from (site.becomes(f"{function}({site.text})", ATOM) for function in ("sorted", "list"))


def _direction(site: EditSite) -> Iterator[Splice]:
    match site.node:
        case ast.Call(ast.Name("sorted") | ast.Attribute(_, "sort"), arguments, keywords):
            given = [*arguments, *(keyword.value for keyword in keywords)]
            end = site.source.end(given[-1]) if given else site.source.end(site.node) - 1
            yield Splice(end, end, ", reverse=True" if given else "reverse=True")


def _clamp(site: EditSite) -> Iterator[Splice]:
    match site.parent:
        case ast.Assign([target]) if site.may_be("number"):
            limits = ["0", site.source.of(target)]
        case ast.Return() if site.may_be("number"):
            limits = ["0"]
        case _:
            return
    for limit in limits + [name for name in site.named("number") if name.isupper()]:
        yield from (site.becomes(f"{function}({limit}, {site.text})", ATOM) for function in ("max", "min"))


def _slice(site: EditSite) -> Iterator[Splice]:
    if (
        site.is_value
        and site.kinds(site.node) & {"list", "text"}
        and not isinstance(site.parent, ast.Attribute)
    ):
        ends = ["1:", ":-1", "::-1"] + [
            end for name in site.named("number") for end in (f"{name}:", f":{name}")
        ]
        yield from (site.becomes(f"{site.operand(ATOM)}[{end}]", ATOM) for end in ends)


def _term(site: EditSite) -> Iterator[Splice]:
    known = site.kinds(site.node) if site.is_value else frozenset()
    for name in site.named(*known & {"number"}):
        yield from (site.becomes(f"{site.operand(SUM)} {sign} {name}", SUM) for sign in "+-")
        yield site.becomes(f"{site.operand(PRODUCT)} * {name}", PRODUCT)
    for name in site.named(*known & {"list", "text"}):
        yield site.becomes(f"{site.operand(SUM)} + {name}", SUM)
        yield site.becomes(f"{name} + {site.operand(SUM)}", SUM)


def _element(site: EditSite) -> Iterator[Splice]:
    if isinstance(site.node, ast.List) and not site.node.elts:
        elements = ["[]", "0", *site.named("number", "text", "list")]
        yield from (site.becomes(f"[{element}]", ATOM) for element in elements)


def _clause(site: EditSite) -> Iterator[Splice]:
    if site.is_condition:
        for name in sorted(site.names):
            for empty, filled in emptiness_tests(site, name):
                yield site.becomes(f"{site.operand(OR)} or {empty}", OR)
                yield site.becomes(f"{filled} and {site.operand(AND)}", AND)


def _answer(site: EditSite) -> Iterator[Splice]:
    if isinstance(site.parent, ast.Return) and site.text in ("True", "False"):
        for name in sorted(site.names):
            for tests in emptiness_tests(site, name):
                yield from (site.becomes(test, COMPARISON) for test in tests if test != name)


TEMPLATES = (
    Template("Sort the other way", 3, _direction),
    Template("Correct an off-by-one", 3.5, _off_by_one),
    Template("Negate a condition", 4, _negation),
    Template("Normalise a value", 4, _normalisation),
    Template("Clamp a value", 4, _clamp),
    Template("Take a slice", 5, _slice),
    Template("Fill an empty list", 5, _element),
    Template("Add a clause to a condition", 5, _clause),
    Template("Compute a fixed answer", 5, _answer),
    Template("Add a term", 6, _term),
)
