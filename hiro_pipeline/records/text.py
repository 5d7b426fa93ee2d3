"""Small helpers for the sentences that gates and commands write."""

import re
import unicodedata
from collections.abc import Iterable

# Wide and unbreakable spaces, and the joiners that emoji and some scripts need, are ordinary text.
_UNUSUAL = re.compile(r"[^\n\t -~\xa0\u2000-\u200a\u200c\u200d\u202f\u3000]")


def clip(text: str, limit: int) -> str:
    """Shorten from the middle: both the start and the end of a log tend to matter."""
    if len(text) <= limit:
        return text
    kept = limit - 3
    return f"{text[: kept - kept // 2]} … {text[len(text) - kept // 2 :]}"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def name_some(names: Iterable[str], limit: int = 3) -> str:
    listed = list(names)
    more = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + more


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def folded(text: str) -> str:
    """Equal for texts that differ only in letter case, spacing, or the way an accent is stored."""
    return unicodedata.normalize("NFKC", one_line(text)).casefold()


def printable(text: str) -> str:
    """Spell out control characters, so that outside text cannot drive a terminal."""
    return _UNUSUAL.sub(
        lambda found: found[0] if found[0].isprintable() else ascii(found[0])[1:-1],
        text.replace("\r\n", "\n"),
    )


def duration(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
