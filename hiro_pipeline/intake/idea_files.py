"""Reading ideas from JSON, JSON Lines, CSV and GitHub's issue lists: all of a file, or none."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from pathlib import Path

from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.domain.ideas import Idea, Submission
from hiro_pipeline.intake.csv_records import csv_records
from hiro_pipeline.intake.files import Numbered, at_most, decode, fault, name_of, read_bytes, told_apart
from hiro_pipeline.intake.github_issues import ISSUE_FIELDS, with_issue_fields
from hiro_pipeline.intake.json_records import check_nesting, json_records
from hiro_pipeline.intake.key_names import usual_names
from hiro_pipeline.intake.patch_files import checked_patch, read_patch
from hiro_pipeline.intake.validation import nearest, validate

_LIMIT_MB = 256
_LIMIT_IDEAS = 250_000

PatchReader = Callable[[str], bytes]


class _WrittenIdea(Idea):
    patch: str | None = None
    patch_file: str | None = None


_KEYS = tuple(_WrittenIdea.model_fields)


def make_idea(**fields: object) -> Idea:
    """A field that is None or empty takes its default."""
    check_nesting(fields, "idea", None)
    return validate(Idea, _given(fields), "idea", None)


def read_ideas(path: Path) -> list[Submission]:
    beside_it = cache(lambda name: read_patch(path.absolute().parent / name.replace("\\", "/")))
    name = name_of(path)
    records = _records(decode(read_bytes(path, _LIMIT_MB), name, _LIMIT_MB), name)
    return [submission_from(*placed, beside_it) for placed in told_apart(records, name)]


def _no_patch_files(name: str) -> bytes:
    raise InputError("patch_file works only in a file that is imported; give the diff itself as patch")


def submission_from(
    record: object, name: str, line: int, read_patch_file: PatchReader = _no_patch_files
) -> Submission:
    if not isinstance(record, dict):
        raise fault(name, line, 'an idea must be an object, such as {"title": "…"}')
    fields = _given(dict(zip(_our_names(tuple(record)), record.values(), strict=True)))
    if fields.keys() & ISSUE_FIELDS:
        fields = _without_foreign_keys(with_issue_fields(fields))
    written = validate(_WrittenIdea, fields, name, line)
    idea = Idea.model_construct(**{key: getattr(written, key) for key in Idea.model_fields})
    try:
        return Submission(idea=idea, patch=_patch(written, read_patch_file))
    except (InputError, ValueError) as error:
        raise fault(name, line, str(error)) from None


def _records(text: str, name: str) -> list[Numbered]:
    start, suffix = text.lstrip()[:1], Path(name).suffix.lower()
    if not start:
        raise fault(name, None, "is empty")
    if suffix in (".json", ".jsonl", ".ndjson") or (start in "[{" and suffix not in (".csv", ".tsv")):
        return at_most(_LIMIT_IDEAS, "ideas", json_records(text, name, under="ideas"), name)
    rows = at_most(_LIMIT_IDEAS, "ideas", csv_records(text, name, _KEYS), name)
    return [(line, _from_cells(row, name, line)) for line, row in rows]


@lru_cache(maxsize=1024)
def _our_names(keys: tuple[str, ...]) -> list[str]:
    """Two keys that would get one name stay as they are written."""
    names = usual_names(keys)
    ours = {name for name in _KEYS if names.count(name) == 1}
    return [name if name in ours else key for key, name in zip(keys, names, strict=True)]


def _from_cells(row: Mapping[str, str], name: str, line: int) -> dict[str, object]:
    fields: dict[str, object] = {key: cell if key == "patch" else cell.strip() for key, cell in row.items()}
    for key in row.keys() & {"replay", "peers"}:
        fields[key] = [case for _, case in json_records(row[key], f"{name}, column {key}", line)]
    return _without_foreign_keys(with_issue_fields(fields))


def _without_foreign_keys(fields: Mapping[str, object]) -> dict[str, object]:
    """Trackers export more than we need. What looks like a slip for one of our keys stays, to be refused."""
    return {
        key: value
        for key, value in fields.items()
        if key in _KEYS or ((meant := _slip_for(key)) and meant not in fields)
    }


@lru_cache(maxsize=1024)
def _slip_for(key: str) -> str | None:
    return nearest(key, _KEYS, 0.82)


def _patch(written: _WrittenIdea, read_patch_file: PatchReader) -> bytes | None:
    if written.patch and written.patch_file:
        raise InputError("give patch or patch_file, not both")
    if written.patch_file:
        return read_patch_file(written.patch_file)
    return checked_patch(written.patch.encode(), "patch") if written.patch else None


def _given(fields: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value not in (None, "")}
