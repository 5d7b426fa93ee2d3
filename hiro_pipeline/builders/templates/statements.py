"""Templates that add, move or remove a whole statement."""

import ast
from collections.abc import Iterator
from itertools import pairwise

from hiro_pipeline.builders.templates.additions import emptiness_tests
from hiro_pipeline.builders.templates.sites import EditSite, Template
from hiro_pipeline.builders.templates.source import Splice

_NOTHINGS = ("None", "0", '""', "[]", "{}", "False")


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


TEMPLATES = (
    Template("Change the flow", 4, _flow),
    Template("Keep a result", 4, _kept_result),
    Template("Move a statement out of its block", 4, _dedent),
    Template("Add a guard", 5, _guard),
    Template("Reorder two statements", 6, _reorder),
    Template("Add a missing step", 7, _missing_step),
    Template("Remove a statement", 8, _removal),
)
