"""When two edits are the same edit."""

import ast
from collections.abc import Iterable

from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.syntax import is_inert, parse_to_edit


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
