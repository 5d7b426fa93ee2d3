"""Reading a patch."""

import re
from email import message_from_bytes
from email.policy import default
from pathlib import Path

from hiro_pipeline.intake.files import check_size, fault, name_of, read_bytes

_LIMIT_MB = 16
_DIFF = re.compile(rb"^(\xef\xbb\xbf)?(diff --git |--- .*\n\+\+\+ .*\n@@ -\d)", re.MULTILINE)


def read_patch(path: Path) -> bytes:
    return checked_patch(read_bytes(path, _LIMIT_MB), name_of(path))


def message_of(patch: bytes) -> str:
    """The words before each diff. `git format-patch` writes them as mail, and may encode the subject."""
    mails = re.split(rb"^From [0-9a-f]{40,} .*\n", patch, flags=re.MULTILINE)
    prefaces = [re.split(rb"^(?:diff |--- )", mail, maxsplit=1, flags=re.MULTILINE)[0] for mail in mails]
    subjects = [message_from_bytes(preface, policy=default).get("Subject", "") for preface in prefaces]
    return "\n".join([*subjects, *(preface.decode(errors="replace") for preface in prefaces)]).strip()


def checked_patch(content: bytes, name: str) -> bytes:
    check_size(content, name, _LIMIT_MB)
    if not content.strip():
        raise fault(name, None, "is empty; `git diff HEAD` also shows the changes that are staged")
    if not _DIFF.search(content):
        remedy = "make one with `git diff --no-color --output=FILE` or `diff -u`, and not in UTF-16"
        raise fault(name, None, f"holds no unified diff; {remedy}")
    return content
