"""Which data files of the tests a patch alters, as opposed to adding to them."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from hiro_pipeline.records.layout import FileChange


def names_of_altered_data(changes: Sequence[FileChange], sources: Mapping[str, bytes]) -> frozenset[str]:
    """The words by which tests name those files. One that none spells out is found through its folder."""
    names: set[str] = set()
    for change in changes:
        if (
            change.is_python
            or change.before is None
            or _entries(change.before) <= _entries(change.after or b"")
        ):
            continue
        file = PurePosixPath(change.path)
        if any(file.name.encode() in source for source in sources.values()):
            names.add(file.name)
        else:
            names |= {file.stem, file.suffix, f"*{file.suffix}", file.parent.name}
    return frozenset(names - {""})


def _entries(content: bytes) -> Counter[str]:
    """Its rows, whatever their order and layout."""
    try:
        return Counter(_rows(json.loads(content), ""))
    except (ValueError, RecursionError):
        return Counter(filter(None, (line.rstrip(" \t,") for line in content.decode("latin-1").splitlines())))


def _rows(data: object, place: str) -> Iterator[str]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _rows(value, f"{place}/{key}")
    else:
        rows = data if isinstance(data, list) else [data]
        yield from (f"{place} {json.dumps(row, sort_keys=True)}" for row in rows)
