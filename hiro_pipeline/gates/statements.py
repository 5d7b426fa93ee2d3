"""Which statements a patch changes, whatever it does to comments and layout."""

import ast
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, lru_cache

from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.syntax import Definition, is_inert, parse, parse_to_edit

Match = tuple[int, int]

_LONGEST_FOR_DIFFLIB = 100


_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


def matches(before: Sequence[str], after: Sequence[str]) -> Iterator[Match]:
    """As a patience diff: lines that each side has just once are anchors, and cut the rest into gaps."""
    old_start = new_start = 0
    for old_end, new_end in [*_anchors(before, after), (len(before), len(after))]:
        for old, new in _in_a_gap(before[old_start:old_end], after[new_start:new_end]):
            yield old_start + old, new_start + new
        if old_end < len(before):
            yield old_end, new_end
        old_start, new_start = old_end + 1, new_end + 1


def _anchors(before: Sequence[str], after: Sequence[str]) -> list[Match]:
    """The longest run of unique lines that keeps its order."""
    olds, news = Counter(before), Counter(after)
    places = {line: place for place, line in enumerate(after) if olds[line] == news[line] == 1}
    tails: list[Match] = []
    previous: dict[Match, Match] = {}
    for match in ((old, places[line]) for old, line in enumerate(before) if line in places):
        length = bisect_left(tails, match[1], key=lambda tail: tail[1])
        if length:
            previous[match] = tails[length - 1]
        tails[length : length + 1] = [match]
    run = tails[-1:]
    while run and run[-1] in previous:
        run.append(previous[run[-1]])
    return run[::-1]


def _in_a_gap(before: Sequence[str], after: Sequence[str]) -> Iterator[Match]:
    if max(len(before), len(after)) > _LONGEST_FOR_DIFFLIB:
        yield from _in_step(before, after)
    elif before and after:
        blocks = SequenceMatcher(None, before, after).get_matching_blocks()
        yield from ((old + step, new + step) for old, new, size in blocks for step in range(size))


def _in_step(before: Sequence[str], after: Sequence[str]) -> Iterator[Match]:
    """Where two lines differ, the one that its side has more of to spare is the edit."""
    spare = Counter(before)
    spare.subtract(after)
    old = new = 0
    while old < len(before) and new < len(after):
        if before[old] == after[new]:
            yield old, new
            old, new = old + 1, new + 1
        elif spare[before[old]] >= -spare[after[new]]:
            spare[before[old]] -= 1
            old += 1
        else:
            spare[after[new]] += 1
            new += 1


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


def must_come_first(statement: ast.stmt) -> bool:
    return is_inert(statement) or (isinstance(statement, ast.ImportFrom) and statement.module == "__future__")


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


def edit_digest(production: Iterable[FileChange]) -> str:
    """A digest that ignores comments, docstrings and layout, but not which block a statement is in."""
    edits = sorted(
        (change.path, after)
        for change in production
        if (after := _essence(change, change.after)) != _essence(change, change.before)
    )
    return sha256(repr(edits))


def _essence(change: FileChange, content: bytes | None) -> str:
    module = parse_to_edit(content) if change.is_python and content is not None else None
    if module is None:
        return repr(content)
    for node in ast.walk(module):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not is_inert(statement)]
    return ast.dump(module)
