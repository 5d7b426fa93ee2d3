"""The functions that a patch changes, and a copy of it in which each says that it ran."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from hiro_pipeline.gates.names import bindings_in
from hiro_pipeline.gates.statements import Statement, difference, statements_in
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.syntax import Function, final_name, is_inert, parse_to_edit
from hiro_pipeline.sandbox.inside.job import PROBES_FILE

# It finds the file from its own place, since a child process may have any environment and any folder.
_OPENING = """
import mmap, pathlib
with (pathlib.Path(module).resolve().parents[{depth}] / {file!r}).open("r+b") as file:
    probes = mmap.mmap(file.fileno(), 0)
"""
# Under a name of its own, so that the tracer does not take it for the project looking at the machine.
_PROLOGUE = """
try:
    __probes__ = {{"__name__": "_hiro_probes", "module": __file__}}
    exec({opening!r}, __probes__)
    __probes__ = __probes__["probes"]
except (NameError, IndexError, OSError):
    __probes__ = {{}}
"""


@dataclass(frozen=True)
class Unit:
    """A function, or with no name all that a module runs at import."""

    path: str
    scope: tuple[str, ...] = ()
    line: int = 0

    @property
    def place(self) -> str:
        """As a trace reports it."""
        return f"{self.path}:{self.line}:{self.scope[-1]}" if self.scope else self.path

    def __str__(self) -> str:
        return f"{self.path}::{'.'.join(self.scope)}" if self.scope else self.path


def first_line(function: Function) -> int:
    return min(node.lineno for node in (function, *function.decorator_list))


def changed_units(change: FileChange) -> list[Unit]:
    """Code that only moved inside its file is unchanged, and code that is gone has nothing left to run."""
    if not change.is_python:
        return []
    before = {(unit.scope, essence) for unit, essence in _units(change.path, change.before)}
    return [
        unit for unit, essence in _units(change.path, change.after) if (unit.scope, essence) not in before
    ]


def _units(path: str, source: bytes | None) -> Iterator[tuple[Unit, tuple[str, ...]]]:
    owned: defaultdict[Statement | None, list[str]] = defaultdict(list)
    headers: dict[ast.AST, Statement] = {}
    for statement in statements_in(source):
        if isinstance(statement.node, Function):
            headers[statement.node] = statement
        around = (headers[node] for node in (statement.node, *reversed(statement.parents)) if node in headers)
        owned[next(around, None)].append(statement.essence)
    for header, essence in owned.items():
        if header is None:
            yield Unit(path), tuple(essence)
        elif isinstance(node := header.node, Function) and not _is_a_stub(node):
            yield Unit(path, (*header.scope, node.name), first_line(node)), tuple(essence)


def _is_a_stub(function: Function) -> bool:
    match [statement for statement in function.body if not is_inert(statement)]:
        case [ast.Raise(exc=ast.Call(func=error) | (ast.Name() as error))]:
            return final_name(error) == "NotImplementedError"
        case body:
            return not body


def names_for(changes: Sequence[FileChange]) -> set[str]:
    """The names by which a test would reach the changed code. It gets at private code through the public."""
    names: set[str] = set()
    for change in (change for change in changes if change.is_python):
        edit = difference(change)
        edited = (*edit.added, *edit.removed)
        constants = bindings_in(
            s.node for s in edited if _is_outside_functions(s) and not isinstance(s.node, ast.Import)
        )
        own = {_public_name(unit.scope) for unit in changed_units(change) if unit.scope}
        names |= _with_users(own | constants.keys(), constants.keys(), statements_in(change.after))
    return names


def users_of(changes: Sequence[FileChange]) -> set[str]:
    """What is itself unchanged, but leans on a changed constant or a changed private function."""
    changed = {_public_name(unit.scope) for change in changes for unit in changed_units(change) if unit.scope}
    return names_for(changes) - changed


def _with_users(names: set[str], constants: Iterable[str], statements: Sequence[Statement]) -> set[str]:
    users: defaultdict[str, set[str]] = defaultdict(set)
    for statement in (statement for statement in statements if statement.scope):
        for node in statement.expressions:
            users[final_name(node)].add(_public_name(statement.scope))
    waiting = [*constants, *(name for name in names if name.startswith("_"))]
    while waiting:
        found = users.pop(waiting.pop(), set()) - names
        names |= found
        waiting += [name for name in found if name.startswith("_")]
    return names


def _public_name(scope: Sequence[str]) -> str:
    """Nobody calls `__init__` by its name."""
    return next((name for name in reversed(scope) if not name.endswith("__")), scope[-1])


def _is_outside_functions(statement: Statement) -> bool:
    return not any(isinstance(parent, Function) for parent in statement.parents)


def with_probes(changes: Sequence[FileChange], units: Sequence[Unit]) -> list[FileChange]:
    """Each unit's probe has the number of its position."""
    numbers = {(unit.path, unit.line): number for number, unit in enumerate(units)}
    watched = {unit.path for unit in units}
    probed = [_probed(change, numbers) if change.path in watched else change for change in changes]
    return [*probed, FileChange(PROBES_FILE, None, bytes(len(units)))] if units else probed


def _probed(change: FileChange, numbers: dict[tuple[str, int], int]) -> FileChange:
    module = parse_to_edit(change.after)
    assert module
    prologue = _PROLOGUE.format(opening=_OPENING.format(depth=change.path.count("/"), file=PROBES_FILE))
    for owner in [module, *(node for node in ast.walk(module) if isinstance(node, Function))]:
        is_module = isinstance(owner, ast.Module)
        number = numbers.get((change.path, first_line(owner) if isinstance(owner, Function) else 0))
        code = prologue if is_module else ""
        code += "" if number is None else f"__probes__[{number}] = 1"
        start = len(list(takewhile(_must_come_first, owner.body)))
        owner.body[start:start] = ast.parse(code).body
    return replace(change, after=ast.unparse(module).encode())


def _must_come_first(statement: ast.stmt) -> bool:
    return is_inert(statement) or (isinstance(statement, ast.ImportFrom) and statement.module == "__future__")
