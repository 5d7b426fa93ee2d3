"""A copy of the patch in which each watched function says that it ran. It is only ever run, never kept."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from hiro_pipeline.gates.paired.functions import Unit, first_line
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.syntax import Function, is_inert, parse_to_edit
from hiro_pipeline.sandbox.inside.probes import FILE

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


def with_probes(changes: Sequence[FileChange], units: Sequence[Unit]) -> list[FileChange]:
    """Each unit's probe has the number of its position."""
    numbers = {(unit.path, unit.line): number for number, unit in enumerate(units)}
    watched = {unit.path for unit in units}
    probed = [_probed(change, numbers) if change.path in watched else change for change in changes]
    return [*probed, FileChange(FILE, None, bytes(len(units)))] if units else probed


def _probed(change: FileChange, numbers: dict[tuple[str, int], int]) -> FileChange:
    module = parse_to_edit(change.after)
    assert module
    prologue = _PROLOGUE.format(opening=_OPENING.format(depth=change.path.count("/"), file=FILE))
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
