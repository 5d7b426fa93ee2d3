"""Edits in the forms that models write unasked: search and replace blocks, diffs, and plain code."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import PurePosixPath

from hiro_pipeline.builders.context.passages import Index, Passage
from hiro_pipeline.builders.edits.draft import EditedFiles
from hiro_pipeline.builders.edits.edit import Edit, Operation
from hiro_pipeline.builders.edits.merging import (
    Import,
    Merger,
    WrittenStatement,
    meaning_of,
    name_of,
    refuse_elisions,
)
from hiro_pipeline.builders.edits.source import Source, indentation, shifted
from hiro_pipeline.builders.interface import Unusable
from hiro_pipeline.builders.model.hunks import (
    Hunk,
    before_and_after,
    diffs_in,
    replacements_in,
    without_hunks,
)
from hiro_pipeline.builders.model.markdown import CodeBlock, code_blocks, paths_in, trimmed
from hiro_pipeline.records.syntax import Definition, Function, bound_name, is_inert, module_of
from hiro_pipeline.records.text import name_some
from hiro_pipeline.records.verdicts import Obstacle
from hiro_pipeline.sandbox.folders import files_in

_PYTHON = ("", "py", "python", "python3")
# With less of the old file than this in it, a block may be only an excerpt.
_MOSTLY_KEPT = 0.8


@dataclass(frozen=True)
class UnaskedEdits:
    """Such answers often leave out the file, so it is found from what they hold, or they are refused."""

    draft: EditedFiles
    index: Index
    shown: Sequence[Passage]
    """What the prompt showed. Code that names no file is a new version of some of it."""
    test_file: str | None = None
    """Where a new test goes if the answer does not say. With none, such a test is dropped."""

    def edits_in(self, lines: list[str]) -> list[Edit] | None:
        """None where the answer holds no code of the repository's, and no edits where it only repeats it."""
        if hunks := list(replacements_in(lines)) or diffs_in(lines):
            # Other code beside them mostly shows their result again, but a test is new.
            tests = [
                block
                for block in without_hunks(lines)
                if any(map(_is_a_test, _statements(list(block.lines))))
            ]
            return [*map(self._hunk, hunks), *(edit for block in tests for edit in self._block(block) or ())]
        blocks = list(code_blocks(lines)) or [CodeBlock("", tuple(lines), "", len(lines))]
        if blocks[-1].end is None:
            raise Unusable(Obstacle.MALFORMED_PLAN, "A code block was never closed.")
        if found := [edits for edits in map(self._block, blocks) if edits is not None]:
            return _settled([edit for edits in found for edit in edits])
        return [self._hunk(hunk) for hunk in before_and_after(blocks)] or None

    def _hunk(self, hunk: Hunk) -> Edit:
        old, new = list(hunk.old), list(hunk.new)
        for end in (0, -1):
            while old and new and not old[end].strip() and not new[end].strip():
                del old[end], new[end]
        anchor, text = "\n".join(old), "\n".join(new)
        # A dotted name in a sentence looks like a path too.
        path = self._existing(hunk.path) or (self._holder_of(anchor) if anchor.strip() else hunk.path)
        if anchor.strip():
            return Edit(Operation.MODIFY, path, text, anchor)
        if not path:
            raise Unusable(Obstacle.MALFORMED_PLAN, "New lines came with no file and no old lines.")
        if (source := self.draft.source(path)) and source.lines:
            raise Unusable(Obstacle.STALE_ANCHOR, f"No old line says where in {path} the new lines go.")
        return Edit(Operation.CREATE, path, text)

    def _holder_of(self, anchor: str) -> str:
        sources = {one.path: one.source for one in (*self.index.code, *self.index.tests)}
        words = " ".join(anchor.split())
        paths = {path for path, source in sources.items() if words in " ".join(source.text.split())}
        paths = paths & {one.path for one in self.shown} or paths
        if len(paths) != 1:
            where = f"are in {name_some(sorted(paths))}" if paths else "are in no file"
            raise Unusable(Obstacle.STALE_ANCHOR, f"These lines {where}:\n{anchor}\nName the file.")
        return paths.pop()

    def _block(self, block: CodeBlock) -> list[Edit] | None:
        lines, names = trimmed(list(block.lines)), paths_in(block.label)
        is_python = block.language in _PYTHON or block.language.endswith(".py")
        names = [name for name in names if name.endswith(".py") or not (is_python and block.language)]
        path = next(filter(None, map(self._existing, reversed(names))), None)
        if path and not path.endswith(".py"):
            return self._whole_text(path, lines)
        if not is_python or not (written := _statements(lines)):
            return None
        source = self.draft.source(path) if path else None
        if path and source and _cannot_be_merged([one.node for one in written], module_of(source.text).body):
            refuse_elisions(lines, source.lines)
            return [Edit(Operation.MODIFY, path, "\n".join(lines), source.text)]
        new_file = next((name for name in names if name.endswith(".py") and not path), None)
        if new_file and not any(self._homes(one, None) for one in written if _is_a_definition(one)):
            return [Edit(Operation.CREATE, new_file, "\n".join(lines))]
        return self._merged(written, path)

    def _merged(self, written: list[WrittenStatement], path: str | None) -> list[Edit] | None:
        placed: dict[str, list[tuple[WrittenStatement, str]]] = defaultdict(list)
        # Definitions first: they say which file an assignment is about.
        for one in sorted(written, key=lambda one: not _is_a_definition(one)):
            near = path if _is_a_definition(one) else path or next(iter(placed), None)
            if home := self._home(one, near):
                placed[home[0]].append((one, home[1]))
        taken = [one for ones in placed.values() for one, _ in ones]
        spare = [one for one in written if one not in taken]
        edits: list[Edit] = []
        for file, ones in placed.items():
            merger = Merger(file, self.draft.source(file) or Source())
            changes = [edit for one, owner in ones for edit in merger.versions(one, owner)]
            edits += [*merger.needs([one for one, _ in ones], spare), *changes]
        return edits if placed else None

    def _home(self, written: WrittenStatement, path: str | None) -> tuple[str, str] | None:
        """Its file, and the class that it goes in."""
        is_test = _is_a_test(written)
        homes = self._homes(written, path or (self.test_file if is_test else None))
        # The line above a block may name a file for some other reason.
        homes = homes or (self._homes(written, None) if _is_a_definition(written) and not is_test else homes)
        if len(homes) > 1:
            places = name_some(sorted(f"{file}::{owner}".removesuffix("::") for file, owner in homes))
            raise Unusable(
                Obstacle.STALE_ANCHOR, f"{written.name} is defined in {places}. Say which is meant."
            )
        if homes:
            return homes.pop()
        if is_test and not (path and any(one.path == path for one in self.index.tests)):
            return (self.test_file, "") if self.test_file else None
        if _is_a_method(written.node):
            owners = {(one.path, one.owner) for one in self.shown if one.owner and path in (None, one.path)}
            if len(owners) != 1:
                raise Unusable(Obstacle.STALE_ANCHOR, f"Give the new method {written.name} in its class.")
            return owners.pop()
        return (path, "") if path and _is_a_definition(written) else None

    def _homes(self, written: WrittenStatement, path: str | None) -> set[tuple[str, str]]:
        among = (*self.index.code, *self.index.tests) if path or _is_a_definition(written) else self.shown
        found = [one for one in among if written.name and one.short_name == written.name]
        # The same name in a file that the model has not seen is chance.
        files = {path} if path else {one.path for one in self.shown}
        found = [one for one in found if one.path in files]
        is_method = _is_a_method(written.node)
        # Only a static method is in a class with no sign of it.
        found = [one for one in found if bool(one.owner) == is_method or (one.owner and one in self.shown)]
        found = [one for one in found if one in self.shown] or found
        found = [one for one in found if one in self.index.code] or found
        return {(one.path, one.owner) for one in found}

    def _whole_text(self, path: str, lines: list[str]) -> list[Edit] | None:
        old = (self.draft.source(path) or Source()).lines
        if list(old) == lines:
            return []
        if len(lines) < len(old) or SequenceMatcher(None, "\n".join(old), "\n".join(lines)).ratio() < 0.5:
            kept = sum(size for *_, size in SequenceMatcher(None, old, lines).get_matching_blocks())
            if kept < len(old) * _MOSTLY_KEPT or lines[:1] + lines[-1:] != [*old[:1], *old[-1:]]:
                raise Unusable(Obstacle.STALE_ANCHOR, f"The block for {path} may be only a part of it.")
        operation = Operation.MODIFY if old else Operation.CREATE
        return [Edit(operation, path, "\n".join(lines), "\n".join(old))]

    def _existing(self, name: str) -> str | None:
        """Models give only the end of a path, or put a diff's `a/` before it."""
        if not name or name in self._files:
            return name or None
        name = str(PurePosixPath(name.removeprefix("a/")))
        paths = [path for path in self._files if f"/{path}".endswith(f"/{name}")]
        paths = [path for path in paths if any(one.path == path for one in self.shown)] or paths
        if len(paths) > 1:
            raise Unusable(Obstacle.STALE_ANCHOR, f"{name} could be {name_some(paths)}. Give the full path.")
        return next(iter(paths), None)

    @cached_property
    def _files(self) -> list[str]:
        return [*dict.fromkeys([*files_in(self.draft.folder), *self.draft.files])]


def _is_a_definition(written: WrittenStatement) -> bool:
    return isinstance(written.node, Definition)


def _is_a_test(written: WrittenStatement) -> bool:
    return _is_a_definition(written) and written.name.lower().startswith("test")


def _is_a_method(node: ast.stmt) -> bool:
    return isinstance(node, Function) and [first.arg for first in node.args.args[:1]] in (["self"], ["cls"])


def _statements(lines: list[str]) -> list[WrittenStatement]:
    if not indentation(lines):
        return [WrittenStatement(node, lines) for node in module_of("\n".join(lines)).body]
    # Methods keep their margin: moving them would change the strings that run over several lines.
    rows = ["class _:", *lines]
    match module_of("\n".join(rows)).body:
        case [ast.ClassDef(body=body)] if any(map(_is_a_method, body)):
            return [WrittenStatement(node, rows) for node in body]
    flush = shifted(lines, indentation(lines), "")
    return _statements(flush)


def _cannot_be_merged(new: Sequence[ast.stmt], old: Sequence[ast.stmt]) -> bool:
    """Whether it is the whole file, with a change to code that has no name of its own to be found by."""
    was, now = list(_loose(old)), list(_loose(new))
    is_whole = set(map(name_of, old)) - {""} <= set(map(name_of, new)) and len(now) >= len(was)
    before, after = _origins(old), _origins(new)
    imports_elsewhere = any(before.get(name, origin) != origin for name, origin in after.items())
    return is_whole and before.keys() <= after.keys() and (imports_elsewhere or (bool(was) and was != now))


def _loose(body: Sequence[ast.stmt]) -> Iterator[str]:
    return (meaning_of(one) for one in body if not (name_of(one) or is_inert(one) or isinstance(one, Import)))


def _origins(body: Sequence[ast.stmt]) -> dict[str, tuple[str | None, str]]:
    imports = [node for node in body if isinstance(node, Import)]
    return {
        bound_name(one): (getattr(node, "module", None), one.name) for node in imports for one in node.names
    }


def _settled(edits: list[Edit]) -> list[Edit]:
    """One version of each thing, however often it was given."""
    versions: dict[tuple[Operation, str, str], tuple[list[str], Edit]] = {}
    for edit in edits:
        lines = edit.text.split("\n")
        body = module_of("\n".join(shifted(lines, indentation(lines), ""))).body
        meaning = list(map(meaning_of, body)) or lines
        # A property and its setter share a name.
        subject = [(name_of(one), *map(ast.dump, getattr(one, "decorator_list", ()))) for one in body[:1]]
        key = (
            edit.operation,
            edit.place,
            edit.anchor or (str(subject) if body and subject[0][0] else edit.text),
        )
        if versions.setdefault(key, (meaning, edit))[0] != meaning:
            raise Unusable(Obstacle.MALFORMED_PLAN, f"The answer has two versions of {edit.place}. Give one.")
    return [edit for _, edit in versions.values()]
