"""A place that could be edited, and edits that leave every other byte of its file alone."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.syntax import Function, encoding_of, module_of
from hiro_pipeline.records.text import clip, one_line

LOOSEST, OR, AND, NOT, COMPARISON = range(5)
BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, PRODUCT, SIGN, POWER, ATOM = range(5, 14)

_OPERATORS: dict[type[ast.AST], int] = {
    ast.Or: OR,
    ast.And: AND,
    ast.Not: NOT,
    ast.BitOr: BIT_OR,
    ast.BitXor: BIT_XOR,
    ast.BitAnd: BIT_AND,
    ast.LShift: SHIFT,
    ast.RShift: SHIFT,
    ast.Add: SUM,
    ast.Sub: SUM,
    ast.Pow: POWER,
    **dict.fromkeys((ast.Mult, ast.MatMult, ast.Div, ast.FloorDiv, ast.Mod), PRODUCT),
    **dict.fromkeys((ast.UAdd, ast.USub, ast.Invert), SIGN),
}


Located = ast.expr | ast.stmt


_LITERAL_KINDS = {bool: "bool", int: "number", float: "number", str: "text", bytes: "text"}
_NUMERIC_CALLS = {"len", "int", "float", "abs", "round", "sum", "ord"}


def binding_of(node: ast.AST) -> int:
    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.UnaryOp(op=op):
            return _OPERATORS[type(op)]
        case ast.Compare():
            return COMPARISON
        case ast.IfExp() | ast.Lambda() | ast.NamedExpr() | ast.Yield() | ast.YieldFrom():
            return LOOSEST
        case ast.Await():
            return POWER
    return ATOM


def binding_wanted(parent: ast.AST, child: ast.AST) -> int:
    """The loosest expression that can stand in the child's place without brackets."""
    match parent:
        case ast.BinOp(left, op):
            groups_first = (child is left) != isinstance(op, ast.Pow)
            return binding_of(parent) + (not groups_first)
        case ast.BoolOp() | ast.UnaryOp():
            return binding_of(parent)
        case ast.Compare() | ast.Starred():
            return BIT_OR
        case ast.Attribute(first) | ast.Subscript(first) | ast.Call(first) | ast.Await(first) if (
            child is first
        ):
            return ATOM
        case ast.IfExp() | ast.comprehension():
            return OR
    return LOOSEST


class Splice(NamedTuple):
    """Offsets count the bytes of the text as UTF-8, as the syntax tree's columns do."""

    start: int
    end: int
    text: str


class ParsedModule:
    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        self.content = content
        self.encoding = encoding_of(content)
        self.text = content.decode(self.encoding)
        self.utf8 = self.text.encode()
        self.lines = self.utf8.splitlines(keepends=True)
        self.line_starts = [0, *accumulate(map(len, self.lines))]
        self.newline = "\r\n" if "\r\n" in self.text else "\n"
        self.module = module_of(content)

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.module) for child in ast.iter_child_nodes(node)}

    def start(self, node: Located) -> int:
        return self.line_starts[node.lineno - 1] + node.col_offset

    def end(self, node: Located) -> int:
        assert node.end_lineno is not None and node.end_col_offset is not None
        return self.line_starts[node.end_lineno - 1] + node.end_col_offset

    def between(self, start: int, end: int) -> str:
        # Before Python 3.12, columns inside a long f-string can be off, and fall inside a character.
        return self.utf8[start:end].decode(errors="replace")

    def of(self, node: Located) -> str:
        return self.between(self.start(node), self.end(node))

    def before(self, node: Located) -> str:
        """What stands on the node's line before it: for most statements, their indentation."""
        return self.between(self.line_starts[node.lineno - 1], self.start(node))


@dataclass(frozen=True)
class Mutation:
    source: ParsedModule
    splice: Splice
    line: int
    template: str
    cost: float
    """How unlikely it is to be the fix, in bits: one more makes it half as likely."""

    def change(self) -> FileChange:
        source, (start, end, text) = self.source, self.splice
        edited = (source.utf8[:start] + text.encode() + source.utf8[end:]).decode()
        return FileChange(source.path, source.content, edited.encode(source.encoding))

    def in_words(self) -> str:
        old, new = (
            clip(one_line(text), 80)
            for text in (self.source.between(self.splice.start, self.splice.end), self.splice.text)
        )
        change = (
            f"`{old}` becomes `{new}`" if old and new else f"`{old}` goes" if old else f"`{new}` is added"
        )
        return f"{change} at {self.source.path}:{self.line}."

    def __str__(self) -> str:
        return f"{self.template} at {self.source.path}:{self.line}"


@dataclass(frozen=True)
class EditSite:
    source: ParsedModule
    node: Located
    names: Mapping[str, frozenset[str]]
    """The names that were in scope here when the incident ran, with the kinds of value that they held."""

    @property
    def text(self) -> str:
        return self.source.of(self.node)

    @property
    def parent(self) -> ast.AST:
        return self.source.parents[self.node]

    @property
    def ancestors(self) -> Iterator[ast.AST]:
        node: ast.AST = self.node
        while node in self.source.parents:
            node = self.source.parents[node]
            yield node

    @property
    def function(self) -> Function | None:
        return next((node for node in self.ancestors if isinstance(node, Function)), None)

    @property
    def is_condition(self) -> bool:
        parent = self.parent
        return getattr(parent, "test", None) is self.node or self.node in getattr(parent, "ifs", ())

    @property
    def is_value(self) -> bool:
        """Whether something is computed from it, so that it could be computed otherwise."""
        node, parent = self.node, self.parent
        return (
            isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.BinOp | ast.ListComp)
            and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
            and getattr(parent, "func", None) is not node
            and not isinstance(parent, ast.Expr)
        )

    @property
    def _stands_apart(self) -> bool:
        """Whether it is still read as it was without the brackets around it, unlike in `not(a or b)`."""
        start, end = self.source.start(self.node), self.source.end(self.node)
        neighbours = self.source.utf8[start - 2 : start - 1] + self.source.utf8[end + 1 : end + 2]
        return self.node.lineno == self.node.end_lineno and not re.search(rb"[\w.]", neighbours)

    def named(self, *kinds: str) -> list[str]:
        return sorted(name for name, held in self.names.items() if held.intersection(kinds))

    def kinds(self, node: ast.AST) -> frozenset[str]:
        """What the expression may give. Empty where that is not known."""
        match node:
            case ast.Name() | ast.Attribute():
                return self.names.get(self.source.of(node), frozenset())
            case ast.Constant(value) if type(value) in _LITERAL_KINDS:
                return frozenset({_LITERAL_KINDS[type(value)]})
            case ast.List() | ast.ListComp():
                return frozenset({"list"})
            case ast.Call(ast.Name(name)) if name in _NUMERIC_CALLS:
                return frozenset({"number"})
            case ast.BinOp(left, _, right):
                return self.kinds(left) | self.kinds(right)
            case ast.Subscript(value, ast.Slice()):
                return self.kinds(value)
        return frozenset()

    def may_be(self, *kinds: str) -> bool:
        known = self.kinds(self.node)
        return self.is_value and (not known or not known.isdisjoint(kinds))

    def operand(self, binding: int) -> str:
        """Its text, fit to stand beside an operator that binds so tightly."""
        return self.text if binding_of(self.node) >= binding else f"({self.text})"

    def becomes(self, text: str, binding: int) -> Splice:
        """Put text in its place, in brackets if the text binds too loosely to stand there."""
        source = self.source
        start, end = source.start(self.node), source.end(self.node)
        is_bracketed = source.utf8[start - 1 : start] == b"(" and source.utf8[end : end + 1] == b")"
        wanted = binding_wanted(self.parent, self.node)
        # Brackets that the old expression needed, and the new one does not, go with it.
        if is_bracketed and binding_of(self.node) < wanted <= binding and self._stands_apart:
            return Splice(start - 1, end + 1, text)
        return Splice(start, end, f"({text})" if binding < wanted and not is_bracketed else text)

    def gives_way_to(self, part: ast.expr) -> Splice:
        return self.becomes(self.source.of(part), binding_of(part))

    def operator(self, left: ast.expr, right: ast.expr) -> Splice:
        """The operator between two operands, without the brackets and comments around it."""
        start = self.source.end(left)
        gap = self.source.utf8[start : self.source.start(right)]
        bare = re.sub(rb"#[^\r\n]*|[()\\]", lambda found: b" " * len(found[0]), gap)
        first, last = len(bare) - len(bare.lstrip()), len(bare.rstrip())
        return Splice(start + first, start + last, " ".join(bare.decode(errors="replace").split()))


@dataclass(frozen=True)
class Template:
    name: str
    cost: float
    """In bits, before the choice among its alternatives is paid for."""
    splices: Callable[[EditSite], Iterable[Splice]]
