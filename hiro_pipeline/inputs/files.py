"""Reading a file that a person names, within a limit."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from email import message_from_bytes
from email.policy import default
from itertools import islice
from pathlib import Path
from typing import TypeVar

from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.text import clip, one_line

T = TypeVar("T")

MEGABYTE = 2**20
_STANDARD_INPUT = Path("-")

Numbered = tuple[int, object]
"""A record, and the line that it starts on."""


_LIMIT_MB = 16
_DIFF = re.compile(rb"^(\xef\xbb\xbf)?(diff --git |--- .*\n\+\+\+ .*\n@@ -\d)", re.MULTILINE)


class Spent(InputError):
    """A limit on a whole source is reached, so that reading on is of no use."""


@dataclass
class Allowance:
    left: int
    limit: str

    def spend(self, amount: int, name: str, line: int | None) -> None:
        if amount > self.left:
            raise Spent(str(fault(name, line, f"holds more than the limit of {self.limit}")))
        self.left -= amount


def fault(name: str, line: int | None, cause: str) -> InputError:
    return InputError(one_line(clip(f"{name}, line {line}: {cause}" if line else f"{name}: {cause}", 1000)))


@contextmanager
def within_memory(name: str) -> Iterator[None]:
    """The limits keep a file within 2 GB, but a process may have been given less."""
    try:
        yield
    except MemoryError:
        raise fault(name, None, "needs more memory than there is; split it into smaller files") from None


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
        # As bytes, since one wide character makes each copy of a text four times the size.
        return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n").decode("utf-8-sig")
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
    """Each record, what to call its file, and its line. Programs write a whole list on one line.

    It empties the list as it goes, to make room for what the records become.
    """
    sharing = Counter(line for line, _ in records)
    records.reverse()
    for number in range(1, len(records) + 1):
        line, record = records.pop()
        yield record, f"{name}, record {number}" if sharing[line] > 1 else name, line


def read_patch(path: Path) -> bytes:
    return checked_patch(read_bytes(path, _LIMIT_MB), name_of(path))


def message_of(patch: bytes) -> str:
    """The words before each diff. `git format-patch` writes them as mail, and may encode the subject."""
    mails = re.split(rb"^From [0-9a-f]{40,} .*\n", patch, flags=re.MULTILINE)
    prefaces = [re.split(rb"^(?:diff |--- )", mail, maxsplit=1, flags=re.MULTILINE)[0] for mail in mails]
    subjects = [message_from_bytes(preface, policy=default).get("Subject", "") for preface in prefaces]
    return "\n".join([*subjects, *(preface.decode(errors="replace") for preface in prefaces)]).strip()


def mail_summary(patch: bytes) -> str:
    """The subject and the text that `git format-patch` put before the first diff, if it did."""
    preface = re.split(rb"^(?:diff |---)", patch, maxsplit=1, flags=re.MULTILINE)[0]
    subject = re.sub(r"^\[[^\]]*\]\s*", "", message_from_bytes(preface, policy=default).get("Subject", ""))
    text = re.split(rb"\r?\n\r?\n", preface, maxsplit=1)[1:]
    prose = re.sub(r"(?m)^[\w-]+-by: .*", "", b"".join(text).decode(errors="replace"))
    return clip(one_line(f"{subject.rstrip('.')}. {prose}"), 2000) if subject else ""


def checked_patch(content: bytes, name: str) -> bytes:
    check_size(content, name, _LIMIT_MB)
    if not content.strip():
        raise fault(name, None, "is empty; `git diff HEAD` also shows the changes that are staged")
    if not _DIFF.search(content):
        remedy = "make one with `git diff --no-color --output=FILE` or `diff -u`, and not in UTF-16"
        raise fault(name, None, f"holds no unified diff; {remedy}")
    return content
