"""The rows of a table that a spreadsheet saved, each with the line that it starts on."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.intake.files import fault

# The tab comes first, so that a table of one column keeps its commas.
_DELIMITERS = "\t,;|"
_HEADER_WITHIN_ROWS = 50
_OTHER_NAMES = {"summary": "title", "subject": "title", "description": "body"}


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    columns: list[str]


def csv_records(text: str, name: str, known: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Blank cells are left out. The header is the early row that names `title` and the most known columns."""
    header = max(_headers(text, name), key=lambda row: len({*row.columns} & {*known}), default=None)
    if header is None:
        raise fault(name, None, "is neither JSON nor a table whose header has a column named title")
    if repeated := [column for column in known if header.columns.count(column) > 1]:
        raise fault(name, header.line, f"the column {repeated[0]} is given twice")
    width = max(index for index, column in enumerate(header.columns, 1) if column)
    for line, cells in _rows(text, name, header.delimiter):
        if line <= header.line or not "".join(cells).strip() or _repeats(header, cells):
            continue
        if "".join(cells[width:]).strip():
            cause = f"has more cells than the header's {width}; put text with {header.delimiter!r} in quotes"
            raise fault(name, line, cause)
        if len(cells) == 1 < width:
            raise fault(name, line, f"has one cell, but the header has {width}; complete or remove the row")
        yield (
            line,
            {column: cell for column, cell in zip(header.columns, cells, strict=False) if cell.strip()},
        )


def _headers(text: str, name: str) -> Iterator[_Header]:
    for delimiter in _DELIMITERS:
        # Under the wrong delimiter, quotes do not pair up.
        with suppress(InputError):
            for line, cells in islice(_rows(text, name, delimiter), _HEADER_WITHIN_ROWS):
                if "title" in (columns := _columns(cells)):
                    yield _Header(line, delimiter, columns)


def _rows(text: str, name: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise fault(name, line, f"is not valid CSV ({error}); look for a quote that is not closed") from None


def _repeats(header: _Header, cells: list[str]) -> bool:
    """Files that were joined keep their headers."""
    return _columns(cells[:1]) == header.columns[:1] and _columns(cells) == header.columns


def _columns(cells: list[str]) -> list[str]:
    names = ["_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
    return [name if _OTHER_NAMES.get(name) in names else _OTHER_NAMES.get(name, name) for name in names]
