"""JSON Lines that a program wrote, where one bad line must not cost the others."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.domain.text import count
from hiro_pipeline.intake.files import decode
from hiro_pipeline.intake.json_records import json_records

T = TypeVar("T")

_LINE_LIMIT_MB = 16
_NAMED_FAULTS = 10


def read_lines(
    lines: Iterable[tuple[int, bytes]], name: str, convert: Callable[[object, str, int], T]
) -> tuple[list[T], list[str]]:
    """What the good lines hold, and what is wrong with the rest."""
    found: list[T] = []
    faults: list[str] = []
    for number, line in lines:
        try:
            text = decode(line, name, _LINE_LIMIT_MB, number)
            found += [
                convert(record, name, number) for _, record in json_records(text.rstrip(), name, number)
            ]
        except InputError as error:
            faults.append(str(error))
    if (more := len(faults) - _NAMED_FAULTS) > 0:
        faults[_NAMED_FAULTS:] = [f"{name}: {count(more, 'more bad line')}"]
    return found, faults
