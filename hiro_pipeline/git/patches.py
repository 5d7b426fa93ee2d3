"""Applying a patch as people really save them, after mending its paths, line ends and hunk counts."""

import codecs
import os
import re
import shutil
import tempfile
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, takewhile
from pathlib import Path

from hiro_pipeline.git.repository import Repository
from hiro_pipeline.records.text import clip, one_line

_FILE_HEADER = re.compile(
    rb"--- (?P<old>[^\t\n]+)(?P<old_time>.*)\n\+\+\+ (?P<new>[^\t\n]+)(?P<new_time>.*)\n"
)
_HUNK_HEADER = re.compile(rb"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@.*\n")
_LINE = re.compile(rb".*\n")
_NOWHERE = b"/dev/null"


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


_NEXT_MAIL = re.compile(rb"^(?=From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001$)", re.MULTILINE)
_SAVED_WITH_CRLF = re.compile(rb"^(diff --git |@@ -).*\r\n", re.MULTILINE)
_GIT_HEADER = re.compile(rb"^diff --git ", re.MULTILINE)
_ANY_DIFF = re.compile(rb"^(?:diff --git |@@ |--- .*\n\+\+\+ )", re.MULTILINE)
_NEW_BLOB = re.compile(rb"index [0-9a-f]+\.\.([0-9a-f]{7,})")
_PADDED_HEADER = re.compile(rb"^((?:index|(?:old|new|new file|deleted file) mode) .*?)[ \t]+$", re.MULTILINE)
_NO_PREFIXES = re.compile(
    rb"^diff --git (.+) \1$|^diff --git (.+)\n(?:.*\n){1,3}?(?:rename|copy) from (?=(.+)\n)", re.MULTILINE
)
_CAUSES = {
    r"patch failed: (.+):(\d+)": "{0} does not have the lines that the patch expects near line {1}",
    r"error: (.+): does not exist in index": "the patch changes {0}, which does not exist",
    r"error: (.+): already exists in index": "the patch creates {0}, which exists already",
    r"corrupt patch at (?:line |.*:)(\d+)": "the patch is damaged or cut off at line {0}",
    r"binary patch to '(.+)' without full": "the patch lacks the content of {0}; use `git diff --binary`",
    r"No valid patches in input": "the patch holds no diff",
}


@dataclass(frozen=True)
class FileDiff:
    """One file's hunks, under its `---` and `+++` lines."""

    old: bytes
    new: bytes
    old_time: bytes
    new_time: bytes
    lines: tuple[bytes, ...]

    def __bytes__(self) -> bytes:
        header = b"--- %s%s\n+++ %s%s\n" % (self.old, self.old_time, self.new, self.new_time)
        return header + b"".join(self.lines)

    @property
    def has_context(self) -> bool:
        return any(line[:1] not in b"@+-\\" for line in self.lines)

    def paths(self, depth: int) -> list[bytes]:
        """Its names without their first folders, the new one first."""
        names = (_unquoted(name) for name in (self.new, self.old) if name != _NOWHERE)
        return [path.removeprefix(b"./") for name in names for path in name.split(b"/", depth)[depth:]]


Piece = FileDiff | bytes
"""What stands between the files' hunks is kept as it is."""


def split(patch: bytes) -> Iterator[Piece]:
    position = 0
    while line := _LINE.match(patch, position):
        header = _FILE_HEADER.match(patch, position)
        if header and (lines := tuple(_hunk_lines(patch, header.end()))):
            yield FileDiff(**header.groupdict(), lines=lines)
            position = header.end() + sum(map(len, lines))
        else:
            yield line[0]
            position = line.end()


def with_tracked_paths(pieces: Sequence[Piece], tracked: Collection[bytes]) -> list[Piece]:
    """Name each file as git would. `diff -u` names whatever it was given: copies, backups, other folders."""
    files = [piece for piece in pieces if isinstance(piece, FileDiff)]
    usual = int(any(map(_has_prefixes, files)))
    changed = [file for file in files if not file.lines[0].startswith(b"@@ -0,0 ")]
    depths = (usual, *range(16))
    fitting = (depth for depth in depths for file in changed if any(p in tracked for p in file.paths(depth)))
    depth = next(fitting, usual)

    def renamed(file: FileDiff) -> FileDiff:
        paths = file.paths(depth) or file.paths(0)
        path = next((path for path in paths if path in tracked), paths[0] if paths else b"")
        old, new = (
            name if name == _NOWHERE else b'"%s/%s"' % (side, re.sub(rb'["\\]', rb"\\\g<0>", path))
            for side, name in ((b"a", file.old), (b"b", file.new))
        )
        return replace(file, old=old, new=new)

    return [renamed(piece) if isinstance(piece, FileDiff) else piece for piece in pieces]


def with_line_ends_of(source: Callable[[FileDiff], bytes], pieces: Sequence[Piece]) -> list[Piece]:
    return [_fitted(piece, source(piece)) if isinstance(piece, FileDiff) else piece for piece in pieces]


def _fitted(file: FileDiff, source: bytes) -> FileDiff:
    """A line that the source has ends as it does there, and a new one ends as most do."""
    ends = dict(re.findall(rb"(.*?)(\r?\n)", source[: source.rfind(b"\n") + 1]))
    usual = b"\r\n" if source.count(b"\r\n") * 2 > source.count(b"\n") else b"\n"
    lines = []
    for line, following in zip(file.lines, (*file.lines[1:], b""), strict=True):
        bare = line.rstrip(b"\r\n") or b" "
        if not source or bare[:1] in b"@\\" or following.startswith(b"\\"):
            lines.append(line)
        else:
            lines.append(bare + (usual if bare.startswith(b"+") else ends.get(bare[1:], usual)))
    return replace(file, lines=tuple(lines))


def _hunk_lines(patch: bytes, position: int) -> Iterator[bytes]:
    """Hunks are counted out, because a line in one can look like a header."""
    old = new = 0
    while line := _LINE.match(patch, position):
        if header := _HUNK_HEADER.match(line[0]):
            old, new = int(header[1] or 1), int(header[2] or 1)
        elif not line[0].startswith(b"\\"):
            if old <= 0 and new <= 0:
                return
            old -= not line[0].startswith(b"+")
            new -= not line[0].startswith(b"-")
        yield line[0]
        position = line.end()


def _has_prefixes(file: FileDiff) -> bool:
    if _NOWHERE in (file.old, file.new):
        return file.paths(0)[:1] != [] and file.paths(0)[0].startswith((b"a/", b"b/"))
    return file.old != file.new and len(file.paths(1)) == 2 and len(set(file.paths(1))) == 1


def _unquoted(name: bytes) -> bytes:
    """Odd names are quoted as in C. A time can follow after spaces, where a tab was lost."""
    if name.startswith(b'"'):
        return re.sub(rb"\\([0-3][0-7]{2}|.)", _unescaped, name.rstrip()[1:-1])
    return re.sub(rb" \d{4}-\d\d-\d\d \d\d:.*", b"", name).rstrip()


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 8)]) if len(escape[1]) == 3 else escape[1]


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


def apply_patch(repository: Repository, patch: bytes, environment: Mapping[str, str]) -> str | None:
    """Change the index that `environment` names, or leave it as it was and say why."""
    patch = _with_last_line_end(patch.removeprefix(codecs.BOM_UTF8))
    if _SAVED_WITH_CRLF.search(patch):
        patch = patch.replace(b"\r\n", b"\n")
    # One by one, because git would base a later rename on the file as it was before the series.
    series = [mail for mail in _NEXT_MAIL.split(patch) if _ANY_DIFF.search(mail)] or [patch]
    original = Path(environment["GIT_INDEX_FILE"])
    with tempfile.TemporaryDirectory(dir=original.parent) as folder:
        draft = shutil.copyfile(original, Path(folder, "index"))
        index = _Index(repository, {**environment, "GIT_INDEX_FILE": str(draft)}, Path(folder, "patch"))
        for number, diff in enumerate(series, 1):
            if cause := index.apply(diff):
                return cause if len(series) == 1 else f"in commit {number} of {len(series)}, {cause}"
        shutil.copyfile(draft, original)
    return None


@dataclass(frozen=True)
class _Index:
    repository: Repository
    environment: Mapping[str, str]
    patch_file: Path

    def apply(self, diff: bytes) -> str | None:
        try:
            diff, short_hunks = recounted(_PADDED_HEADER.sub(rb"\1", diff))
        except DamagedPatch as damage:
            return str(damage)
        pieces, depth = list(split(diff)), 0 if _lacks_prefixes(diff) else 1
        if not _GIT_HEADER.search(diff):
            pieces = with_tracked_paths(pieces, set(self._run("ls-files", "-z")[1].split(b"\0")))
        doubtful = [hunk for hunk in short_hunks if not self._ends_its_file(hunk, pieces, depth)]
        cause = self._try(pieces, depth) and self._try(
            with_line_ends_of(lambda file: self._source(file, depth), pieces), depth
        )
        for hunk in doubtful:
            if cause or not self._gave_the_named_blob(hunk, pieces, depth):
                return f"the patch is damaged or cut off: the hunk at line {hunk.number} lacks lines"
        return cause

    def _ends_its_file(self, hunk: ShortHunk, pieces: Sequence[Piece], depth: int) -> bool:
        """Then the lines that its header promises cannot exist, and so were not lost."""
        file = _up_to(hunk, pieces)[-1]
        source = self._source(file, depth) if isinstance(file, FileDiff) else b""
        old, whole = (text.replace(b"\r", b"").rstrip(b"\n") for text in (hunk.old_text, source))
        return hunk.lacks_only_context and bool(old) and whole.endswith(old)

    def _gave_the_named_blob(self, hunk: ShortHunk, pieces: Sequence[Piece], depth: int) -> bool:
        """Git's `index` line names the file as it should come out."""
        *_, before, file = b"", b"", *_up_to(hunk, pieces)
        named = _NEW_BLOB.match(before) if isinstance(before, bytes) else None
        if not (named and isinstance(file, FileDiff)):
            return False
        paths = (os.fsdecode(path) for path in file.paths(depth))
        return any(self._run("rev-parse", f":0:{path}")[1].startswith(named[1]) for path in paths)

    def _try(self, pieces: Sequence[Piece], depth: int) -> str | None:
        self.patch_file.write_bytes(b"".join(map(bytes, pieces)))
        options = ["--cached", f"-p{depth}", "--whitespace=nowarn", "--no-ignore-whitespace"]
        # Unless it is told that there is no context, git adds lines at the end of the file.
        if not any(isinstance(piece, FileDiff) and piece.has_context for piece in pieces):
            options.append("--unidiff-zero")
        status, _, complaint = self._run("apply", *options, str(self.patch_file))
        # Some damaged headers make git abort, and its lock would be blamed on the next try.
        Path(f"{self.environment['GIT_INDEX_FILE']}.lock").unlink(missing_ok=True)
        return _cause(complaint) if status else None

    def _source(self, file: FileDiff, depth: int) -> bytes:
        paths = (os.fsdecode(path) for path in file.paths(depth) if b"\0" not in path)
        return next(filter(None, (self._run("cat-file", "blob", f":0:{path}")[1] for path in paths)), b"")

    def _run(self, *arguments: str) -> tuple[int, bytes, str]:
        return self.repository.attempt(*arguments, environment=self.environment)


def _up_to(hunk: ShortHunk, pieces: Sequence[Piece]) -> Sequence[Piece]:
    """The last of them is the one that holds the hunk."""
    ends = list(accumulate(bytes(piece).count(b"\n") for piece in pieces))
    return pieces[: bisect_left(ends, hunk.number) + 1]


def _with_last_line_end(patch: bytes) -> bytes:
    """Pasting trims it. It was most likely the same as the one before."""
    earlier, _, unended = patch.rpartition(b"\n")
    return patch + (b"\r\n" if earlier.endswith(b"\r") else b"\n") if unended else patch


def _lacks_prefixes(diff: bytes) -> bool:
    """Under `diff.noprefix`, a header names a file twice alike, or starts with what a rename comes from."""
    found = _NO_PREFIXES.search(diff)
    return bool(found and (found[1] or found[2].startswith(found[3] + b" ")))


def _cause(complaint: str) -> str:
    for pattern, sentence in _CAUSES.items():
        if found := re.search(pattern, complaint):
            return clip(one_line(sentence.format(*found.groups())), 300)
    return f"git refuses the patch: {clip(one_line(complaint.replace('error: ', '')), 300)}"
