"""Spotting a result that would satisfy any assertion of equality."""

from __future__ import annotations

from itertools import islice
from typing import Any

_HONEST = (type(None), bool, int, float, str, bytes)
# A pair of each common type, since a value may equal everything of one type only.
_STRANGERS = (
    (object(), object()),
    ("\0one", "\0other"),
    (b"\0one", b"\0other"),
    (-7_340_033, 7_340_033),
    (-7_340_033.5, 7_340_033.5),
    (["\0one"], ["\0other"]),
    (("\0one",), ("\0other",)),
    ({"\0": "one"}, {"\0": "other"}),
)


def equals_anything(value: Any, depth: int = 3) -> bool:
    """Whether it, or something in it, claims to equal two things that differ from each other."""
    if type(value) in _HONEST:
        return False
    if type(value) in (list, tuple, dict):
        items = value.values() if type(value) is dict else value
        return depth > 0 and any(equals_anything(item, depth - 1) for item in islice(items, 50))
    return any(_equal(value, one) and _equal(value, other) for one, other in _STRANGERS)


def _equal(value: Any, stranger: object) -> bool:
    try:
        answer = value == stranger
    except Exception:
        return False
    # Not mere truth: query builders answer == with an expression.
    return type(answer) in (bool, int, float) and bool(answer)
