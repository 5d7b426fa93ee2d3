"""Reading a file that a person names, within a limit."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import TypeVar

from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.domain.text import one_line

T = TypeVar("T")

MEGABYTE = 2**20
_STANDARD_INPUT = Path("-")

Numbered = tuple[int, object]
"""A record, and the line that it starts on."""


def fault(name: str, line: int | None, cause: str) -> InputError:
    return InputError(one_line(f"{name}, line {line}: {cause}" if line else f"{name}: {cause}"))


def name_of(path: Path) -> str:
    return "standard input" if path == _STANDARD_INPUT else str(path)


def read_bytes(path: Path, limit_mb: int) -> bytes:
    """Stops just past the limit, which is enough for `check_size` to refuse a file of any size."""
    try:
        with nullcontext(sys.stdin.buffer) if path == _STANDARD_INPUT else path.open("rb") as file:
            return file.read(limit_mb * MEGABYTE + 1)
    except OSError as error:
        raise fault(name_of(path), None, f"cannot be read: {error.strerror}") from None


def check_size(content: bytes, name: str, limit_mb: int) -> None:
    if len(content) > limit_mb * MEGABYTE:
        raise fault(name, None, f"is larger than the limit of {limit_mb} MB")


def decode(content: bytes, name: str, limit_mb: int, first_line: int = 1) -> str:
    """The text, with every line ending in a line feed alone."""
    check_size(content, name, limit_mb)
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = first_line + error.object.count(b"\n", 0, error.start)
        raise fault(name, line, "is not UTF-8 text; save the file as UTF-8") from None


def at_most(limit: int, noun: str, records: Iterable[tuple[int, T]], name: str) -> list[tuple[int, T]]:
    """Counting comes before validating, which takes far longer."""
    taken = list(islice(records, limit + 1))
    if len(taken) > limit:
        raise fault(name, taken[-1][0], f"holds more than the limit of {limit:,} {noun}")
    return taken


def told_apart(records: list[Numbered], name: str) -> Iterator[tuple[object, str, int]]:
    """Each record, what to call its file, and its line. Programs write a whole list on one line."""
    sharing = Counter(line for line, _ in records)
    for number, (line, record) in enumerate(records, 1):
        yield record, f"{name}, record {number}" if sharing[line] > 1 else name, line
