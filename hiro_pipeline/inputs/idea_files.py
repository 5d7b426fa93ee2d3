"""Reading ideas from JSON, JSON Lines, CSV and trackers' exports: all of a file, or none."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from pydantic import Field

from hiro_pipeline.inputs import trackers
from hiro_pipeline.inputs.csv_records import csv_records
from hiro_pipeline.inputs.files import (
    MEGABYTE,
    Allowance,
    Numbered,
    at_most,
    checked_patch,
    decode,
    fault,
    name_of,
    read_bytes,
    read_patch,
    told_apart,
    within_memory,
)
from hiro_pipeline.inputs.json_records import check_nesting, json_records, json_values
from hiro_pipeline.inputs.validation import nearest, usual_names, validate
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.ideas import Idea, Submission
from hiro_pipeline.records.text import count

LIMIT_MB = 64
_LIMIT_IDEAS = _LIMIT_CASES = 100_000
_LIMIT_KEYS = 10_000
# Columns of ordinary sheets, which only look like slips.
_NO_SLIPS = {"raised", "reply", "replies"}

PatchReader = Callable[[str], bytes]


class _WrittenIdea(Idea):
    id: str = Field(default="", max_length=500, coerce_numbers_to_str=True)
    mechanism: str | None = Field(default=None, max_length=500)
    patch: str | None = None
    patch_file: str | None = Field(default=None, max_length=4096)


_KEYS = tuple(_WrittenIdea.model_fields)


def make_idea(**fields: object) -> Idea:
    """A field that is None or empty takes its default."""
    check_nesting(fields, "idea", None)
    return validate(Idea, _given(fields), "idea", None)


def read_ideas(path: Path, say: Callable[[str], None] = lambda news: None) -> list[Submission]:
    """`say` is told of the rows that were left out, and of those that are private."""
    name = name_of(path)
    reader = IdeaReader(name, cache(lambda file: _patch_beside(path, file)))
    with within_memory(name):
        submissions = reader.whole(_records(decode(read_bytes(path, LIMIT_MB), name, LIMIT_MB), name))
    for line in reader.news:
        say(line)
    return submissions


def _no_patch_files(name: str) -> bytes:
    raise InputError("patch_file works only in a file that is imported; give the diff itself as patch")


def submission_from(
    record: object, name: str, line: int, read_patch_file: PatchReader = _no_patch_files
) -> Submission:
    return _submission(_fields_of(record, name, line), name, line, read_patch_file)


class IdeaReader:
    """Reads the records of one source, within the limits on them all."""

    def __init__(self, name: str, read_patch_file: PatchReader = _no_patch_files) -> None:
        self._name, self._read_patch_file = name, read_patch_file
        self._ideas = Allowance(_LIMIT_IDEAS, f"{_LIMIT_IDEAS:,} ideas")
        self._cases = Allowance(_LIMIT_CASES, f"{_LIMIT_CASES:,} cases")
        self._patches = Allowance(LIMIT_MB * MEGABYTE, f"{LIMIT_MB} MB of patches")
        self._key_names = Allowance(_LIMIT_KEYS, f"{_LIMIT_KEYS:,} different keys")
        self._keys: set[str] = set()
        self._settled = self._private = 0

    @property
    def news(self) -> Iterator[str]:
        if self._settled:
            yield f"{self._name}: left out {count(self._settled, 'row')} (closed, done or a pull request)"
        if self._private:
            yield f"{self._name}: took {count(self._private, 'row')} as private (confidential or the like)"

    def of_output(self, content: bytes) -> list[Submission]:
        with within_memory(self._name):
            return self.whole(_records(decode(content, self._name, LIMIT_MB), self._name))

    def whole(self, records: list[Numbered]) -> list[Submission]:
        return list(filter(None, (self.one(*placed) for placed in told_apart(records, self._name))))

    def one(self, record: object, name: str, line: int) -> Submission | None:
        """None for a public issue that needs no work."""
        self._ideas.spend(1, name, line)
        if isinstance(record, dict) and (new := record.keys() - self._keys):
            self._key_names.spend(len(new), name, line)
            self._keys |= new
        fields = _fields_of(record, name, line)
        cases = (fields.get(key) for key in ("replay", "peers"))
        self._cases.spend(sum(len(listed) for listed in cases if isinstance(listed, list)), name, line)
        if any(key not in _KEYS for key in fields) and trackers.is_settled(fields):
            self._settled += 1
            return _settled(fields, name, line)
        submission = _submission(fields, name, line, self._read_patch_file, isinstance(record, _Row))
        self._patches.spend(len(submission.patch or b""), name, line)
        self._private += submission.idea.private and fields.get("private") is not True
        return submission


class _Row(dict[str, object]):
    """Of a table, where other columns than ours are usual."""


def _records(text: str, name: str) -> list[Numbered]:
    start, suffix = re.search(r"\S", text), Path(name).suffix.lower()
    if not start:
        raise fault(name, None, "is empty")
    if suffix in (".json", ".jsonl", ".ndjson") or (start[0] in "[{" and suffix not in (".csv", ".tsv")):
        return at_most(_LIMIT_IDEAS, "ideas", json_records(text, name, under=trackers.LISTED_UNDER), name)
    return at_most(_LIMIT_IDEAS, "ideas", _from_cells(csv_records(text, name, _KEYS), name), name)


def _from_cells(rows: Iterable[tuple[int, dict[str, str]]], name: str) -> Iterator[Numbered]:
    values = json_values()
    for line, row in rows:
        values.spend(len(row), name, line)
        fields = _Row({key: cell if key == "patch" else cell.strip() for key, cell in row.items()})
        for key in row.keys() & {"replay", "peers"}:
            fields[key] = [
                case for _, case in json_records(row[key], f"{name}, column {key}", line, values=values)
            ]
        yield line, fields


def _fields_of(record: object, name: str, line: int) -> dict[str, object]:
    if not isinstance(record, dict):
        raise fault(name, line, 'an idea must be an object, such as {"title": "…"}')
    if isinstance(inner := record.get("fields"), dict):
        record = {**inner, **record}
    return _given(dict(zip(_our_names(tuple(record)), record.values(), strict=True)))


def _submission(
    fields: dict[str, object], name: str, line: int, read_patch_file: PatchReader, is_row: bool = False
) -> Submission:
    if fields.keys() - _KEYS or "private" in fields:
        fields = {**fields, "private": trackers.is_private(fields)}
    if is_row or any(map(trackers.is_a_trackers, fields)):
        fields = _without_foreign_keys(trackers.with_issue_fields(fields), fields)
    written = validate(_WrittenIdea, fields, name, line)
    idea = Idea.model_construct(**{key: getattr(written, key) for key in Idea.model_fields})
    try:
        return Submission(idea=idea, patch=_patch(written, read_patch_file))
    except (InputError, ValueError) as error:
        raise fault(name, line, str(error)) from None


def _settled(fields: dict[str, object], name: str, line: int) -> Submission | None:
    if trackers.is_private(fields):
        words = {key: value for key, value in fields.items() if key not in ("peers", "patch", "patch_file")}
        # A row that is not valid cannot have been queued, and is no reason to refuse the open ones.
        with suppress(InputError):
            idea = _submission(words, name, line, _no_patch_files, is_row=True).idea
            return Submission(idea=idea, settled=True)
    return None


@lru_cache(maxsize=64)
def _our_names(keys: tuple[str, ...]) -> list[str]:
    """Two keys that would get one name stay as they are written."""
    names = usual_names(keys)
    shared = {name for name, times in Counter(names).items() if times > 1}
    return [key if name in shared or not name else name for key, name in zip(keys, names, strict=True)]


def _without_foreign_keys(fields: Mapping[str, object], written: Mapping[str, object]) -> dict[str, object]:
    """Trackers export more than we need. What looks like a slip for one of our keys stays, to be refused."""
    return {
        key: value
        for key, value in fields.items()
        if key in _KEYS or ((meant := _slip_for(key)) and meant not in written)
    }


@lru_cache(maxsize=_LIMIT_KEYS)
def _slip_for(key: str) -> str | None:
    return None if key in _NO_SLIPS or trackers.is_a_trackers(key) else nearest(key, _KEYS, 0.82)


def _patch_beside(ideas: Path, name: str) -> bytes:
    file = ideas.absolute().parent / name.replace("\\", "/")
    # Reading a pipe or a terminal could wait for ever.
    if os.path.exists(file) and not file.is_file():  # noqa: PTH110 (Path.exists raises on a long name)
        raise fault(str(file), None, "is not a plain file")
    return read_patch(file)


def _patch(written: _WrittenIdea, read_patch_file: PatchReader) -> bytes | None:
    if written.patch and written.patch_file:
        raise InputError("give patch or patch_file, not both")
    if written.patch_file:
        return read_patch_file(written.patch_file)
    return checked_patch(written.patch.encode(), "patch") if written.patch else None


def _given(fields: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value not in (None, "")}
