"""Reading cases: a suite of them, or those that a running service has logged."""

import glob
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hiro_pipeline.inputs.files import (
    MEGABYTE,
    Allowance,
    at_most,
    decode,
    fault,
    name_of,
    read_bytes,
    told_apart,
    within_memory,
)
from hiro_pipeline.inputs.json_records import json_records, json_values, read_lines
from hiro_pipeline.inputs.validation import validate
from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.text import clip, folded, name_some

_LIMIT_MB = 64
_LIMIT_CASES = 100_000


_NEWEST_LINES, _NEWEST_MB = 10_000, 16
_LOGGED_CASES, _LOGGED_MB = 100_000, 64


def read_cases(path: Path) -> tuple[Case, ...]:
    if cases := parse_cases(read_bytes(path, _LIMIT_MB), name_of(path)):
        return cases
    raise fault(name_of(path), None, "holds no cases")


def parse_cases(content: bytes, name: str) -> tuple[Case, ...]:
    with within_memory(name):
        return _with_one_spelling(_cases_in(content, name))


def _cases_in(content: bytes, name: str) -> list[Case]:
    cases: list[Case] = []
    lines_by_id: dict[str, int] = {}
    records = json_records(decode(content, name, _LIMIT_MB), name)
    for fields, place, line in told_apart(at_most(_LIMIT_CASES, "cases", records, name), name):
        case = validate(Case, fields, place, line)
        if case.id and case.id in lines_by_id:
            raise fault(
                place, line, f"the id {clip(case.id, 60)} is already used on line {lines_by_id[case.id]}"
            )
        lines_by_id[case.id] = line
        cases.append(case)
    return cases


def _with_one_spelling(cases: list[Case]) -> tuple[Case, ...]:
    """`Billing` and `billing ` are one category, under the commoner name."""
    spellings = [name for name, _ in Counter(case.category for case in cases).most_common()]
    usual = {folded(name): name for name in reversed(spellings)}
    renamed = {name: usual[folded(name)] for name in spellings}
    return tuple(case.model_copy(update={"category": renamed[case.category]}) for case in cases)


def log_files(patterns: Sequence[str], root: Path) -> dict[str, list[str]]:
    # Path.glob refuses the absolute patterns that logs often need.
    return {pattern: glob.glob(pattern, root_dir=root, recursive=True) for pattern in patterns}  # noqa: PTH207


@dataclass(frozen=True)
class Sighted:
    case: Case
    private: bool
    sightings: tuple[str, ...]


def logged_cases(patterns: Sequence[str], root: Path) -> tuple[list[Sighted], list[str]]:
    """The newest come first, in case there is no room or time for them all."""
    found = log_files(patterns, root)
    sighted: list[Sighted] = []
    faults = [f"no file matches {pattern} in discovery.logs" for pattern, names in found.items() if not names]
    names = sorted({name for names in found.values() for name in names if (root / name).is_file()})
    names.sort(key=lambda name: _written_at(root / name), reverse=True)
    values, cases, size = json_values(), Allowance(_LOGGED_CASES, f"{_LOGGED_CASES:,} cases in all logs"), 0
    for place, name in enumerate(names):
        if size >= _LOGGED_MB * MEGABYTE:
            faults.append(
                f"{name_some(names[place:])}: not read, as newer logs fill the limit of {_LOGGED_MB} MB"
            )
            break
        try:
            lines = _newest_lines(root / name)
        except OSError as error:
            faults.append(f"{name}: cannot be read: {error.strerror}")
            continue
        if lines is None:
            faults.append(f"{name}: its last line is longer than the limit of {_NEWEST_MB} MB")
            continue
        size += sum(len(line) for _, line in lines)
        seen, bad_lines = read_lines(lines, name, partial(_sighted, cases), values)
        sighted += seen
        faults += bad_lines
    return sighted, faults


def _written_at(file: Path) -> float:
    try:
        return file.stat().st_mtime
    except OSError:
        return 0


def _newest_lines(file: Path) -> list[tuple[int, bytes]] | None:
    """With their numbers, the last first. None where the end of the file holds no whole line."""
    with file.open("rb") as log:
        start = max(0, os.fstat(log.fileno()).st_size - _NEWEST_MB * MEGABYTE)
        before = sum(log.read(min(MEGABYTE, start - at)).count(b"\n") for at in range(0, start, MEGABYTE))
        tail = log.read(_NEWEST_MB * MEGABYTE).removesuffix(b"\n")
    lines = tail.rsplit(b"\n", _NEWEST_LINES)
    whole = lines[1:] if start or len(lines) > _NEWEST_LINES else lines
    last = before + tail.count(b"\n") + 1
    return [(last - age, line) for age, line in enumerate(reversed(whole))] or None


def _sighted(cases: Allowance, record: object, name: str, line: int) -> Sighted:
    cases.spend(1, name, line)
    case = validate(Case, record, name, line)
    # Without the file's name, which changes when the log is rotated.
    return Sighted(case, private=True, sightings=(sha256(f"{line} {case.digest()}"),))
