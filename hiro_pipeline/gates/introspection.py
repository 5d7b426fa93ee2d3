"""Recognising an assertion about what code looks like, as opposed to what it does."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from hiro_pipeline.domain.changes import FileChange
from hiro_pipeline.domain.syntax import bound_name
from hiro_pipeline.gates.docstrings import new_doctests
from hiro_pipeline.gates.literals import bindings_in
from hiro_pipeline.gates.names import Names, text_of
from hiro_pipeline.gates.statements import Statement, difference, statements_in

_LOOKUPS = {
    *("hasattr", "getattr", "dir", "vars", "getmembers", "getattr_static", "find_spec", "import_module"),
    *("__dict__", "__all__", "signature", "getfullargspec", "__annotations__", "get_type_hints"),
    "assertHasAttr",
}
_FILE_LOOKUPS = {"exists", "is_file", "isfile", "listdir", "iterdir", "glob"}
_TEXTS = {"getsource", "getsourcelines", "getdoc", "__doc__", "__code__", "get_instructions"}
_READERS = {"read", "read_text", "read_bytes", "readlines"}
_TO_A_NEIGHBOUR = {"parent", "parents", "dirname", "with_name", "with_suffix"}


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
    after = [s for change in production if change.is_python for s in statements_in(change.after)]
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
        statements = statements_in(source)
        failing = [statement for statement in statements if line in statement.lines][-1:]
        return cls._of([node for statement in failing for node in _feeding(statement, statements)])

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


def _feeding(failing: Statement, statements: Sequence[Statement]) -> Iterator[ast.AST]:
    """The nodes of a statement, of the conditions around it, and of the definitions that they draw on."""
    conditions = [s for s in statements if s.node in failing.parents and isinstance(s.node, ast.If)]
    wanted: set[str] = set()
    for statement in [failing, *conditions, *reversed(statements)]:
        node = statement.node
        is_in_sight = statement.parents[-1] in failing.parents
        if statement in (failing, *conditions) or (is_in_sight and wanted & _bound_by(statement, statements)):
            is_around = node in failing.parents or isinstance(node, ast.ClassDef)
            nodes = statement.expressions if is_around else list(ast.walk(node))
            wanted |= {inner.id for inner in nodes if isinstance(inner, ast.Name)}
            yield from nodes


def _bound_by(statement: Statement, statements: Sequence[Statement]) -> set[str]:
    """A `try` or a `with` stands for all that is bound inside it."""
    is_a_wrapper = isinstance(statement.node, ast.Try | ast.With)
    inside = [inner for inner in statements if statement.node in inner.parents] if is_a_wrapper else []
    return set(_defined([statement, *inside]))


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
