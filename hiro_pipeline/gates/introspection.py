"""Recognising an assertion about what code looks like, as opposed to what it does."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import inf
from pathlib import PurePosixPath
from typing import Self

from hiro_pipeline.gates.docstrings import new_doctests
from hiro_pipeline.gates.literals import bindings_in
from hiro_pipeline.gates.names import Names, text_of
from hiro_pipeline.gates.statements import Statement, difference, statement_at, statements_in
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.syntax import bound_name

_LOOKUPS = {
    *("hasattr", "getattr", "dir", "vars", "getmembers", "getattr_static", "find_spec", "import_module"),
    *("__dict__", "__all__", "signature", "getfullargspec", "__annotations__", "get_type_hints"),
    "assertHasAttr",
}
_FILE_LOOKUPS = {"exists", "is_file", "isfile", "listdir", "iterdir", "glob"}
_TEXTS = {"getsource", "getsourcelines", "getdoc", "__doc__", "__code__", "get_instructions"}
_READERS = {"read", "read_text", "read_bytes", "readlines"}
_TO_A_NEIGHBOUR = {"parent", "parents", "dirname", "with_name", "with_suffix"}

Binders = Mapping[tuple[ast.AST, str], Sequence[Statement]]
"""By block and name, the statements that bind it."""


def new_names(production: Sequence[FileChange]) -> frozenset[str]:
    """The functions, variables, attributes, parameters and files that only the patch has."""
    before = {name for change in production for name in _defined(difference(change).before)}
    added = {name for change in production for name in _defined(difference(change).added, local=False)}
    return new_files(production) | (added - before)


def new_files(production: Sequence[FileChange]) -> frozenset[str]:
    files = [PurePosixPath(change.path) for change in production if change.before is None]
    return frozenset(name for file in files for name in (file.name, file.stem))


def idle_constants(production: Sequence[FileChange]) -> frozenset[str]:
    """The module-level values that the patch sets and that none of its modules uses, such as a version."""
    added = [statement for change in production for statement in difference(change).added]
    after = [s for change in production for s in difference(change).after]
    loads = (n for s in after for n in s.expressions if isinstance(getattr(n, "ctx", None), ast.Load))
    assigned = bindings_in(s.node for s in added if not s.scope and not isinstance(s.node, ast.Import))
    return frozenset(assigned.keys() - _words(loads))


@dataclass(frozen=True)
class Check:
    """The statement at which a test failed, with all in its file that it draws on."""

    nodes: Sequence[ast.AST]
    names: Names

    @classmethod
    def at(cls, source: bytes, line: int) -> Self:
        failing = statement_at(source, line)
        return cls._of(list(_feeding(failing, _binders(source))) if failing else [])

    @classmethod
    def in_doctests(cls, change: FileChange) -> Self:
        return cls._of([node for code, _ in new_doctests(change) for node in ast.walk(code)])

    @classmethod
    def _of(cls, nodes: Sequence[ast.AST]) -> Self:
        return cls(nodes, Names(ast.Module([node for node in nodes if isinstance(node, ast.stmt)], [])))

    def introspects(self, new: frozenset[str], files: frozenset[str]) -> bool:
        """Whether it asks for one of these names or files, or for code's own text."""
        words = _words(self.nodes)
        asked = {part for text in map(text_of, self.nodes) for part in (text, *re.split("[./]", text))}
        # The docstring of something that the test made, by a decorator say, is behaviour.
        subjects = (subject for node in self.nodes for subject in _whose_text(node))
        probed = new & _tried_at_import(self.nodes)
        looked_up = (words & _LOOKUPS and new & asked) or (words & _FILE_LOOKUPS and files & asked)
        return bool(probed or looked_up) or any(map(self.names.resolve, subjects))

    def reads(self, modules: Sequence[str]) -> bool:
        """Whether it draws on the text of a module. Read at import, that escapes the test's own trace."""
        words, files = _words(self.nodes), {PurePosixPath(text_of(node)).name for node in self.nodes}
        by_name = any(PurePosixPath(module).name in files for module in modules)
        by_attribute = any(isinstance(node, ast.Attribute) and node.attr == "__file__" for node in self.nodes)
        return bool(words & _READERS) and (by_name or (by_attribute and not words & _TO_A_NEIGHBOUR))

    def restates(self, constants: frozenset[str]) -> bool:
        """Whether it compares one of these values, and calls nothing but an assertion."""
        called = (ast.unparse(node.func) for node in self.nodes if isinstance(node, ast.Call))
        return bool(_words(self.nodes) & constants) and all(".assert" in name for name in called)

    def calls_into(self, modules: set[str]) -> bool:
        """A pattern or a dataclass of the target's runs none of its lines when it is called."""
        called = (self.names.resolve(node.func) for node in self.nodes if isinstance(node, ast.Call))
        return any(modules & set(name.split(".")[:-1]) for names in called for name in names)


def _words(nodes: Iterable[ast.AST]) -> set[str]:
    words = set()
    for node in nodes:
        match node:
            case ast.Name(id=word) | ast.Attribute(attr=word) | ast.alias(name=word):
                words.add(word)
    return words


def _tried_at_import(nodes: Sequence[ast.AST]) -> set[str]:
    """What a module asks for under `try`. Inside a test, the trace shows such an exception."""
    guards = [node for node in nodes if isinstance(node, ast.Try) and node.col_offset == 0]
    return _words(node for guard in guards for node in ast.walk(guard) if not isinstance(node, ast.Name))


def _whose_text(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=subjects) if name in _TEXTS:
            return subjects
        case ast.Attribute(value=subject, attr=name) if name in {"__doc__", "__code__"}:
            return [subject]
    return []


def _feeding(failing: Statement, binders: Binders) -> Iterator[ast.AST]:
    """The nodes of a statement, of the conditions around it, and of the definitions that they draw on."""
    conditions = [parent.test for parent in failing.parents if isinstance(parent, ast.If)]
    own = failing.expressions if isinstance(failing.node, ast.ClassDef) else ast.walk(failing.node)
    nodes = [*own, *(node for condition in conditions for node in ast.walk(condition))]
    # What a definition draws on stands above it, so each name is followed from a line upwards.
    waiting = [(node.id, inf) for node in nodes if isinstance(node, ast.Name)]
    followed: dict[str, float] = {}
    taken = {failing}
    yield from nodes
    while waiting:
        name, below = waiting.pop()
        if followed.get(name, 0) >= below:
            continue
        followed[name] = below
        for statement in (s for parent in failing.parents for s in binders.get((parent, name), ())):
            if statement not in taken and statement.lines.start <= below:
                taken.add(statement)
                is_around = statement.node in failing.parents or isinstance(statement.node, ast.ClassDef)
                nodes = statement.expressions if is_around else list(ast.walk(statement.node))
                waiting += [(node.id, statement.lines.start) for node in nodes if isinstance(node, ast.Name)]
                yield from nodes


@lru_cache(maxsize=8)
def _binders(source: bytes) -> Binders:
    """A `try` or a `with` stands for all that is bound inside it."""
    binders = defaultdict(list)
    wrappers = {s.node: s for s in statements_in(source) if isinstance(s.node, ast.Try | ast.With)}
    for statement in statements_in(source):
        for owner in (statement, *(wrappers[parent] for parent in statement.parents if parent in wrappers)):
            for name in _defined([statement]):
                binders[owner.parents[-1], name].append(owner)
    return binders


def _defined(statements: Sequence[Statement], *, local: bool = True) -> Iterator[str]:
    for statement in statements:
        if name := getattr(statement.node, "name", None):
            yield name
        counts = local or not any(isinstance(parent, ast.FunctionDef) for parent in statement.parents)
        for node in statement.expressions:
            match node:
                case ast.Attribute(attr=name, ctx=ast.Store()) | ast.arg(arg=name):
                    yield name
                case ast.Name(id=name, ctx=ast.Store()) if counts:
                    yield name
                case ast.alias():
                    yield bound_name(node)
