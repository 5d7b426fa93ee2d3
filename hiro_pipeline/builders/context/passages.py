"""All that a model may be shown of a repository, cut into passages whose words can be compared."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from hiro_pipeline.builders.edits.source import Source
from hiro_pipeline.builders.edits.symbols import Symbol, ends_with, span_of, symbols_in
from hiro_pipeline.records.layout import Layout, Role
from hiro_pipeline.records.syntax import Definition, bound_name, is_inert, module_of
from hiro_pipeline.sandbox.folders import files_in

_IDENTIFIER = re.compile(r"[^\W\d]\w*")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_ENDING = re.compile(r"(?<=\w{3})(ations?|ings?|ed|es|(?<!s)s|e)$")
_FILLER = re.compile(
    "a|an|and|are|as|at|be|but|by|for|from|has|i|if|in|is|it|its|no|not|of|on|or|self|should|"
    "that|the|this|to|was|when|where|which|with"
)


_PAGE_LINES = 30


_LARGEST_FILE_BYTES = 1_000_000
_LINES = re.compile(r"(.+?):+(\d{1,9})(?:-(\d{1,9}))?")


def identifiers(text: str) -> list[str]:
    return _IDENTIFIER.findall(text)


def words(text: str) -> list[str]:
    """Stems, with `lateFee` and `late_fee` taken apart."""
    parts = map(str.lower, _PART.findall(text))
    return [_ENDING.sub("", part) for part in parts if not _FILLER.fullmatch(part)]


def phrases(text: str) -> set[str]:
    """Runs of three words, by which a quoted message is traced to the code that writes it."""
    pairs = pairwise(identifiers(text))
    return {f"{first} {second} {third}" for (first, second), (_, third) in pairwise(pairs)}


def code_names(text: str) -> set[str]:
    """The dotted names that are written as code, and so are not just English words."""
    found = re.finditer(r"(`|@|::|:|, in |\d in )?([^\W\d]\w*(?:(?:\.|::)[^\W\d]\w*)*)(\(?)", text)
    return {
        name.replace("::", ".")
        for before, name, after in (match.groups() for match in found)
        if before or after or re.search(r"[_.]|.[A-Z]", name)
    }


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

    @property
    def text(self) -> str:
        return "\n".join(self.source.lines[line] for line in self.lines)

    @cached_property
    def words(self) -> Counter[str]:
        return Counter(words(self.text) + 3 * words(self.name) + words(self.path))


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


@dataclass(frozen=True)
class Index:
    code: tuple[Passage, ...]
    tests: tuple[Passage, ...]

    @classmethod
    def of(cls, folder: Path, layout: Layout, withheld: Collection[str] = ()) -> "Index":
        roles = {path: layout.role_in(folder, path) for path in files_in(folder) if path not in withheld}
        code = [path for path, role in roles.items() if role is Role.PRODUCTION]
        fixtures = [path for path in roles if Path(path).name == "conftest.py"]
        tests = [path for path, role in roles.items() if role is Role.TEST and path.endswith(".py")]
        return cls(tuple(_read(folder, code)), tuple(_read(folder, tests + fixtures)))

    def look_up(self, wish: str) -> list[Passage]:
        """Finds `path::Class.method`, `Class.method`, `module:function`, `path` or `path:10-40`."""
        everything = (*self.code, *self.tests)
        if lines := _LINES.fullmatch(wish):
            first, last = int(lines[2]) - 1, int(lines[3] or int(lines[2]) + 30)
            return [
                Passage(one.path, one.source, range(max(first, 0), min(last, len(one.source.lines))))
                for one in self.look_up(lines[1])[:1]
                if first < min(last, len(one.source.lines))
            ]
        if in_file := [passage for passage in everything if f"/{passage.path}".endswith(f"/{wish}")]:
            return in_file
        path, _, name = wish.partition("::") if "::" in wish else ("", "", wish)
        steps = re.split(r"[.:]+", name)
        # The start of a dotted name may be a module, and its end something inside a function.
        guesses = [steps[start:] for start in range(len(steps))] + [steps[:-1], steps[:1]]
        for among in ([one for one in everything if one.path == path], self.code, self.tests):
            for guess in filter(None, map(".".join, guesses)):
                if found := [passage for passage in among if ends_with(passage.name, guess)]:
                    return [part for passage in found for part in (passage, *self.members(passage))]
        return []

    def members(self, passage: Passage) -> list[Passage]:
        if passage.kind is not Kind.CLASS:
            return []
        return [
            one for one in (*self.code, *self.tests) if (one.path, one.owner) == (passage.path, passage.name)
        ]


def _read(folder: Path, paths: list[str]) -> Iterator[Passage]:
    for path in paths:
        file = folder / path
        # A link could lead to the held-out suite, or to anything else on this machine.
        is_plain = file.resolve() == folder.resolve() / path and file.stat().st_size <= _LARGEST_FILE_BYTES
        if is_plain and path.isprintable() and (source := Source.decode(file.read_bytes())):
            yield from passages_in(path, source)
