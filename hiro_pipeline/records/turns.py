"""Sharing a limited budget among several sources."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import TypeVar

Item = TypeVar("Item")


def round_robin(sources: Iterable[Iterable[Item | None]]) -> Iterator[Item]:
    """One of each in turn, so that a long source crowds out no other. None passes its turn."""
    return (item for turn in zip_longest(*sources) for item in turn if item)
