"""Mending a unified diff that travelled: its paths and its line ends."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

_FILE_HEADER = re.compile(
    rb"--- (?P<old>[^\t\n]+)(?P<old_time>.*)\n\+\+\+ (?P<new>[^\t\n]+)(?P<new_time>.*)\n"
)
_HUNK_HEADER = re.compile(rb"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@.*\n")
_LINE = re.compile(rb".*\n")
_NOWHERE = b"/dev/null"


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
