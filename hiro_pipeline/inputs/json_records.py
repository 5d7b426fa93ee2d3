"""The records of a JSON or JSON Lines file, each with the line that it starts on."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

from hiro_pipeline.inputs.files import MEGABYTE, Allowance, Numbered, Spent, decode, fault
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.text import clip, count

RECORD_LIMIT_MB = 20
_VALUES_LIMIT, _RECORD_LIMIT_VALUES = 2_000_000, 250_000
_NESTING_LIMIT = 64
_TOO_DEEP = f"is nested deeper than the limit of {_NESTING_LIMIT} levels"
_SPACE = re.compile(r"[\s\ufeff]*")
_UP_TO_A_VALUE = re.compile(r'(?=.)(?:[^",\[{]++|"(?:[^"\\]++|\\.)*+"?)*+.?', re.DOTALL)
_NAMES_OF_A_TITLE = {"title", "summary", "subject"}
_UNSTORABLE = re.compile(r"[\ud800-\udfff]")


T = TypeVar("T")

_NAMED_FAULTS, _MOST_FAULTS = 10, 10_000


def json_records(
    text: str,
    name: str,
    first_line: int | None = None,
    *,
    under: Collection[str] = (),
    values: Allowance | None = None,
) -> Iterator[Numbered]:
    """Values follow one another. A list stands for its items, as does an object with one `under` a key."""
    (values or json_values()).spend(_count_values(text), name, first_line)
    reader = _Reader(text, name, first_line or 1)
    while reader.peek():
        yield from reader.records(under)


def json_values() -> Allowance:
    """Once read, an empty list takes thirty times the room that it does in a file."""
    return Allowance(_VALUES_LIMIT, f"{_VALUES_LIMIT:,} values")


def _count_values(text: str) -> int:
    """Without building them, and no further than the limit."""
    return sum(1 for _ in islice(_UP_TO_A_VALUE.finditer(text), _VALUES_LIMIT + 1))


def _path_to_list(value: object, under: Collection[str]) -> list[str] | None:
    if isinstance(value, list):
        return []
    # An idea may have a field of such a name too.
    if isinstance(value, dict) and (
        "ideas" in value or _NAMES_OF_A_TITLE.isdisjoint(key[:10].lower() for key in value)
    ):
        for key in under:
            if (
                rest := _path_to_list(value.get(key), [other for other in under if other != key])
            ) is not None:
                return [key, *rest]
    return None


def check_nesting(value: object, name: str, line: int | None) -> None:
    level, size = [value], 0
    for _ in range(_NESTING_LIMIT + 1):
        if (size := size + len(level)) > _RECORD_LIMIT_VALUES:
            raise fault(
                name,
                line,
                f"has more than the limit of {_RECORD_LIMIT_VALUES:,} keys and values in one record",
            )
        if any(isinstance(item, str) and _UNSTORABLE.search(item) for item in level):
            raise fault(name, line, "holds text that is not Unicode, such as half of a \\u pair")
        if not (level := [part for item in level for part in _parts(item)]):
            return
    raise fault(name, line, _TOO_DEEP)


def _parts(value: object) -> list[object]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    return value if isinstance(value, list) else []


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(fields := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {clip(key, 60)} is given twice")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


@dataclass
class _Reader:
    text: str
    name: str
    line: int
    position: int = 0

    def peek(self) -> str:
        space = _SPACE.match(self.text, self.position)
        assert space
        self._move_to(space.end())
        return self.text[self.position : self.position + 1]

    def take(self, mark: str) -> bool:
        if found := self.peek() == mark:
            self.position += 1
        return found

    def records(self, under: Collection[str]) -> Iterator[Numbered]:
        if self.take("["):
            yield from self.rest_of_list()
            return
        start = self.position
        line, value = self.value()
        if under and (path := _path_to_list(value, under)):
            del value
            yield from replace(self, line=line, position=start).list_under(path)
        else:
            yield self._checked(start, line, value)

    def value(self) -> Numbered:
        self.peek()
        line = self.line
        try:
            value, end = _DECODER.raw_decode(self.text, self.position)
        except json.JSONDecodeError as error:
            found_on = line + self.text.count("\n", self.position, error.pos)
            place = f"column {error.colno}" if found_on == line else f"line {found_on}, column {error.colno}"
            cause = f"is not valid JSON: {error.msg.removesuffix(' at')} at {place}"
            if self.text.startswith(("//", "/*", "#", "```"), error.pos):
                cause += "; remove the comment or code fence"
            raise fault(self.name, line, cause) from None
        except ValueError as error:
            raise fault(self.name, line, str(error).partition(";")[0]) from None
        except RecursionError:
            raise fault(self.name, line, _TOO_DEEP) from None
        self._move_to(end)
        return line, value

    def rest_of_list(self) -> Iterator[Numbered]:
        while not self.take("]"):
            yield self._checked(self.position, *self.value())
            if not self.take(",") and self.peek() != "]":
                raise fault(
                    self.name, self.line, "is not valid JSON: the list lacks a comma or its closing ]"
                )

    def list_under(self, path: list[str]) -> Iterator[Numbered]:
        """Walks again through an object that is known to hold it, for the lines of its items."""
        for key in path:
            self.take("{")
            while self.value()[1] != key:
                self.take(":")
                self.value()
                self.take(",")
            self.take(":")
        self.take("[")
        return self.rest_of_list()

    def _checked(self, start: int, line: int, record: object) -> Numbered:
        if self.position - start > RECORD_LIMIT_MB * MEGABYTE:
            raise fault(self.name, line, f"has a record larger than the limit of {RECORD_LIMIT_MB} MB")
        check_nesting(record, self.name, line)
        return line, record

    def _move_to(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position


def read_lines(
    lines: Iterable[tuple[int, bytes]],
    name: str,
    convert: Callable[[object, str, int], T | None],
    values: Allowance,
    under: Collection[str] = (),
) -> tuple[list[T], list[str]]:
    """What the good lines hold, and what is wrong with the rest. It stops at a limit on them all."""
    found: list[T] = []
    bad: list[tuple[int, str]] = []
    stop = []
    for number, line in lines:
        try:
            text = decode(line, name, RECORD_LIMIT_MB, number).rstrip()
            records = json_records(text, name, number, under=under, values=values)
            found += filter(None, [convert(record, name, number) for _, record in records])
        except Spent as error:
            stop = [f"{error}; the rest is not read"]
        except InputError as error:
            bad.append((number, str(error)))
        if len(bad) > _MOST_FAULTS:
            stop = [f"{name}: has more than {_MOST_FAULTS:,} bad lines; the rest is not read"]
        if stop:
            break
    faults = [fault for _, fault in sorted(bad)]
    if (more := len(faults) - _NAMED_FAULTS) > 0:
        faults[_NAMED_FAULTS:] = [f"{name}: {count(more, 'more bad line')}"]
    return found, faults + stop
