"""Cutting a file into the passages that a prompt may show."""

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from hiro_pipeline.builders.context.words import words
from hiro_pipeline.builders.edits.source import Source
from hiro_pipeline.builders.edits.symbols import Symbol, span_of, symbols_in
from hiro_pipeline.records.syntax import Definition, bound_name, is_inert, module_of

_PAGE_LINES = 30


class Kind(Enum):
    FUNCTION = auto()
    CLASS = auto()
    """Without its methods, which are passages of their own."""
    IMPORT = auto()
    OTHER = auto()


@dataclass(frozen=True, eq=False)
class Passage:
    """Lines are counted from zero."""

    path: str
    source: Source
    lines: Sequence[int]
    kind: Kind = Kind.OTHER
    name: str = ""
    signature: str = ""
    heading: Sequence[int] = ()
    """The lines that say what it is, and which class it is in."""
    docstring: range = range(0)
    uses: frozenset[str] = frozenset()
    bases: frozenset[str] = frozenset()
    messages: str = ""
    """Its string literals, other than docstrings."""

    @property
    def place(self) -> str:
        return f"{self.path}::{self.name}" if self.name else self.path

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def owner(self) -> str:
        return self.name.rpartition(".")[0]

    @cached_property
    def words(self) -> Counter[str]:
        text = "\n".join(self.source.lines[line] for line in self.lines)
        return Counter(words(text) + 3 * words(self.name) + words(self.path))


def passages_in(path: str, source: Source) -> Iterator[Passage]:
    module = module_of(source.text if path.endswith(".py") else "")
    if not module.body:
        for start in range(0, len(source.lines), _PAGE_LINES):
            lines = range(start, min(start + _PAGE_LINES, len(source.lines)))
            yield Passage(path, source, lines, messages="\n".join(source.lines[start : lines.stop]))
    for statement in module.body:
        if not isinstance(statement, Definition) and not is_inert(statement):
            yield _statement(path, source, statement)
    for symbol in symbols_in(module):
        if not symbol.is_overload and all(outer.is_class for outer in _enclosing(symbol)):
            yield _definition(path, source, symbol)


def _statement(path: str, source: Source, node: ast.stmt) -> Passage:
    if isinstance(node, ast.Import | ast.ImportFrom):
        bound = frozenset(map(bound_name, node.names))
        return Passage(path, source, span_of(node), Kind.IMPORT, uses=bound)
    parts = list(ast.walk(node))
    names = [part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)]
    name = names[0] if names and isinstance(node, ast.Assign | ast.AnnAssign) else ""
    return Passage(path, source, span_of(node), name=name, uses=_uses(parts), messages=_messages(parts))


def _definition(path: str, source: Source, symbol: Symbol) -> Passage:
    node = symbol.node
    members = [child for child in node.body if symbol.is_class and isinstance(child, Definition)]
    apart = {line for member in members for line in span_of(member)}
    parts = [part for child in ast.iter_child_nodes(node) if child not in members for part in ast.walk(child)]
    bases = node.bases if isinstance(node, ast.ClassDef) else []
    return Passage(
        path,
        source,
        [line for line in symbol.span if line not in apart and (not members or source.lines[line].strip())],
        Kind.CLASS if symbol.is_class else Kind.FUNCTION,
        symbol.name,
        signature=_signature(node),
        heading=[line for outer in (symbol, *_enclosing(symbol)) for line in _signature_lines(outer)],
        docstring=symbol.docstring,
        uses=_uses(parts),
        bases=_uses([part for base in bases for part in ast.walk(base)]),
        messages=_messages(parts),
    )


def _signature(node: Definition) -> str:
    """Without annotations and defaults, which would leave room for half as many."""
    if isinstance(node, ast.ClassDef):
        return f"({', '.join(map(ast.unparse, node.bases))})"
    return f"({', '.join(part.arg for part in ast.iter_child_nodes(node.args) if isinstance(part, ast.arg))})"


def _signature_lines(symbol: Symbol) -> range:
    return range(symbol.node.lineno - 1, symbol.header.stop)


def _enclosing(symbol: Symbol) -> list[Symbol]:
    return [symbol.parent, *_enclosing(symbol.parent)] if symbol.parent else []


def _uses(parts: Sequence[ast.AST]) -> frozenset[str]:
    """Parameters count, because that is how a test names its fixtures."""
    names = (getattr(part, field, None) for part in parts for field in ("id", "attr", "arg"))
    return frozenset(filter(None, names))


def _messages(parts: Sequence[ast.AST]) -> str:
    docstrings = {part.value for part in parts if isinstance(part, ast.Expr)}
    constants = (part.value for part in parts if isinstance(part, ast.Constant) and part not in docstrings)
    return "\n".join(value for value in constants if isinstance(value, str))
