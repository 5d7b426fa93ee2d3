"""When two edits are the same edit."""

import ast
import warnings
from collections.abc import Iterable

from hiro_pipeline.domain.changes import FileChange
from hiro_pipeline.domain.record import sha256


def parse(source: bytes | None) -> ast.Module | None:
    """A missing file is an empty module; one that does not parse is None."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source or b"")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def meaning_of(production: Iterable[FileChange]) -> str:
    """A digest that ignores comments, docstrings and layout, but not which block a statement is in."""
    edits = sorted(
        (change.path, after)
        for change in production
        if (after := _essence(change, change.after)) != _essence(change, change.before)
    )
    return sha256(repr(edits))


def _essence(change: FileChange, content: bytes | None) -> str:
    module = parse(content) if change.is_python and content is not None else None
    if module is None:
        return repr(content)
    for node in ast.walk(module):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not is_inert(statement)]
    return ast.dump(module)


def is_inert(statement: ast.AST) -> bool:
    is_bare_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_bare_constant or isinstance(statement, ast.Pass)
