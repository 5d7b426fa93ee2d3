"""All that a model may be shown of a repository: its production code and its tests."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from hiro_pipeline.builders.context.passages import Kind, Passage, passages_in
from hiro_pipeline.builders.edits.source import Source
from hiro_pipeline.builders.edits.symbols import ends_with
from hiro_pipeline.records.layout import Layout, Role
from hiro_pipeline.sandbox.folders import files_in

_LARGEST_FILE_BYTES = 1_000_000
_LINES = re.compile(r"(.+?):+(\d{1,9})(?:-(\d{1,9}))?")


@dataclass(frozen=True)
class Index:
    code: tuple[Passage, ...]
    tests: tuple[Passage, ...]

    @classmethod
    def of(cls, folder: Path, layout: Layout, withheld: Collection[str] = ()) -> "Index":
        roles = {path: layout.role_in(folder, path) for path in files_in(folder) if path not in withheld}
        code = [path for path, role in roles.items() if role is Role.PRODUCTION]
        fixtures = [path for path in roles if Path(path).name == "conftest.py"]
        tests = [path for path, role in roles.items() if role is Role.TEST and path.endswith(".py")]
        return cls(tuple(_read(folder, code)), tuple(_read(folder, tests + fixtures)))

    def look_up(self, wish: str) -> list[Passage]:
        """Finds `path::Class.method`, `Class.method`, `module:function`, `path` or `path:10-40`."""
        everything = (*self.code, *self.tests)
        if lines := _LINES.fullmatch(wish):
            first, last = int(lines[2]) - 1, int(lines[3] or int(lines[2]) + 30)
            return [
                Passage(one.path, one.source, range(max(first, 0), min(last, len(one.source.lines))))
                for one in self.look_up(lines[1])[:1]
                if first < min(last, len(one.source.lines))
            ]
        if in_file := [passage for passage in everything if f"/{passage.path}".endswith(f"/{wish}")]:
            return in_file
        path, _, name = wish.partition("::") if "::" in wish else ("", "", wish)
        steps = re.split(r"[.:]+", name)
        # The start of a dotted name may be a module, and its end something inside a function.
        guesses = [steps[start:] for start in range(len(steps))] + [steps[:-1], steps[:1]]
        for among in ([one for one in everything if one.path == path], self.code, self.tests):
            for guess in filter(None, map(".".join, guesses)):
                if found := [passage for passage in among if ends_with(passage.name, guess)]:
                    return [part for passage in found for part in (passage, *self.members(passage))]
        return []

    def members(self, passage: Passage) -> list[Passage]:
        if passage.kind is not Kind.CLASS:
            return []
        return [
            one for one in (*self.code, *self.tests) if (one.path, one.owner) == (passage.path, passage.name)
        ]


def _read(folder: Path, paths: list[str]) -> Iterator[Passage]:
    for path in paths:
        file = folder / path
        # A link could lead to the held-out suite, or to anything else on this machine.
        is_plain = file.resolve() == folder.resolve() / path and file.stat().st_size <= _LARGEST_FILE_BYTES
        if is_plain and path.isprintable() and (source := Source.decode(file.read_bytes())):
            yield from passages_in(path, source)
