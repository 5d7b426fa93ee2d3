"""Recognising an assertion about what code looks like, as opposed to what it does."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from hiro_pipeline.domain.changes import FileChange
from hiro_pipeline.gates.names import Names, text_of
from hiro_pipeline.gates.statements import Statement, difference, statements_in

_LOOKUPS = {
    *("hasattr", "getattr", "dir", "vars", "getmembers", "getattr_static", "find_spec", "import_module"),
    *("__dict__", "__all__", "signature", "getfullargspec", "__annotations__", "get_type_hints"),
    *("exists", "is_file", "isfile", "listdir", "iterdir", "glob", "assertHasAttr"),
}
_TEXTS = {"getsource", "getsourcelines", "getdoc", "__doc__", "__code__", "get_instructions"}


def new_names(production: Sequence[FileChange]) -> frozenset[str]:
    """The functions, variables, attributes, parameters and files that only the patch has."""
    before = {name for change in production for name in _defined(difference(change).before)}
    added = {name for change in production for name in _defined(difference(change).added, local=False)}
    files = [PurePosixPath(change.path) for change in production if change.before is None]
    return frozenset(added - before).union(*({file.name, file.stem} for file in files))


@dataclass(frozen=True)
class Check:
    """The statement at which a test failed, with all in its file that it draws on."""

    nodes: Sequence[ast.AST]
    names: Names

    @classmethod
    def at(cls, source: bytes, line: int) -> Self:
        statements = statements_in(source)
        failing = [statement for statement in statements if line in statement.lines][-1:]
        nodes = [node for statement in failing for node in _feeding(statement, statements)]
        return cls(nodes, Names(ast.Module([node for node in nodes if isinstance(node, ast.stmt)], [])))

    def introspects(self, new: frozenset[str]) -> bool:
        """Whether it asks for one of these names, or for code's own text."""
        words = {getattr(node, "id", None) or getattr(node, "attr", None) for node in self.nodes}
        asked = {part for text in map(text_of, self.nodes) for part in (text, *re.split("[./]", text))}
        # The docstring of something that the test made, by a decorator say, is behaviour.
        subjects = (subject for node in self.nodes for subject in _whose_text(node))
        return bool(words & _LOOKUPS and new & asked) or any(map(self.names.resolve, subjects))

    def calls_into(self, modules: set[str]) -> bool:
        """A pattern or a dataclass of the target's runs none of its lines when it is called."""
        called = (self.names.resolve(node.func) for node in self.nodes if isinstance(node, ast.Call))
        return any(modules & set(name.split(".")[:-1]) for names in called for name in names)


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
        if statement in (failing, *conditions) or (is_in_sight and wanted & set(_defined([statement]))):
            is_around = node in failing.parents or isinstance(node, ast.ClassDef)
            nodes = statement.expressions if is_around else list(ast.walk(node))
            wanted |= {inner.id for inner in nodes if isinstance(inner, ast.Name)}
            yield from nodes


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
                case ast.alias(name=name, asname=alias):
                    yield alias or name.partition(".")[0]
