"""A git diff, as rows to colour."""

from collections.abc import Iterator

_KINDS = {"+": "added", "-": "removed", "@": "hunk"}
_SAID_BY_THE_FILE_ROW = ("index ", "--- ", "+++ ")


def diff_rows(diff: str) -> Iterator[tuple[str, str]]:
    """Each row's kind and text. Inside a hunk, a line that starts with `---` is a removal like any other."""
    in_header = False
    for line in diff.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        if line.startswith("diff --git "):
            in_header = True
            yield "file", _path_in(line)
        elif line.startswith("@@") or not in_header:
            in_header = False
            yield _KINDS.get(line[:1], "kept"), line
        elif not line.startswith(_SAID_BY_THE_FILE_ROW):
            yield "hunk", line


def _path_in(heading: str) -> str:
    """Frozen diffs hold no renames, so the heading names one path twice."""
    twice = heading.removeprefix("diff --git ")
    return twice[: len(twice) // 2].replace("a/", "", 1)
