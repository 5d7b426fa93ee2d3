"""Old lines and new lines, as models write them: in search and replace blocks, a diff or two code blocks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from hiro_pipeline.builders.interface import Unusable
from hiro_pipeline.builders.model.markdown import CodeBlock, code_blocks, paths_in
from hiro_pipeline.records.verdicts import Obstacle

REPLACE = re.compile(r"\s*>{5,9} *REPLACE\s*")
_SEARCH, _DIVIDER = re.compile(r"\s*<{5,9} *SEARCH\s*"), re.compile(r"\s*={7}\s*")
# The second form is the one that OpenAI's models are trained on.
_FILE = re.compile(r"\+\+\+ (?:b/)?([^\t]+).*|\*\*\* (?:Update|Add) File: (.+)")
_JOINING = re.compile(r"^\W*(with|to|by|after|becomes)( this)?\W*$", re.IGNORECASE)
_AT_THE_MARGIN = ("def ", "async def ", "class ", "import ", "from ", "@")
_NO_FILE = "/dev/null"


@dataclass
class Hunk:
    path: str
    """Empty where the answer does not say."""
    old: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)


def replacements_in(lines: list[str]) -> Iterator[Hunk]:
    """A block that names no file is for the file of the one before it."""
    path, above, section = "", "", None
    for line in lines:
        if section is None and _SEARCH.fullmatch(line):
            path, section = next(reversed(paths_in(above)), path), list[str]()
        elif section is None:
            is_mere_fence = line.lstrip().startswith("```") and not paths_in(line)
            above = line if line.strip() and not is_mere_fence else above
        elif REPLACE.fullmatch(line):
            dividers = [number for number, row in enumerate(section) if _DIVIDER.fullmatch(row)]
            if len(dividers) != 1:
                raise _malformed("A SEARCH block needs exactly one line of ======= before its REPLACE.")
            yield Hunk(path, section[: dividers[0]], section[dividers[0] + 1 :])
            above, section = "", None
        else:
            section.append(line)
    if section is not None:
        raise _malformed("A SEARCH block was never closed by a line '>>>>>>> REPLACE'.")


def before_and_after(blocks: list[CodeBlock]) -> Iterator[Hunk]:
    """As in "replace this … with this"."""
    for old, new in pairwise(blocks):
        if _JOINING.search(new.label) and not _JOINING.search(old.label):
            yield Hunk(next(reversed(paths_in(old.label)), ""), list(old.lines), list(new.lines))


def diffs_in(lines: list[str]) -> list[Hunk]:
    """Models miscount lines, so a hunk's numbers are ignored, and its text alone says where it goes."""
    blocks = list(code_blocks(lines))
    diffs = [
        (list(block.lines), block.label)
        for block in blocks
        if block.language in ("diff", "patch") or _is_diff(list(block.lines))
    ]
    for rows, _ in diffs:
        _ensure_whole(rows)
    if not diffs and _is_diff(lines):
        diffs = [(lines, "")]
    hunks = (hunk for rows, label in diffs for hunk in _hunks(rows, next(reversed(paths_in(label)), "")))
    return [hunk for hunk in hunks if hunk.old != hunk.new]


def _ensure_whole(rows: list[str]) -> None:
    """In a block that is all diff, a line with no mark must not hide the changes after it."""
    stray = None
    for row in rows:
        if row.startswith(("@@", "--- ", "+++ ", "*** ")):
            stray = None
        elif row[:1] not in " +-\\" and not row.startswith(_AT_THE_MARGIN):
            stray = row
        elif stray and row[:1] in ("+", "-"):
            raise _malformed(f"In a diff, the line {stray[:80]!r} must start with a space, + or -.")


def without_hunks(lines: list[str]) -> list[CodeBlock]:
    """The code blocks that stand beside an answer's diffs or SEARCH blocks, such as its test."""
    return [
        block
        for block in code_blocks(lines)
        if block.end is not None
        and block.language not in ("diff", "patch")
        and not (_is_diff(list(block.lines)) or any(map(_SEARCH.fullmatch, block.lines)))
    ]


def _is_diff(lines: list[str]) -> bool:
    return any(_starts_a_file(*pair) for pair in pairwise(["", *lines]))


def _starts_a_file(above: str, line: str) -> bool:
    return bool(_FILE.fullmatch(line)) and (line.startswith("***") or above.startswith("--- "))


def _hunks(lines: list[str], path: str) -> list[Hunk]:
    hunks = [Hunk(path)]
    is_open = not _is_diff(lines)
    for above, line, below in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        if line.startswith(("*** Delete File", "*** Move to", "rename from", f"+++ {_NO_FILE}")):
            raise _malformed("A diff cannot delete or rename a file here.")
        if _starts_a_file(above, line) and (named := _FILE.fullmatch(line)):
            hunks.append(Hunk((named[1] or named[2]).strip()))
            is_open = True
        elif line.startswith("@@"):
            hunks.append(Hunk(hunks[-1].path))
            is_open = True
        elif line.startswith("\\") or (line.startswith("--- ") and _starts_a_file(line, below)):
            continue
        elif line[:1] not in " +-":
            if is_open and line.startswith(_AT_THE_MARGIN):
                # Models leave out the space before a line at the margin.
                hunks[-1].old.append(line)
                hunks[-1].new.append(line)
            elif is_open and below[:1] in ("+", "-") and not _is_between_files(line, below):
                raise _malformed(f"In a diff, the line {line[:80]!r} must start with a space, + or -.")
            else:
                is_open = False
        elif is_open:
            hunks[-1].old += [] if line.startswith("+") else [line[1:]]
            hunks[-1].new += [] if line.startswith("-") else [line[1:]]
    return hunks


def _is_between_files(line: str, below: str) -> bool:
    return below.startswith("--- ") or line.startswith("***")


def _malformed(message: str) -> Unusable:
    return Unusable(Obstacle.MALFORMED_PLAN, message)
