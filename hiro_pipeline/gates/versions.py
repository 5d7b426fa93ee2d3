"""A patch, taken apart into what is tested and what does the testing."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from hiro_pipeline.gates.contrast.contract import examples_in, owners_in
from hiro_pipeline.records.layout import FileChange, Layout, Role, is_test_module
from hiro_pipeline.records.syntax import (
    Definition,
    bound_name,
    encoding_of,
    module_of,
    parse_to_edit,
    root_name,
)

_LASTING_CALLS = ("setattr", "delattr", "chdir", "putenv", "reload", "start", "seed")
_MUTATING_VERBS = (
    *("add", "append", "clear", "configure", "disable", "enable", "extend", "insert", "install", "pop"),
    *("register", "remove", "reset", "set", "setdefault", "unregister", "update"),
)
_DECLARATIONS = ast.Import | ast.ImportFrom | Definition | ast.Assign


@dataclass(frozen=True)
class Versions:
    changes: tuple[FileChange, ...]
    layout: Layout

    @cached_property
    def tests(self) -> tuple[FileChange, ...]:
        """Test files, and any other file in which an existing doctest is altered."""
        return tuple(change for change in self.changes if self._is_test(change) or loses_examples(change))

    @cached_property
    def under_the_old_tests(self) -> tuple[FileChange, ...]:
        """The patch without anything that it does to the tests."""
        documented = {change.path for change in self.tests}
        return tuple(
            replace(change, after=with_old_examples(change)) if change.path in documented else change
            for change in self.changes
            if not self._is_test(change)
        )

    def rewrites(self, files: set[str]) -> bool:
        """Whether a test in these files is touched. Any test may lean on an existing helper or data file."""
        return any(
            change.path in files
            or (change.before is not None and self._is_test(change) and not is_test_module(change.path))
            for change in self.tests
        )

    def own_files(self, test_sources: Mapping[str, bytes]) -> list[str] | None:
        """The files in which the patch's version of the tests can differ, or None if that is anywhere."""
        is_contained = all(
            self._is_test(change)
            and is_test_module(change.path)
            and change.after is not None
            and not may_leak(change)
            and not _is_named_by_others(change.path, test_sources.items())
            for change in self.tests
        )
        return [change.path for change in self.tests] if is_contained else None

    def _is_test(self, change: FileChange) -> bool:
        return self.layout.role_of(change) is Role.TEST


def _is_named_by_others(path: str, sources: Iterable[tuple[str, bytes]]) -> bool:
    name = PurePosixPath(path).stem.encode()
    clue = re.compile(rb"(?<!def )\b" + re.escape(name) + rb"\b")
    return any(other != path and name in source and clue.search(source) for other, source in sources)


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


def may_leak(change: FileChange) -> bool:
    """Taking a clean-up away leaks as surely as adding a write, so any difference counts."""
    return _reaches(change.before) != _reaches(change.after)


def _reaches(source: bytes | None) -> Counter[str]:
    """The places where a module writes to what it imports, or acts while it is being imported."""
    module = module_of(source)
    nodes = list(ast.walk(module))
    imported = {bound_name(node) for node in nodes if isinstance(node, ast.alias)}
    acts = [node for node in module.body if not isinstance(node, _DECLARATIONS) and _holds_a_call(node)]
    return Counter(map(ast.dump, [*acts, *(node for node in nodes if _writes(node, imported))]))


def _holds_a_call(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Call) for node in ast.walk(statement))


def _writes(node: ast.AST, imported: set[str]) -> bool:
    match node:
        case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
            return root_name(node) in imported
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name) as function):
            root = root_name(function)
            is_mutation = root in imported and name.partition("_")[0] in _MUTATING_VERBS
            return is_mutation or (name in _LASTING_CALLS and root != "monkeypatch")
    return False
