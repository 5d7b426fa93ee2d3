"""What each operation does to the lines of one file."""

import ast
import re
from collections.abc import Sequence
from itertools import takewhile

from hiro_pipeline.builders.edits.edit import Edit, Operation
from hiro_pipeline.builders.edits.locating import (
    ambiguous,
    find_lines,
    find_near,
    find_symbol,
    scope_of,
    stale,
)
from hiro_pipeline.builders.edits.source import Source, indentation, lines_of, shifted
from hiro_pipeline.builders.edits.symbols import Symbol, ends_with, span_of, symbols_in
from hiro_pipeline.builders.interface import Unusable
from hiro_pipeline.records.syntax import is_inert, module_of
from hiro_pipeline.records.verdicts import Obstacle

# Anywhere but inside a word, so that `x = 1` is not found in `max = 10`.
_EDGE = r"(?:(?<!\w)|(?!\w))"


def edited(source: Source, edit: Edit) -> Source:
    match edit.operation:
        case Operation.CREATE:
            return source.spliced(range(0), lines_of(edit.text))
        case Operation.MODIFY:
            return _modify(source, edit)
        case Operation.APPEND:
            return _append(source, edit)
        case Operation.REPLACE_SYMBOL:
            return _replace_symbol(source, edit)
        case Operation.INSERT_BEFORE:
            return _insert_before_anchor(source, edit) if edit.anchor else _insert_before_symbol(source, edit)
        case Operation.ADD_IMPORT:
            return _add_import(source, edit)


def _modify(source: Source, edit: Edit) -> Source:
    scope = scope_of(source, edit)
    if span := find_lines(source, edit, scope):
        margins = indentation(lines_of(edit.anchor)), indentation(source.lines[span.start :])
        return source.spliced(span, shifted(lines_of(edit.text), *margins))
    # Not whole lines, so perhaps a part of one.
    text = "\n".join(source.lines[scope.start : scope.stop])
    found = [match.start() for match in re.finditer(f"(?={_EDGE}{re.escape(edit.anchor)}{_EDGE})", text)]
    if len(found) != 1:
        raise ambiguous(edit, len(found)) if found else stale(source, edit, scope)
    before, after = text[: found[0]], text[found[0] + len(edit.anchor) :]
    start = scope.start + before.count("\n")
    new = before.rpartition("\n")[2] + edit.text + after.partition("\n")[0]
    return source.spliced(range(start, start + len(lines_of(edit.anchor))), new.split("\n"))


def _append(source: Source, edit: Edit) -> Source:
    new, end = lines_of(edit.text), len(source.lines)
    if edit.symbol and not _names_what_it_adds(source, edit):
        symbol = find_symbol(source, edit)
        # A test that is put inside another one would never run.
        beside = symbol.node if _is_definition(edit) and not symbol.is_class else symbol.node.body[-1]
        new, end = _at_margin(new, indentation(source.lines[span_of(beside).start :])), symbol.span.stop
    is_apart = end == 0 or not source.lines[end - 1].strip()
    return source.spliced(range(end, end), new if is_apart else [*_gap(edit, new), *new])


def _add_import(source: Source, edit: Edit) -> Source:
    """After the docstring and the imports with which the file starts."""
    body = module_of(source.text).body
    top = list(takewhile(lambda node: is_inert(node) or isinstance(node, ast.Import | ast.ImportFrom), body))
    if top:
        start, gap = span_of(top[-1]).stop, [""] if is_inert(top[-1]) else []
        return source.spliced(range(start, start), [*gap, *lines_of(edit.text)])
    start = span_of(body[0]).start if body else len(source.lines)
    return source.spliced(range(start, start), [*lines_of(edit.text), *(["", ""] if body else [])])


def _names_what_it_adds(source: Source, edit: Edit) -> bool:
    """Models write `append PATH::NAME` for a new function of that name."""
    is_new = not any(ends_with(symbol.name, edit.symbol) for symbol in symbols_in(module_of(source.text)))
    return is_new and any(symbol.name == edit.symbol for symbol in symbols_in(module_of(edit.text)))


def _insert_before_symbol(source: Source, edit: Edit) -> Source:
    start = find_symbol(source, edit).span.start
    new = _at_margin(lines_of(edit.text), indentation(source.lines[start:]))
    return source.spliced(range(start, start), [*new, *_gap(edit, new)])


def _insert_before_anchor(source: Source, edit: Edit) -> Source:
    scope = scope_of(source, edit)
    span = find_lines(source, edit, scope) or (find_near(source, edit, scope) if edit.symbol else None)
    if not span:
        raise stale(source, edit, scope)
    margins = indentation(lines_of(edit.anchor)), indentation(source.lines[span.start :])
    new, anchor = lines_of(edit.text), lines_of(edit.anchor)
    # Models often go on to repeat the anchor, as `modify` would need.
    new = new[: -len(anchor)] if new[-len(anchor) :] == anchor and new != anchor else new
    return source.spliced(range(span.start, span.start), shifted(new, *margins))


def _replace_symbol(source: Source, edit: Edit) -> Source:
    """Decorators and a docstring that the new text leaves out are kept: models drop them unasked."""
    new = lines_of(edit.text)
    written = _definition_in(new, edit)
    old = find_symbol(source, edit, written.decorators)
    new = _at_margin(new, indentation(source.lines[old.span.start :]))
    body = span_of(written.node.body[0]).start
    is_level = indentation(new[body:]) == indentation(source.lines[old.docstring.start :])
    if not written.docstring and body >= written.node.lineno and is_level:
        while not new[body - 1].strip() or new[body - 1].lstrip().startswith("#"):
            body -= 1
        new[body:body] = source.lines[old.docstring.start : old.docstring.stop]
    if not written.decorators:
        new[written.span.start : written.span.start] = source.lines[old.span.start : old.node.lineno - 1]
    return source.spliced(old.span, new)


def _definition_in(lines: Sequence[str], edit: Edit) -> Symbol:
    name = edit.symbol.rpartition(".")[2]
    symbols = symbols_in(module_of("\n".join(_at_margin(lines, ""))))
    if written := next((symbol for symbol in symbols if symbol.name == name), None):
        return written
    raise Unusable(
        Obstacle.MALFORMED_PLAN,
        f"The new text for {edit.place} must be valid Python, with the def or class line of {name}.",
    )


def _at_margin(lines: Sequence[str], margin: str) -> list[str]:
    return shifted(lines, indentation(lines), margin)


def _gap(edit: Edit, new: Sequence[str]) -> list[str]:
    """The blank lines that set a definition apart from its neighbour."""
    if not _is_definition(edit):
        return []
    return [""] if indentation(new) else ["", ""]


def _is_definition(edit: Edit) -> bool:
    starts = ("def ", "async def ", "class ", "@")
    return edit.path.endswith(".py") and edit.text.lstrip().startswith(starts)
