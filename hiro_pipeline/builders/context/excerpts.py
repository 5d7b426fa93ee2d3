"""Filling a number of bytes with passages, and laying them out file by file."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

from hiro_pipeline.builders.context.passages import Passage
from hiro_pipeline.builders.edits.source import Source

_LONG_DOCSTRING, _DOCSTRING_START = 8, 3
# What a passage costs beyond its lines: a note on the gap before it, and perhaps a file's heading.
_GAP_BYTES, _FILE_BYTES = 32, 48


@dataclass(frozen=True)
class Excerpt:
    path: str
    text: str


@dataclass
class Excerpts:
    room: int
    sources: dict[str, Source] = field(default_factory=dict)
    shown: dict[str, set[int]] = field(default_factory=dict)

    def add(self, passage: Passage, limit: int, *, briefly: bool = False) -> bool:
        """All of the passage, or if need be all but a long docstring, or nothing."""
        return any(self._take(passage, lines, limit) for lines in _forms(passage)[briefly:])

    def add_around(self, passage: Passage, focus: Iterable[int], limit: int) -> None:
        """As much of the passage as fits, nearest to the lines in focus."""
        centres = [*focus, *passage.heading[:1]] or [passage.lines[0]]
        lines = sorted(_forms(passage)[-1], key=lambda line: min(abs(line - centre) for centre in centres))
        while lines and not self._take(passage, lines, limit):
            del lines[len(lines) * 9 // 10 :]

    def holds(self, passage: Passage) -> bool:
        return self.shown.get(passage.path, set()).issuperset(_forms(passage)[-1])

    def by_file(self) -> list[Excerpt]:
        return [Excerpt(path, _laid_out(self.sources[path], lines)) for path, lines in self.shown.items()]

    def _take(self, passage: Passage, lines: Iterable[int], limit: int) -> bool:
        shown = self.shown.get(passage.path, set())
        new = {*lines, *passage.heading} - shown
        cost = sum(len(passage.source.lines[line].encode()) + 1 for line in new)
        cost += _GAP_BYTES * sum(line - 1 not in new and line - 1 not in shown for line in new)
        cost += 0 if shown else _FILE_BYTES + len(passage.path)
        if cost > min(limit, self.room):
            return False
        self.room -= cost
        self.sources[passage.path] = passage.source
        self.shown[passage.path] = shown | new
        return True


def _forms(passage: Passage) -> list[list[int]]:
    is_long = len(passage.docstring) > _LONG_DOCSTRING
    left_out = passage.docstring[_DOCSTRING_START:-1] if is_long else range(0)
    return [list(passage.lines), [line for line in passage.lines if line not in left_out]]


def _laid_out(source: Source, shown: set[int]) -> str:
    rows = []
    for is_shown, run in groupby(range(len(source.lines)), shown.__contains__):
        numbers = list(run)
        lines = [source.lines[number] for number in numbers]
        if is_shown or len("\n".join(lines)) < _GAP_BYTES:
            rows += lines
        else:
            rows.append(f"[lines {numbers[0] + 1}-{numbers[-1] + 1} not shown]")
    return "\n".join(rows)
