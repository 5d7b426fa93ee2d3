"""A diff as rows to be shown: file by file, the code first, numbered and coloured."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby, pairwise
from os.path import commonprefix
from pathlib import PurePosixPath
from typing import Literal

from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import TextLexer, get_lexer_for_filename
from pygments.token import Token
from pygments.util import ClassNotFound

from hiro_pipeline.records.layout import Layout, Role
from hiro_pipeline.records.text import printable

RowKind = Literal["added", "removed", "kept", "hunk"]

_KINDS: dict[str, RowKind] = {"+": "added", "-": "removed", "\\": "hunk"}
_SAID_BY_THE_HEADING = ("index ", "--- ", "+++ ", "new file mode 100644")
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_ORDER = (Role.PRODUCTION, Role.PROTECTED, Role.OUTSIDE, Role.TEST, Role.PROSE)
_COLOURS = {
    Token.Comment: "comment",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.String: "string",
    Token.Number: "number",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Name.Decorator: "name",
}
# Some lexers take very long over a long line.
_LONGEST_COLOURED = 500


@dataclass
class Row:
    kind: RowKind
    text: str
    number: int | None = None
    """In the new file, or in the old one for a line that is removed."""
    changed: range = range(0)
    """The characters in which it differs from the line that it is paired with."""


@dataclass
class ShownDiff:
    path: str
    role: Role
    rows: list[Row] = field(default_factory=list)

    def count(self, kind: RowKind) -> int:
        return sum(row.kind == kind for row in self.rows)

    def first_rows(self, characters: int) -> list[Row]:
        for position, row in enumerate(self.rows):
            if (characters := characters - len(row.text) - 1) < 0:
                return self.rows[:position]
        return self.rows

    def coloured(self, row: Row) -> Markup:
        """Each line by itself: a hunk that begins inside a string would show the code after it as text."""
        if row.kind == "hunk" or len(row.text) > _LONGEST_COLOURED:
            return escape(row.text)
        # The lexer only chooses colours. The characters are always the row's own.
        colours = [""] * len(row.text)
        for start, token, text in _lexer(PurePosixPath(self.path).name).get_tokens_unprocessed(
            row.text + "\n"
        ):
            colour = next((name for kind, name in _COLOURS.items() if token in kind), "")
            colours[start : start + len(text)] = [colour] * len(text)
        classes = [f"{colours[at]} {'changed' * (at in row.changed)}".strip() for at in range(len(row.text))]
        parts = []
        for name, run in groupby(zip(classes, row.text, strict=True), key=lambda pair: pair[0]):
            text = "".join(character for _, character in run)
            parts.append(Markup('<span class="{}">{}</span>').format(name, text) if name else text)
        return Markup().join(parts)


def files_in(diff: str, layout: Layout | None) -> list[ShownDiff]:
    """With no layout, as while the policy is broken, they stay in git's order."""
    files = []
    for part in re.split(r"^diff --git ", diff.replace("\r\n", "\n"), flags=re.MULTILINE)[1:]:
        heading, *lines = map(printable, part.removesuffix("\n").split("\n"))
        # Frozen diffs hold no renames, so the heading names one path twice.
        path = heading[: len(heading) // 2].replace("a/", "", 1)
        files.append(ShownDiff(path, layout.role(path) if layout else Role.OUTSIDE, rows := [*_rows(lines)]))
        _mark_changes(rows)
    return sorted(files, key=lambda file: _ORDER.index(file.role))


def _rows(lines: Sequence[str]) -> Iterator[Row]:
    """Inside a hunk, a line that starts with `---` is a removal like any other."""
    old = new = None
    for line in lines:
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
            if old or new > 1:
                yield Row("hunk", line)
        elif old is None or new is None:
            if not line.startswith(_SAID_BY_THE_HEADING):
                yield Row("hunk", line)
        elif (kind := _KINDS.get(line[:1], "kept")) == "hunk":
            yield Row(kind, line)
        else:
            yield Row(kind, line[1:], old if kind == "removed" else new)
            old, new = old if kind == "added" else old + 1, new if kind == "removed" else new + 1


def _mark_changes(rows: list[Row]) -> None:
    runs = [(kind, list(run)) for kind, run in groupby(rows, key=lambda row: row.kind)]
    for (first, removed), (second, added) in pairwise(runs):
        if (first, second, len(removed)) == ("removed", "added", len(added)):
            for pair in zip(removed, added, strict=True):
                _mark_pair(pair)


def _mark_pair(pair: tuple[Row, Row]) -> None:
    words = [re.findall(r"\w+|\s+|[^\w\s]+", row.text) for row in pair]
    head = commonprefix(words)  # noqa: RUF071
    tail = commonprefix([one[len(head) :][::-1] for one in words])  # noqa: RUF071
    if "".join([*head, *tail]).strip():
        for row in pair:
            row.changed = range(len("".join(head)), len(row.text) - len("".join(tail)))


@lru_cache(maxsize=256)
def _lexer(name: str) -> Lexer:
    try:
        return get_lexer_for_filename(name)
    except ClassNotFound:
        return TextLexer()
