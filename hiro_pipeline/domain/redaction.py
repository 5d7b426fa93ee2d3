"""The one redaction: values that must not leave, replaced by their names in any text or record."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os.path import commonprefix
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel

from hiro_pipeline.domain.text import folded

R = TypeVar("R", bound=BaseModel)

URL_PASSWORD = re.compile(r"(?<=://)([^\s/:@'\"]{0,200}):([^\s/'\"]{1,200})(?=@[\w\[])")
_SHORTEST_END, _TELLING_END = 4, 12
_ELLIPSES = ("...", "…", " …")
_PROSE = re.compile(r"title|body|notes?|reason|detail|summary|prompt|answer|output|cause|text|\w+_excerpt")
"""The fields that hold free text. The others are names, digests and data, on which decisions rest."""
_DATA = ("policy", "replay", "peers", "public")


@dataclass(frozen=True)
class Redaction:
    names: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By each value, the name that stands in for it."""

    def mask(self, text: str) -> str:
        """Also where a value is escaped, or was cut short at either end."""
        spans, backwards, size = [], text[::-1], len(text)
        for form, name in self._forms.items():
            spans += [(start, end, name) for start, end in _beginnings(form, text)]
            spans += [(size - end, size - start, name) for start, end in _beginnings(form[::-1], backwards)]
        parts, done = [], 0
        for start, end, name in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= done:
                parts += [text[done:start], f"[{name}]"]
            done = max(done, end)
        return "".join([*parts, text[done:]])

    def found_in(self, text: str) -> set[str]:
        """The values that it holds whole, however they are escaped, spaced or capitalised."""
        plain = folded(text)
        return {value for value in self.names if any(folded(form) in plain for form in _spellings(value))}

    def prose(self, text: str) -> str:
        """For text that is kept or shown. Code is spared this: a URL in it may be a test's own data."""
        return URL_PASSWORD.sub(_without_password, self.mask(text))

    def record(self, record: R) -> R:
        """With all its free text masked, however deep it lies."""
        fields = {name: self._within(value, name) for name, value in record if name not in _DATA}
        changed = {name: value for name, value in fields.items() if value != getattr(record, name)}
        return record.model_copy(update=changed) if changed else record

    def _within(self, value: Any, name: str) -> Any:
        if isinstance(value, BaseModel):
            return self.record(value)
        if isinstance(value, tuple):
            return tuple(self._within(item, name) for item in value)
        return self.prose(value) if type(value) is str and _PROSE.fullmatch(name) else value

    @cached_property
    def _forms(self) -> dict[str, str]:
        return {form: name for value, name in self.names.items() for form in _spellings(value)}


def _spellings(value: str) -> set[str]:
    raw = value.encode(errors="replace")
    return {value, repr(value)[1:-1], repr(raw)[2:-1], json.dumps(value)[1:-1], quote(raw, safe="")}


def _beginnings(value: str, text: str) -> Iterator[tuple[int, int]]:
    """Where the value stands whole, or as much of its beginning as chance would not give."""
    # An address or a path begins and ends like many others.
    telling = len(value) if value.count("/") > 1 else min(len(value), _TELLING_END)
    start = -1
    while (start := text.find(value[:_SHORTEST_END], start + 1)) >= 0:
        end = start + len(commonprefix([value, text[start : start + len(value)]]))  # noqa: RUF071
        if end - start >= telling or text.startswith(_ELLIPSES, end):
            yield start, end


def _without_password(found: re.Match[str]) -> str:
    return found[0] if found[2].startswith("[") and found[2].endswith("]") else f"{found[1]}:[password]"
