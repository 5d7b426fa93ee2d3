"""Applying a patch, as people really save them, to an index."""

import codecs
import os
import re
import shutil
import tempfile
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from git import Git

from hiro_pipeline.domain.text import clip, one_line
from hiro_pipeline.repository.diffs import FileDiff, Piece, split, with_line_ends_of, with_tracked_paths
from hiro_pipeline.repository.hunks import DamagedPatch, ShortHunk, recounted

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


def apply_patch(git: Git, patch: bytes, environment: Mapping[str, str]) -> str | None:
    """Change the index that `environment` names, or leave it as it was and say why."""
    patch = _with_last_line_end(patch.removeprefix(codecs.BOM_UTF8))
    if _SAVED_WITH_CRLF.search(patch):
        patch = patch.replace(b"\r\n", b"\n")
    # One by one, because git would base a later rename on the file as it was before the series.
    series = [mail for mail in _NEXT_MAIL.split(patch) if _ANY_DIFF.search(mail)] or [patch]
    original = Path(environment["GIT_INDEX_FILE"])
    with tempfile.TemporaryDirectory(dir=original.parent) as folder:
        draft = shutil.copyfile(original, Path(folder, "index"))
        index = _Index(git, {**environment, "GIT_INDEX_FILE": str(draft)}, Path(folder, "patch"))
        for number, diff in enumerate(series, 1):
            if cause := index.apply(diff):
                return cause if len(series) == 1 else f"in commit {number} of {len(series)}, {cause}"
        shutil.copyfile(draft, original)
    return None


@dataclass(frozen=True)
class _Index:
    git: Git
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
        return self.git.execute(
            ["git", *arguments],
            env=dict(self.environment),
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )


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
