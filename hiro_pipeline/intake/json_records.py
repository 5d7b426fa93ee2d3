"""The records of a JSON or JSON Lines file, each with the line that it starts on."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from hiro_pipeline.domain.text import clip
from hiro_pipeline.intake.files import Numbered, fault

_NESTING_LIMIT = 64
_TOO_DEEP = f"is nested deeper than the limit of {_NESTING_LIMIT} levels"
_SPACE = re.compile(r"[\s\ufeff]*")
_UNSTORABLE = re.compile(r"[\ud800-\udfff]")


def json_records(
    text: str, name: str, first_line: int = 1, *, under: str | None = None
) -> Iterator[Numbered]:
    """Values follow one another. A list stands for its items, as does an object with one `under` a key."""
    reader = _Reader(text, name, first_line)
    while reader.peek():
        if reader.take("["):
            yield from reader.rest_of_list()
            continue
        start = reader.position
        line, record = reader.record()
        if isinstance(record, dict) and isinstance(record.get(under), list):
            yield from replace(reader, line=line, position=start).list_under(under)
        else:
            yield line, record


def check_nesting(value: object, name: str, line: int | None) -> None:
    level = [value]
    for _ in range(_NESTING_LIMIT + 1):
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

    def record(self) -> Numbered:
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
        check_nesting(value, self.name, line)
        self._move_to(end)
        return line, value

    def rest_of_list(self) -> Iterator[Numbered]:
        while not self.take("]"):
            yield self.record()
            if not self.take(",") and self.peek() != "]":
                raise fault(
                    self.name, self.line, "is not valid JSON: the list lacks a comma or its closing ]"
                )

    def list_under(self, key: str | None) -> Iterator[Numbered]:
        """Walks again through an object that is known to hold it, for the lines of its items."""
        self.take("{")
        while self.record()[1] != key:
            self.take(":")
            self.record()
            self.take(",")
        self.take(":")
        self.take("[")
        return self.rest_of_list()

    def _move_to(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position
