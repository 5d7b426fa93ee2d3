"""Which lines of two versions are the same line. difflib alone takes the square of a file's length."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

Match = tuple[int, int]

_LONGEST_FOR_DIFFLIB = 100


def matches(before: Sequence[str], after: Sequence[str]) -> Iterator[Match]:
    """As a patience diff: lines that each side has just once are anchors, and cut the rest into gaps."""
    old_start = new_start = 0
    for old_end, new_end in [*_anchors(before, after), (len(before), len(after))]:
        for old, new in _in_a_gap(before[old_start:old_end], after[new_start:new_end]):
            yield old_start + old, new_start + new
        if old_end < len(before):
            yield old_end, new_end
        old_start, new_start = old_end + 1, new_end + 1


def _anchors(before: Sequence[str], after: Sequence[str]) -> list[Match]:
    """The longest run of unique lines that keeps its order."""
    olds, news = Counter(before), Counter(after)
    places = {line: place for place, line in enumerate(after) if olds[line] == news[line] == 1}
    tails: list[Match] = []
    previous: dict[Match, Match] = {}
    for match in ((old, places[line]) for old, line in enumerate(before) if line in places):
        length = bisect_left(tails, match[1], key=lambda tail: tail[1])
        if length:
            previous[match] = tails[length - 1]
        tails[length : length + 1] = [match]
    run = tails[-1:]
    while run and run[-1] in previous:
        run.append(previous[run[-1]])
    return run[::-1]


def _in_a_gap(before: Sequence[str], after: Sequence[str]) -> Iterator[Match]:
    if max(len(before), len(after)) > _LONGEST_FOR_DIFFLIB:
        yield from _in_step(before, after)
    elif before and after:
        blocks = SequenceMatcher(None, before, after).get_matching_blocks()
        yield from ((old + step, new + step) for old, new, size in blocks for step in range(size))


def _in_step(before: Sequence[str], after: Sequence[str]) -> Iterator[Match]:
    """Where two lines differ, the one that its side has more of to spare is the edit."""
    spare = Counter(before)
    spare.subtract(after)
    old = new = 0
    while old < len(before) and new < len(after):
        if before[old] == after[new]:
            yield old, new
            old, new = old + 1, new + 1
        elif spare[before[old]] >= -spare[after[new]]:
            spare[before[old]] -= 1
            old += 1
        else:
            spare[after[new]] += 1
            new += 1
