"""The rows of a table that a spreadsheet saved, each with the line that it starts on."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from hiro_pipeline.inputs.files import MEGABYTE, fault
from hiro_pipeline.inputs.validation import usual_names

# The tab comes first, so that a table of one column keeps its commas.
_DELIMITERS = "\t,;|"
_HEADER_WITHIN_ROWS = 50
_ROW_LIMIT_MB, _LIMIT_LINES = 4, 2_000_000
_LINE = re.compile(r".*\n|.+")
_BLANK_OR_A_RULE = re.compile(r"[\s:=+-]*")


@dataclass(frozen=True)
class _Header:
    last_line: int
    delimiter: str
    columns: list[str]


def csv_records(text: str, name: str, known: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """The header is the early row that names `title` and the most known columns."""
    if text.count("\n") > _LIMIT_LINES:
        raise fault(name, None, f"holds more than the limit of {_LIMIT_LINES:,} lines")
    header = max(_headers(text[:MEGABYTE]), key=lambda row: len({*row.columns} & {*known}), default=None)
    if header is None:
        raise fault(name, None, "is neither JSON nor a table whose header has a column named title")
    columns = header.columns
    if repeated := [column for column in known if columns.count(column) > 1]:
        raise fault(name, header.last_line, f"the column {repeated[0]} is given twice")
    width = max(index for index, column in enumerate(columns, 1) if column)
    for line, cells in _rows_below(header, text, name):
        if _BLANK_OR_A_RULE.fullmatch("".join(cells)):
            continue
        if _is_the_header_again(columns, cells):
            columns = usual_names(cells)
        elif "".join(cells[width:]).strip():
            cause = f"has more cells than the header's {width}; put text with {header.delimiter!r} in quotes"
            raise fault(name, line, cause)
        elif len(cells) == 1 < width:
            raise fault(name, line, f"has one cell, but the header has {width}; complete or remove the row")
        else:
            yield line, _by_column(columns, cells)


def _by_column(columns: list[str], cells: list[str]) -> dict[str, str]:
    """Jira repeats a column for each label, and no mark may hide another."""
    filled = defaultdict(list)
    for column, cell in zip(columns, cells, strict=False):
        if cell.strip():
            filled[column].append(cell)
    return {column: ",".join(parts) for column, parts in filled.items()}


def _headers(text: str) -> Iterator[_Header]:
    """Read leniently, since what stands above a table need not be CSV."""
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):
            for cells in islice(reader, _HEADER_WITHIN_ROWS):
                if "title" in (columns := usual_names(cells)):
                    yield _Header(reader.line_num, delimiter, columns)


def _rows_below(header: _Header, text: str, name: str) -> Iterator[tuple[int, list[str]]]:
    line, size = header.last_line + 1, 0

    def lines() -> Iterator[str]:
        nonlocal size
        for found in islice(_LINE.finditer(text), header.last_line, None):
            if (size := size + found.end() - found.start()) > _ROW_LIMIT_MB * MEGABYTE:
                raise fault(name, line, f"has a row longer than the limit of {_ROW_LIMIT_MB} MB")
            yield found[0]

    reader = csv.reader(lines(), delimiter=header.delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield line, cells
            line, size = header.last_line + reader.line_num + 1, 0
    except csv.Error as error:
        cause = (
            f"has a cell longer than the limit of {csv.field_size_limit():,} characters, or an open quote"
            if "limit" in str(error)
            else "is not valid CSV: close the quote that starts a cell, and double the quotes inside it"
        )
        raise fault(name, line, cause) from None


def _is_the_header_again(columns: list[str], cells: list[str]) -> bool:
    """Files that were joined keep their headers, which need not be in the same order."""
    return usual_names(cells[:1])[0] in columns and sorted(usual_names(cells)) == sorted(columns)
