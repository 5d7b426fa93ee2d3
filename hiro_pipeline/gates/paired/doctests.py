"""Doctests are tests too, but they stand in the very files that a fix edits."""

import ast
from collections.abc import Iterator

from hiro_pipeline.domain.changes import FileChange
from hiro_pipeline.domain.syntax import encoding_of, module_of
from hiro_pipeline.gates.docstrings import examples_in, owners_in


def loses_examples(change: FileChange) -> bool:
    if change.before is None or b">>>" not in change.before:
        return False
    if not change.is_python:
        before, after = (text.decode(errors="replace") for text in (change.before, change.after or b""))
        return not examples_in(before) <= examples_in(after)
    return bool(_altered(change))


def with_old_examples(change: FileChange) -> bytes | None:
    """The patched file, with the base's text back in each docstring whose examples were altered."""
    if not change.is_python:
        return change.before
    if change.after is None:
        return None
    encoding = encoding_of(change.after)
    # The syntax tree counts columns in bytes of UTF-8, whatever the file's own encoding is.
    lines = change.after.decode(encoding).encode().splitlines(keepends=True)
    edits = [(new, old) for new, old in _altered(change) if new]
    for new, old in sorted(edits, key=lambda edit: -edit[0].lineno):
        first, last = new.lineno - 1, (new.end_lineno or new.lineno) - 1
        line = lines[first][: new.col_offset] + ascii(old).encode() + lines[last][new.end_col_offset :]
        lines[first : last + 1] = [line]
    return b"".join(lines).decode().encode(encoding)


def _altered(change: FileChange) -> list[tuple[ast.Constant | None, str]]:
    """Each docstring that lost an example: where it stands now, and what it said."""
    before, after = (dict(_docstrings(source)) for source in (change.before, change.after))
    return [
        (after.get(name), str(old.value))
        for name, old in before.items()
        if not examples_in(str(old.value)) <= examples_in(str(after[name].value) if name in after else "")
    ]


def _docstrings(source: bytes | None) -> Iterator[tuple[str, ast.Constant]]:
    for name, owner in owners_in(module_of(source)):
        match owner.body:
            case [ast.Expr(value=ast.Constant(value=str()) as docstring), *_]:
                yield name, docstring
