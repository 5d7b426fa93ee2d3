"""Doctests are tests too, but they stand in the very files that a fix edits."""

import ast
from collections.abc import Iterator, Sequence

from hiro_pipeline.gates.docstrings import examples_in, owners_in
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.syntax import encoding_of, module_of, parse_to_edit


def loses_examples(change: FileChange) -> bool:
    if change.before is None or b">>>" not in change.before:
        return False
    if not change.is_python:
        before, after = (text.decode(errors="replace") for text in (change.before, change.after or b""))
        return not examples_in(before) <= examples_in(after)
    return bool(_altered(change))


def lost_examples(changes: Sequence[FileChange]) -> dict[str, set[str]]:
    """By file, the dotted names of the docstrings with an example that now stands in no changed file."""
    after = (text for change in changes for _, text in _texts(change.path, change.after))
    kept = {_essence(*example) for text in after for example in examples_in(text)}
    lost: dict[str, set[str]] = {}
    for change in changes:
        for name, text in _texts(change.path, change.before):
            if any(_essence(*example) not in kept for example in examples_in(text)):
                lost.setdefault(change.path, set()).add(name[1:])
    return lost


def _texts(path: str, source: bytes | None) -> list[tuple[str, str]]:
    if source is None or b">>>" not in source:
        return []
    if path.endswith(".py"):
        return [(name, str(docstring.value)) for name, docstring in _docstrings(source)]
    return [("", source.decode(errors="replace"))]


def _essence(code: str, output: str) -> tuple[str, ...]:
    tree = parse_to_edit(code)
    return ast.dump(tree) if tree else code, "".join(code.partition("doctest:")[2].split()), output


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
