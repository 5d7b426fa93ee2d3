"""Small helpers for the sentences that gates and commands write."""

from collections.abc import Iterable, Mapping

_SHORTEST_SECRET = 8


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


def printable(text: str) -> str:
    """Spell out control characters, so that outside text cannot drive a terminal."""
    return "".join(
        char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1]
        for char in text.replace("\r\n", "\n")
    )


def redact(text: str, secrets: Mapping[str, str]) -> str:
    """Put each secret's name in its place. A short value is a placeholder, and may be a common word."""
    for name, value in secrets.items():
        if len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, f"[{name}]")
    return text
