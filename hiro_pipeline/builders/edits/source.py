"""A text file as lines, which turns back into the very same bytes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property

from hiro_pipeline.records.syntax import encoding_of

# The line ends that Python's parser counts; `str.splitlines` also breaks at form feeds.
_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|$)")


@dataclass(frozen=True)
class Source:
    lines: tuple[str, ...] = ()
    ends: tuple[str, ...] = ()
    encoding: str = "utf-8"

    @classmethod
    def decode(cls, content: bytes) -> "Source | None":
        """None where the content is not text."""
        try:
            encoding = encoding_of(content)
            text = content.decode(encoding)
        except (SyntaxError, UnicodeError, LookupError):
            return None
        rows = [row for row in _LINE.findall(text) if any(row)]
        lines, ends = tuple(line for line, _ in rows), tuple(end for _, end in rows)
        return None if "\0" in text else cls(lines, ends, encoding)

    def encode(self) -> bytes:
        return "".join(map(str.__add__, self.lines, self.ends)).encode(self.encoding)

    @cached_property
    def text(self) -> str:
        return "\n".join(self.lines)

    def spliced(self, span: range, new: Sequence[str]) -> "Source":
        """Put lines in place of a span. They end as their neighbours do, and repeated ones as they did."""
        start, stop = span.start, span.stop
        usual = next(filter(None, [*self.ends[start:], *reversed(self.ends)]), "\n")
        new_ends = [usual] * len(new)
        for was, now, size in SequenceMatcher(None, self.lines[start:stop], new).get_matching_blocks():
            new_ends[now : now + size] = self.ends[start + was : start + was + size]
        ends = [end or usual for end in (*self.ends[:start], *new_ends, *self.ends[stop:])]
        if ends and self.ends[-1:] == ("",) and start < len(self.lines):
            ends[-1] = ""
        return replace(self, lines=(*self.lines[:start], *new, *self.lines[stop:]), ends=tuple(ends))


def lines_of(text: str) -> list[str]:
    return text.split("\n") if text else []


def indentation(lines: Sequence[str]) -> str:
    """That of the first line that is not blank."""
    first = next((line for line in lines if line.strip()), "")
    return first[: len(first) - len(first.lstrip())]


def shifted(lines: Sequence[str], old: str, new: str) -> list[str]:
    """Move lines from one indentation to another."""
    return [new + line[len(old) :] if line.strip() and line.startswith(old) else line for line in lines]
