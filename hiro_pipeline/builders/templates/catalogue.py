"""The templates, and every edit that they offer for the suspects, the likeliest first."""

import ast
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, pairwise, takewhile
from typing import TypeGuard

from hiro_pipeline.builders.templates.sites import (
    AND,
    ATOM,
    COMPARISON,
    NOT,
    OR,
    PRODUCT,
    SIGN,
    SUM,
    EditSite,
    Mutation,
    Splice,
    Template,
    binding_of,
)
from hiro_pipeline.builders.templates.suspects import Suspect, own_expressions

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


_CONTAINERS = ("text", "list", "set", "dict")


_NOTHINGS = ("None", "0", '""', "[]", "{}", "False")


_MOST_SUSPECTS = 300
_ORPHAN_COST = 4
_ADOPTION_COST = -2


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


_REPLACEMENTS = (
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


_ADDITIONS = (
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


def _block(site: EditSite) -> list[ast.stmt]:
    """The statements beside this one. Empty where it is not in a function, or does not begin its line."""
    if site.function is None or site.source.before(site.node).strip() or site.text.startswith("elif"):
        return []
    blocks = (getattr(site.parent, field, None) for field in ("body", "orelse", "finalbody"))
    return next((block for block in blocks if isinstance(block, list) and site.node in block), [])


def _lines(site: EditSite, statement: ast.stmt | ast.expr) -> tuple[int, int]:
    """Where its lines start and end, without the last line break, which a file may lack."""
    starts, last = site.source.line_starts, (statement.end_lineno or statement.lineno) - 1
    return starts[statement.lineno - 1], starts[last] + len(site.source.lines[last].rstrip(b"\r\n"))


def _above(site: EditSite, *lines: str) -> Splice:
    start, indent = _lines(site, site.node)[0], site.source.before(site.node)
    return Splice(start, start, "".join(indent + line + site.source.newline for line in lines))


def _below(site: EditSite, line: str) -> Splice:
    end = _lines(site, site.node)[1]
    return Splice(end, end, site.source.newline + site.source.before(site.node) + line)


def _guard(site: EditSite) -> Iterator[Splice]:
    if not (_block(site) and site.function):
        return
    step = site.source.before(site.function.body[0]).removeprefix(site.source.before(site.function))
    returned = [node.value for node in ast.walk(site.function) if isinstance(node, ast.Return)]
    constants = [site.source.of(value) for value in returned if isinstance(value, ast.Constant)]
    exits = [f"return {value}" for value in (*constants, *_NOTHINGS)]
    exits += ["continue"] if isinstance(site.parent, ast.For) else []
    read = {
        site.source.of(node) for node in ast.walk(site.node) if isinstance(node, ast.Name | ast.Attribute)
    }
    for name in sorted(read & site.names.keys()):
        for empty, _ in emptiness_tests(site, name):
            yield from (_above(site, f"if {empty}:", step + way_out) for way_out in exits)


def _flow(site: EditSite) -> Iterator[Splice]:
    start, end = site.source.start(site.node), site.source.end(site.node)
    match site.node:
        case ast.Break():
            yield Splice(start, end, "continue")
        case ast.Continue():
            yield Splice(start, end, "break")
        case ast.If(orelse=[]) if _block(site):
            yield Splice(start, start + len("if"), "while")
        case ast.Expr(ast.Call() | ast.BinOp() | ast.Compare()) if _block(site)[-1:] == [site.node]:
            yield Splice(start, start, "return ")


def _kept_result(site: EditSite) -> Iterator[Splice]:
    match site.node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name))) | ast.Call(ast.Name(), [ast.Name(name), *_])):
            start = site.source.start(site.node)
            yield Splice(start, start, f"{name} = ")


def _dedent(site: EditSite) -> Iterator[Splice]:
    source, block, parent = site.source, _block(site), site.parent
    if len(block) > 1 and block[-1] is site.node and isinstance(parent, ast.For | ast.While | ast.If):
        start, end = _lines(site, site.node)
        lines = source.between(start, end).splitlines(keepends=True)
        inner, outer = source.before(site.node), source.before(parent)
        yield Splice(start, end, "".join(line.replace(inner, outer, 1) for line in lines))


def _reorder(site: EditSite) -> Iterator[Splice]:
    for one, other in pairwise(_block(site)):
        if one is site.node:
            (start, gap), (middle, end) = _lines(site, one), _lines(site, other)
            between = site.source.between
            yield Splice(start, end, between(middle, end) + between(gap, middle) + between(start, gap))


def _removal(site: EditSite) -> Iterator[Splice]:
    if len(_block(site)) > 1 and isinstance(site.node, ast.AugAssign | ast.Assign | ast.Break):
        starts = site.source.line_starts
        yield Splice(starts[site.node.lineno - 1], starts[site.node.end_lineno or site.node.lineno], "")


def _missing_step(site: EditSite) -> Iterator[Splice]:
    if not _block(site) or isinstance(site.node, ast.Return | ast.Break | ast.Continue):
        return
    for kind, method in (("list", "append"), ("set", "add")):
        for holder in site.named(kind):
            items = (name for name in site.named("number", "text", "list") if name != holder)
            yield from (_below(site, f"{holder}.{method}({item})") for item in items)
    yield from (_below(site, f"{name} += 1") for name in site.named("number"))


_STATEMENTS = (
    Template("Change the flow", 4, _flow),
    Template("Keep a result", 4, _kept_result),
    Template("Move a statement out of its block", 4, _dedent),
    Template("Add a guard", 5, _guard),
    Template("Reorder two statements", 6, _reorder),
    Template("Add a missing step", 7, _missing_step),
    Template("Remove a statement", 8, _removal),
)


TEMPLATES = (*_REPLACEMENTS, *_ADDITIONS, *_STATEMENTS)


def edits_for(suspects: Sequence[Suspect]) -> list[Mutation]:
    edits = [
        replace(edit, cost=edit.cost + math.log2(suspects[0].score / suspect.score))
        for suspect in suspects[:_MOST_SUSPECTS]
        for edit in _edits_in(suspect.site)
    ]
    cheapest: dict[tuple[str, Splice], Mutation] = {}
    for edit in sorted(edits, key=lambda edit: (edit.cost, len(edit.splice.text))):
        cheapest.setdefault((edit.source.path, edit.splice), edit)
    return list(cheapest.values())


def _edits_in(whole: EditSite) -> Iterator[Mutation]:
    source, reads = whole.source, _reads_of_locals(whole)
    for node in (whole.node, *own_expressions(whole.node)):
        site = replace(whole, node=node)
        for template in TEMPLATES:
            offered = dict.fromkeys(template.splices(site))
            splices = [
                splice for splice in offered if splice.text != source.between(splice.start, splice.end)
            ]
            for splice in splices:
                # The more alternatives a template has here, the likelier that one fits by chance.
                cost = template.cost + math.log2(len(splices))
                cost += _cost_to_names(source.between(splice.start, splice.end), splice.text, reads)
                yield Mutation(source, splice, node.lineno, template.name, cost)


def _reads_of_locals(site: EditSite) -> dict[str, int]:
    nodes = list(ast.walk(site.function)) if site.function else []
    names = [node for node in nodes if isinstance(node, ast.Name)]
    reads = Counter(name.id for name in names if isinstance(name.ctx, ast.Load))
    bound = [name.id for name in names if isinstance(name.ctx, ast.Store)]
    return {name: reads[name] for name in bound + [node.arg for node in nodes if isinstance(node, ast.arg)]}


def _cost_to_names(old: str, new: str, reads: dict[str, int]) -> float:
    """Variables are meant to be read: a fix seldom leaves one unread, and often reads one that was."""
    gained = Counter(re.findall(r"\w+", new))
    gained.subtract(re.findall(r"\w+", old))
    changed = [(reads[name], reads[name] + gain) for name, gain in gained.items() if name in reads]
    return sum(
        _ORPHAN_COST * (after <= 0 < before) + _ADOPTION_COST * (before == 0 < after)
        for before, after in changed
    )
