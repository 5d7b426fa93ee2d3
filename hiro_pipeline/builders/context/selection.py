"""Sharing a prompt's room among code, tests and the names of what was left out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import groupby, islice

from hiro_pipeline.builders.context.passages import Index, Kind, Passage, identifiers, words
from hiro_pipeline.builders.context.ranking import Clues, Scores, in_order, likeness, rank
from hiro_pipeline.builders.edits.source import Source
from hiro_pipeline.records.text import clip

_LONG_DOCSTRING, _DOCSTRING_START = 8, 3
# What a passage costs beyond its lines: a note on the gap before it, and perhaps a file's heading.
_GAP_BYTES, _FILE_BYTES = 32, 48


_LEADERS = 2
# Code that scores under this share of the best is a distraction, even where there is room for it.
_RELEVANT = 0.15
_SUSPECT, _SUSPECTS = 0.3, 3


@dataclass(frozen=True)
class Excerpt:
    path: str
    text: str


@dataclass
class Excerpts:
    room: int
    sources: dict[str, Source] = field(default_factory=dict)
    shown: dict[str, set[int]] = field(default_factory=dict)

    def add(self, passage: Passage, limit: int, *, briefly: bool = False) -> bool:
        """All of the passage, or if need be all but a long docstring, or nothing."""
        return any(self._take(passage, lines, limit) for lines in _forms(passage)[briefly:])

    def add_around(self, passage: Passage, focus: Iterable[int], limit: int) -> None:
        """As much of the passage as fits, nearest to the lines in focus."""
        centres = [*focus, *passage.heading[:1]] or [passage.lines[0]]
        lines = sorted(_forms(passage)[-1], key=lambda line: min(abs(line - centre) for centre in centres))
        while lines and not self._take(passage, lines, limit):
            del lines[len(lines) * 9 // 10 :]

    def holds(self, passage: Passage) -> bool:
        return self.shown.get(passage.path, set()).issuperset(_forms(passage)[-1])

    def by_file(self) -> list[Excerpt]:
        return [Excerpt(path, _laid_out(self.sources[path], lines)) for path, lines in self.shown.items()]

    def _take(self, passage: Passage, lines: Iterable[int], limit: int) -> bool:
        shown = self.shown.get(passage.path, set())
        new = {*lines, *passage.heading} - shown
        cost = sum(len(passage.source.lines[line].encode()) + 1 for line in new)
        cost += _GAP_BYTES * sum(line - 1 not in new and line - 1 not in shown for line in new)
        cost += 0 if shown else _FILE_BYTES + len(passage.path)
        if cost > min(limit, self.room):
            return False
        self.room -= cost
        self.sources[passage.path] = passage.source
        self.shown[passage.path] = shown | new
        return True


def _forms(passage: Passage) -> list[list[int]]:
    is_long = len(passage.docstring) > _LONG_DOCSTRING
    left_out = passage.docstring[_DOCSTRING_START:-1] if is_long else range(0)
    return [list(passage.lines), [line for line in passage.lines if line not in left_out]]


def _laid_out(source: Source, shown: set[int]) -> str:
    rows = []
    for is_shown, run in groupby(range(len(source.lines)), shown.__contains__):
        numbers = list(run)
        lines = [source.lines[number] for number in numbers]
        if is_shown or len("\n".join(lines)) < _GAP_BYTES:
            rows += lines
        else:
            rows.append(f"[lines {numbers[0] + 1}-{numbers[-1] + 1} not shown]")
    return "\n".join(rows)


@dataclass(frozen=True)
class Context:
    excerpts: Sequence[Excerpt] = ()
    signatures: Sequence[str] = ()
    files: Sequence[str] = ()
    further_files: int = 0
    passages: Sequence[Passage] = ()
    """Those that the excerpts hold."""


def select(index: Index, clues: Clues, wanted: Sequence[Passage], room: int, *, test_share: float) -> Context:
    """`wanted` comes before all else. `test_share` of the room may go to tests that serve as examples."""
    code = rank(index.code, clues)
    tests = _rank_tests(index.tests, clues, code)
    excerpts = Excerpts(room * 88 // 100)
    for passage in [*wanted, *_named_tests(index.tests, clues)]:
        if excerpts.room > room // 4:
            limit = excerpts.room - room // 6
            if not excerpts.add(passage, limit):
                _add_somehow(excerpts, passage, clues, limit)

    kept_for_tests = int(room * test_share) if tests else 0
    best = next(iter(code.values()), 0)
    relevant = [passage for passage, score in code.items() if score >= best * _RELEVANT]
    for passage in relevant[:_LEADERS]:
        _add_somehow(excerpts, passage, clues, (excerpts.room - kept_for_tests) * 3 // 4)
    _add_imports(excerpts, index.code, relevant[:1], room // 12)
    _add_examples(excerpts, index, list(tests)[:3], clues, kept_for_tests)
    for passage in relevant[_LEADERS:]:
        excerpts.add(passage, excerpts.room, briefly=True)

    left_out = [passage for passage in code if passage.signature and not excerpts.holds(passage)]
    signatures = (clip(passage.place + passage.signature, 160) for passage in left_out)
    files = list(dict.fromkeys(passage.path for passage in [*islice(tests, 3), *code, *tests]))
    listed = sorted(_within(files, room * 4 // 100))
    shown = [passage for passage in (*code, *tests) if excerpts.holds(passage)]
    return Context(
        excerpts.by_file(),
        list(_within(signatures, room * 8 // 100)),
        listed,
        len(files) - len(listed),
        shown,
    )


def suspects(index: Index, clues: Clues, wanted: Sequence[Passage], room: int) -> list[Passage]:
    """The few functions that are likeliest to hold the fault, each whole. None if the first does not fit."""
    scores = rank(index.code, clues)
    best = next(iter(scores.values()), 0)
    likely = [passage for passage, score in scores.items() if score >= best * _SUSPECT]
    functions = [
        one for one in dict.fromkeys([*wanted, *likely]) if one.kind is Kind.FUNCTION and one in scores
    ]
    return functions[: len(list(_within((one.text + one.place for one in functions[:_SUSPECTS]), room)))]


def example_test(index: Index, clues: Clues) -> Passage | None:
    return next(iter(_rank_tests(index.tests, clues, rank(index.code, clues))), None)


def _rank_tests(tests: Sequence[Passage], clues: Clues, code: Scores) -> Scores:
    """The best example is a test of the very code that is suspected."""
    suspects = list(islice(code, _LEADERS))
    names = {step for passage in suspects for step in passage.name.split(".")} & set(identifiers(clues.text))
    functions = [one for one in tests if one.kind is Kind.FUNCTION and one.short_name.startswith("test")]
    scores = likeness(functions, " ".join([clues.text, *(passage.place for passage in suspects)]))
    return in_order({test: score + len(names & test.uses) / 2 for test, score in scores.items()})


def _named_tests(tests: Sequence[Passage], clues: Clues) -> list[Passage]:
    """Those that an earlier edit broke. They may hold the old behaviour, and need changing."""
    ids = set(re.findall(r"[^\s,'\"(]+\.py::[\w:]*\w", clues.feedback))
    named = [test for test in tests if f"{test.path}::{test.name.replace('.', '::')}" in ids]
    return [test for test in tests if test in named or clues.frames_in(test)][:4]


def _add_examples(
    excerpts: Excerpts, index: Index, examples: Sequence[Passage], clues: Clues, limit: int
) -> None:
    if not examples or not limit:
        return
    floor = excerpts.room - limit
    first, *others = examples
    _add_somehow(excerpts, first, clues, limit * 3 // 5)
    _add_imports(excerpts, index.tests, [first], (excerpts.room - floor) * 2 // 3)
    nearby = [one for one in index.tests if one.path == first.path or one.path.endswith("conftest.py")]
    helpers = [
        part
        for passage in nearby
        if passage.owner in ("", first.owner) and passage.short_name in {"setUp", "setup_method", *first.uses}
        for part in (passage, *index.members(passage))
    ]
    for passage in [*helpers, *(other for other in others if other.path == first.path)]:
        excerpts.add(passage, excerpts.room - floor, briefly=True)


def _add_somehow(excerpts: Excerpts, passage: Passage, clues: Clues, limit: int) -> None:
    """Whole if it is small, else without a long docstring, else only around its likeliest lines."""
    if not (excerpts.add(passage, limit // 2) or excerpts.add(passage, limit, briefly=True)):
        asked = set(words(clues.text))
        code = [line for line in passage.lines if line not in passage.docstring]
        likeliest = nlargest(3, code, lambda line: len(asked.intersection(words(passage.source.lines[line]))))
        excerpts.add_around(passage, clues.frames_in(passage) or likeliest, limit)


def _add_imports(
    excerpts: Excerpts, passages: Sequence[Passage], users: Sequence[Passage], limit: int
) -> None:
    floor = excerpts.room - limit
    for user in users:
        imports = [one for one in passages if one.kind is Kind.IMPORT and one.path == user.path]
        for passage in sorted(imports, key=lambda one: not one.uses & user.uses):
            excerpts.add(passage, excerpts.room - floor)


def _within(lines: Iterable[str], room: int) -> Iterator[str]:
    for line in lines:
        room -= len(line.encode()) + 2
        if room < 0:
            return
        yield line
