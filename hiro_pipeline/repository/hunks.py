"""Making each hunk's header agree with its lines.

Git reads as many lines as a header counts, and skips what follows as if it were prose. So every
line that looks like a change must end up in a hunk, or else the patch is refused.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from hiro_pipeline.domain.text import clip, one_line

_HUNK = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@(.*\n)")
_FILE = re.compile(rb"--- .*\n\+\+\+ .*\n")
_NEXT_PART = re.compile(rb"diff |Index: |@@ -\d|--- .*\n\+\+\+ .*\n@@")
_SIGNATURE = re.compile(rb"-- ?\r?\n(?![-+ \\]|@@|diff )")
_IN_A_HUNK = re.compile(rb"[-+ \\]|\r?\n")
_PROSE = re.compile(rb"[-+] \S|-{2,}\s*$|--[a-z]|-- [A-Z]|-{3,} .* -{3,}|->|\+1\b")
_PART_OF_A_DIFF = re.compile(rb"[-+]|@@|\s+@@ -\d")
_BINARY = re.compile(rb"Binary files (?!.*\.pyc ).* differ")
# Git skips a header that nothing follows, or makes an empty file of it. The digests are an empty file's.
_BARE_HEADER = re.compile(
    rb"diff --git .*\n(?![a-z]+ (?:file )?mode|(?:dis)?similarity |rename |copy |index |--- |Binary |GIT )"
    rb"|index (?!0+\.\.(?:e69d|473a))[0-9a-f]+\.\.0*[1-9a-f].*\n(?!--- |Binary files |GIT binary )"
    rb"|--- .*\n\+\+\+ .*\n(?!@@ -\d)"
)


class DamagedPatch(Exception):
    def __init__(self, number: int, line: bytes, fault: str) -> None:
        super().__init__(f"line {number} ({clip(one_line(line.decode(errors='replace')), 80)}) {fault}")


@dataclass(frozen=True)
class ShortHunk:
    """It has fewer lines than its header counts, and only its file can tell whether they were lost."""

    number: int
    """Of its header's line."""
    old_text: bytes
    lacks_only_context: bool


def recounted(diff: bytes) -> tuple[bytes, list[ShortHunk]]:
    """No line is added or removed, so that line numbers stay those of the file that the person has."""
    lines, short = re.findall(rb".*\n", diff), []
    position, is_preface = 0, True
    while position < len(lines):
        line, ahead = lines[position], _ahead(lines, position)
        if _BINARY.match(line) and not lines[position - 1].startswith(b"index "):
            raise DamagedPatch(position + 1, line, "lacks the file's content; use `git diff --binary`")
        if _BARE_HEADER.match(ahead):
            raise DamagedPatch(position + 1, line, "starts a file that is damaged or cut off")
        if _FILE.match(ahead):
            position, is_preface = position + 1, False
        elif header := _HUNK.match(line):
            body = _body(lines, position + 1, _claimed(header))
            if _sizes(body) != _claimed(header):
                short += _as_short(body, _claimed(header), position, _ahead(lines, position + 1 + len(body)))
                old, new = _sizes(body)
                lines[position] = b"@@ -%s,%d +%s,%d @@%s" % (header[1], old, header[3], new, header[5])
            position += len(body)
        elif line.startswith(b"diff --git ") or _SIGNATURE.match(ahead):
            is_preface = not line.startswith(b"diff")
        elif not is_preface and _PART_OF_A_DIFF.match(line) and not _PROSE.match(line):
            raise DamagedPatch(position + 1, line, "looks like a change, but belongs to no hunk")
        position += 1
    return b"".join(lines), short


def _body(lines: Sequence[bytes], start: int, claimed: tuple[int, int]) -> Sequence[bytes]:
    end = counted = _counted_end(lines, start, claimed) or start
    while end < len(lines) and _IN_A_HUNK.match(lines[end]) and not _closes(_ahead(lines, end)):
        end += 1
    if counted > start and not _NEXT_PART.match(_ahead(lines, end)):
        # After a hunk that is whole by its own count, an empty line is where prose may begin.
        end = counted + len(list(takewhile(lambda line: line.strip(b"\r\n"), lines[counted:end])))
    while end > counted and _is_padding(lines, end - 1):
        end -= 1
    return lines[start:end]


def _counted_end(lines: Sequence[bytes], start: int, claimed: tuple[int, int]) -> int | None:
    """Where the header says that the hunk ends, if its lines bear that out."""
    (old, new), end = claimed, start
    while old > 0 or new > 0:
        if end == len(lines) or not _IN_A_HUNK.match(lines[end]) or _is_no_change(_ahead(lines, end)):
            return None
        in_old, in_new = _sizes([lines[end]])
        old, new, end = old - in_old, new - in_new, end + 1
    return end if old == new == 0 else None


def _as_short(
    body: Sequence[bytes], claimed: tuple[int, int], position: int, after: bytes
) -> list[ShortHunk]:
    old, new = (wanted - found for wanted, found in zip(claimed, _sizes(body), strict=True))
    # A hunk that was cut off never has more lines than its header counts.
    is_miscounted = old < 0 or new < 0
    if is_miscounted or (body and _closes(after) and (old == new or body[-1].startswith(b" "))):
        return []
    old_text = b"".join(line[1:] or line for line in body if line[:1] not in b"+\\")
    return [ShortHunk(position + 1, old_text, lacks_only_context=old == new)]


def _claimed(header: re.Match[bytes]) -> tuple[int, int]:
    return int(header[2] or 1), int(header[4] or 1)


def _sizes(body: Sequence[bytes]) -> tuple[int, int]:
    old, new = ([line for line in body if line[:1] not in other] for other in (b"+\\", b"-\\"))
    return len(old), len(new)


def _ahead(lines: Sequence[bytes], position: int) -> bytes:
    return b"".join(lines[position : position + 3])


def _closes(ahead: bytes) -> bool:
    return bool(_NEXT_PART.match(ahead) or _SIGNATURE.match(ahead))


def _is_no_change(ahead: bytes) -> bool:
    """A file's header or git's signature, beyond doubt: a hunk's own lines may start with `--- ` or `-- `."""
    return bool(re.match(rb"--- \S*[./].*\n\+\+\+ \S*[./].*\n@@|-- \n\d+\.\d", ahead))


def _is_padding(lines: Sequence[bytes], position: int) -> bool:
    """An empty line of context is one space. Git needs it where it is all that follows a change."""
    is_needed = lines[position].rstrip(b"\r\n") == b" " and lines[position - 1][:1] in b"+-"
    return not (lines[position].strip() or is_needed)
