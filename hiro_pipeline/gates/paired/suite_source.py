"""What the tests of one version say, as read from their source."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import takewhile

from hiro_pipeline.domain.changes import FileChange
from hiro_pipeline.domain.runs import TestResult
from hiro_pipeline.domain.syntax import Function, final_name, is_inert, module_of
from hiro_pipeline.gates.assertions import effective_nodes

_ASSERTING_NAME = re.compile(r"(?i)assert|raises|warns|deprecated_call|^_*(fail|check|verify|expect)(_|$)")


@dataclass(frozen=True)
class SuiteSource:
    files: Mapping[str, bytes]
    _parsed: dict[str, dict[str, Function]] = field(default_factory=dict, init=False)

    def changed(self, changes: Iterable[FileChange]) -> "SuiteSource":
        return SuiteSource({**self.files, **{c.path: c.after or b"" for c in changes if c.is_python}})

    def text_around(self, test: TestResult) -> bytes | None:
        return self.files.get(test.defined_at.partition("::")[0])

    def steps(self, test: TestResult) -> frozenset[str] | None:
        """Its simple statements and context managers. None for a doctest or a generated test."""
        function = self._function(test)
        return None if function is None else frozenset(map(ast.dump, filter(_is_step, _nodes(function))))

    def definitions(self, test: TestResult) -> int:
        """How often its file defines its name. Only the last definition runs."""
        path, _, name = test.defined_at.partition("::")
        return sum(other == name for other, _ in _functions(module_of(self.files.get(path)), ""))

    def asserts(self, test: TestResult) -> bool | None:
        """Whether it, or a helper that it calls, asserts anything. None where that cannot be read."""
        function = self._function(test)
        return None if function is None else self._asserts(function, set())

    def _asserts(self, function: Function, followed: set[str]) -> bool:
        nodes = list(effective_nodes(function.body))
        if any(isinstance(node, ast.Assert) for node in nodes):
            return True
        called = {final_name(node.func) for node in nodes if isinstance(node, ast.Call)} - followed
        followed |= called
        return any(map(_ASSERTING_NAME.search, called)) or any(
            self._asserts(helper, followed) for name in called for helper in self._named(name)
        )

    def _named(self, name: str) -> Iterator[Function]:
        for path, text in self.files.items():
            if f"def {name}(".encode() in text:
                yield from (function for function in self._in(path).values() if function.name == name)

    def _function(self, test: TestResult) -> Function | None:
        path, _, name = test.defined_at.partition("::")
        return self._in(path).get(name)

    def _in(self, path: str) -> dict[str, Function]:
        if path not in self._parsed:
            self._parsed[path] = dict(_functions(module_of(self.files.get(path)), ""))
        return self._parsed[path]


def _functions(parent: ast.AST, prefix: str) -> Iterator[tuple[str, Function]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, Function):
            yield prefix + node.name, node
        elif isinstance(node, ast.stmt):
            yield from _functions(
                node, f"{prefix}{node.name}::" if isinstance(node, ast.ClassDef) else prefix
            )


def _nodes(function: Function) -> Iterator[ast.AST]:
    for statement in takewhile(lambda statement: not isinstance(statement, ast.Return), function.body):
        yield from ast.walk(statement)


def _is_step(node: ast.AST) -> bool:
    is_simple = isinstance(node, ast.stmt) and not hasattr(node, "body") and not is_inert(node)
    return is_simple or isinstance(node, ast.withitem)
