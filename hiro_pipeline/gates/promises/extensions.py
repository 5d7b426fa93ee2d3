"""The examples of a test that a patch extends: a text with more words, or a collection with more entries."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from types import EllipsisType

from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.syntax import is_inert, module_of, parse_to_edit

_MOST_EDITED, _MOST_EXTENSIONS = 200, 2000
_TOKEN = re.compile(r"\w+|\W")

Example = ast.Constant | ast.List | ast.Tuple | ast.Set | ast.Dict


def marked(node: ast.AST) -> tuple[int, ast.expr] | None:
    """The number and the old example, where an extension has been undone."""
    match node:
        case ast.Call(ast.Constant(EllipsisType()), [ast.Constant(int(n)), old]) if n < _MOST_EXTENSIONS:
            return n, old
    return None


def with_extensions_undone(edits: Sequence[FileChange]) -> list[FileChange]:
    """Each is left as `...(number, old)`, which cannot be run, and so is in no passing test."""
    numbers = iter(range(_MOST_EXTENSIONS))
    return [_undone(edit, numbers) if edit.is_python and edit.before else edit for edit in edits]


def _undone(edit: FileChange, numbers: Iterator[int]) -> FileChange:
    with suppress(RecursionError, ValueError):
        if module := parse_to_edit(edit.after):
            old, new = (Counter(_shapes(side)) for side in (module_of(edit.before), module))
            gone, added = old - new, new.keys() - old.keys()
            if 0 < len(gone) <= _MOST_EDITED:
                longest_first = sorted(gone, key=lambda shape: -len(shape.parts))
                undone = _Undoing(longest_first, added, numbers).visit(module)
                return replace(edit, after=ast.unparse(undone).encode())
    return edit


@dataclass(frozen=True)
class _Shape:
    kind: type[ast.AST]
    parts: tuple[str, ...]
    """The words and signs of a text, or the entries of a collection."""


def _shapes(module: ast.Module) -> Iterator[_Shape]:
    return (shape for node in ast.walk(module) if (shape := _shape_of(node)))


def _shape_of(node: ast.AST) -> _Shape | None:
    """An empty one is an edge case, and what fills it is another example."""
    if isinstance(node, ast.Constant):
        parts = _TOKEN.findall(node.value) if isinstance(node.value, str) else []
    else:
        parts = [" ".join(ast.dump(_unmarked(part)) for part in entry) for entry in _entries(node)]
    return _Shape(type(node), tuple(parts)) if parts else None


def _entries(node: ast.AST) -> list[tuple[ast.expr, ...]]:
    match node:
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return [(item,) for item in items]
        case ast.Dict(keys=keys, values=values) if all(keys):
            return [(key, value) for key, value in zip(keys, values, strict=True) if key]
    return []


def _unmarked(node: ast.expr) -> ast.expr:
    return found[1] if (found := marked(node)) else node


def _places(old: Sequence[str], new: Sequence[str]) -> list[int] | None:
    """Where in `new` each part of `old` is, if they all are there in order."""
    left = iter(enumerate(new))
    places = [next((place for place, part in left if part == wanted), -1) for wanted in old]
    return None if -1 in places else places


def _is_plain_data(node: ast.AST) -> bool:
    return all(isinstance(part, Example | ast.UnaryOp | ast.USub | ast.Load) for part in ast.walk(node))


@dataclass
class _Undoing(ast.NodeTransformer):
    gone: Sequence[_Shape]
    added: set[_Shape]
    numbers: Iterator[int]

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.JoinedStr | ast.pattern) or is_inert(node):
            return node
        is_new = _shape_of(node) in self.added
        self.generic_visit(node)
        old = self._extended_by(node) if is_new and isinstance(node, Example) else None
        if old is None or (number := next(self.numbers, None)) is None:
            return node
        return ast.Call(ast.Constant(...), [ast.Constant(number), old], [])

    def _extended_by(self, node: Example) -> ast.expr | None:
        new, entries = _shape_of(node), _entries(node)
        assert new
        for old in (one for one in self.gone if one.kind is new.kind and len(one.parts) < len(new.parts)):
            if (places := _places(old.parts, new.parts)) is None:
                continue
            if isinstance(node, ast.Constant):
                return ast.Constant("".join(old.parts))
            if all(
                _is_plain_data(part) for n in set(range(len(entries))) - set(places) for part in entries[n]
            ):
                columns = [list(column) for column in zip(*(entries[n] for n in places), strict=True)]
                return ast.Dict(*columns) if isinstance(node, ast.Dict) else type(node)(columns[0])
        return None
