"""JSON Lines that a program wrote, where one bad line must not cost the others."""

from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.domain.text import count
from hiro_pipeline.intake.files import Allowance, Spent, decode
from hiro_pipeline.intake.json_records import RECORD_LIMIT_MB, json_records

T = TypeVar("T")

_NAMED_FAULTS, _MOST_FAULTS = 10, 10_000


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
