"""The functions, classes and methods of a Python file, and the lines that each one takes."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from hiro_pipeline.records.syntax import Definition


@dataclass(frozen=True)
class Symbol:
    """Its spans count lines from zero."""

    name: str
    """Dotted, from the top of the file."""
    node: Definition
    parent: "Symbol | None"

    @property
    def span(self) -> range:
        return span_of(self.node)

    @property
    def header(self) -> range:
        """The decorators and the signature."""
        return range(self.span.start, max(span_of(self.node.body[0]).start, self.node.lineno))

    @property
    def docstring(self) -> range:
        has_its_own_lines = ast.get_docstring(self.node) and self.node.body[0].lineno > self.node.lineno
        return span_of(self.node.body[0]) if has_its_own_lines else range(0)

    @property
    def decorators(self) -> list[str]:
        return [ast.unparse(decorator) for decorator in self.node.decorator_list]

    @property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef)

    @property
    def is_overload(self) -> bool:
        return any(decorator.rpartition(".")[2] == "overload" for decorator in self.decorators)


def symbols_in(node: ast.AST, parent: Symbol | None = None) -> Iterator[Symbol]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            symbol = Symbol(f"{parent.name}.{child.name}" if parent else child.name, child, parent)
            yield symbol
            yield from symbols_in(child, symbol)
        elif not isinstance(child, ast.expr):
            yield from symbols_in(child, parent)


def span_of(node: ast.stmt) -> range:
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    return range(first - 1, node.end_lineno or node.lineno)


def ends_with(dotted: str, name: str) -> bool:
    return f".{dotted}".endswith(f".{name}")
