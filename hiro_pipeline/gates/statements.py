"""Which statements a patch changes, whatever it does to comments and layout."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from hiro_pipeline.gates.alignment import matches
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.syntax import Definition, is_inert, parse

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


@dataclass(frozen=True, eq=False)
class Statement:
    """A simple statement, or the header of a compound one."""

    node: ast.AST
    header: tuple[ast.AST, ...]
    """The expressions that belong to it, and not to the blocks under it."""
    parents: tuple[ast.AST, ...]
    essence: str

    @cached_property
    def expressions(self) -> list[ast.AST]:
        """Every node in its header."""
        return [node for part in self.header for node in ast.walk(part)]

    @cached_property
    def scope(self) -> tuple[str, ...]:
        return tuple(parent.name for parent in self.parents if isinstance(parent, Definition))

    @cached_property
    def lines(self) -> range:
        placed = [node for node in self.expressions if hasattr(node, "lineno")]
        first = min(getattr(node, "lineno", 10**9) for node in [self.node, *placed])
        return range(first, max([first, *(getattr(node, "end_lineno", 0) for node in placed)]) + 1)


@dataclass(frozen=True)
class Difference:
    removed: tuple[Statement, ...]
    added: tuple[Statement, ...]
    before: tuple[Statement, ...]
    after: tuple[Statement, ...]
    """All that the file held, and holds."""


@lru_cache(maxsize=32)
def difference(change: FileChange) -> Difference:
    before, after = (
        statements_in(side) if change.is_python else () for side in (change.before, change.after)
    )
    kept = dict(matches([old.essence for old in before], [new.essence for new in after]))
    carried_over = set(kept.values())
    return Difference(
        removed=tuple(old for place, old in enumerate(before) if place not in kept),
        added=tuple(new for place, new in enumerate(after) if place not in carried_over),
        before=before,
        after=after,
    )


def lines_to_watch(statements: tuple[Statement, ...], others: tuple[Statement, ...]) -> list[int]:
    """The lines whose running shows that one of the statements took effect. `others` are the other side's."""
    shared = {getattr(other.node, "name", None) for other in others}
    lines: set[int] = set()
    for statement in statements:
        match statement.node:
            case ast.Global() | ast.Nonlocal():
                lines.update(_body_lines(statement.parents[-1]))
            # Merely defining a function that the other side lacks is not running it.
            case ast.FunctionDef(name, decorator_list=[]) | ast.AsyncFunctionDef(name, decorator_list=[]) if (
                name not in shared
            ):
                lines.update(_body_lines(statement.node))
            case _:
                lines.update(statement.lines)
    return sorted(lines)


def _body_lines(node: ast.AST) -> range:
    body = getattr(node, "body", [])
    return range(body[0].lineno, body[-1].end_lineno + 1) if body else range(0)


@lru_cache(maxsize=8)
def statements_in(source: bytes | None) -> tuple[Statement, ...]:
    module = parse(source)
    return tuple(_flatten(module, (), "")) if module else ()


def statement_at(source: bytes, line: int) -> Statement | None:
    return _by_line(source).get(line)


@lru_cache(maxsize=8)
def _by_line(source: bytes) -> dict[int, Statement]:
    return {line: statement for statement in statements_in(source) for line in statement.lines}


def by_scope(statements: Iterable[Statement]) -> defaultdict[tuple[str, ...], list[Statement]]:
    scopes = defaultdict(list)
    for statement in statements:
        scopes[statement.scope].append(statement)
    return scopes


def _flatten(parent: ast.AST, parents: tuple[ast.AST, ...], place: str) -> Iterator[Statement]:
    for block in _BLOCKS:
        for node in getattr(parent, block, ()):
            if is_inert(node):
                continue
            fields = [value for name, value in ast.iter_fields(node) if name not in _BLOCKS]
            parts = [part for value in fields for part in (value if isinstance(value, list) else [value])]
            words = [ast.dump(part) if isinstance(part, ast.AST) else repr(part) for part in parts]
            header = tuple(part for part in parts if isinstance(part, ast.AST))
            here = f"{place}/{block}"
            yield Statement(node, header, (*parents, parent), f"{here} {type(node).__name__} {words}")
            yield from _flatten(node, (*parents, parent), f"{here}:{getattr(node, 'name', '')}")
