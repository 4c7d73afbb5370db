"""A column of CSV or TSV with a header, as programs and spreadsheets save them."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from ..errors import CorpusError
from . import read_options
from .blocks import cut
from .fields import BadRecord, missing_field
from .files import Part
from .read_options import Skipped

_DELIMITERS = ",\t;|"
_NO_DELIMITER = "\x1f"  # for a single column, in which nobody needs to quote a comma
# Empty rows, and the line by which Excel is told the delimiter.
_ABOVE_THE_HEADER = re.compile(rb"(?:(?:sep=.|[ ,;\t]*)(?:\r\n?|\n))*+")


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    spaced: bool  # a space follows each delimiter, as in a table that was typed

    def columns(self, field: str) -> list[int]:
        """Return the columns named `field`, or if there is none those that differ only in case."""
        exact = [i for i, name in enumerate(self.names) if name == field]
        return exact or [i for i, name in enumerate(self.names) if name.lower() == field.lower()]


def header_of(head: bytes, field: str) -> Header:
    """Read the header with a delimiter that gives the column `field`, or else the most columns."""
    lines = _from_header_on(head).splitlines(keepends=True)
    headers = [_header(lines, delimiter) for delimiter in _DELIMITERS]
    return max(headers, key=lambda header: (bool(header.columns(field)), len(header.names)))


def _header(lines: list[bytes], delimiter: str) -> Header:
    text = (line.decode(errors="replace") for line in lines)
    try:
        row = next(csv.reader(text, delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        row = []
    names = [name.strip() for name in row]
    if len(names) < 2:
        return Header(names, _NO_DELIMITER, False)
    return Header(names, delimiter, lines[0].count(f"{delimiter} ".encode()) >= len(names) - 1)


def _from_header_on(data: bytes) -> bytes:
    above = _ABOVE_THE_HEADER.match(data)
    return data[above.end() :] if above else data


def parse(chunks: Iterable[bytes], part: Part, field: str, skipped: Skipped) -> Iterator[bytes]:
    """Yield the cells of the column `field`."""
    blocks = (bytes(block.data) for block in cut(chunks, part, lines=True))
    head = b""
    for block in blocks:
        head += block
        if _from_header_on(head):
            break
    else:
        return
    header = header_of(head, field)
    column = _column(header, field, part.name)
    table = _from_header_on(head)
    lines_above = len(head[: len(head) - len(table)].splitlines())

    # The limit, 128 KiB at first, is the whole process's. So it is raised and never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), read_options.MAX_RECORD))
    lines = _lines(chain([table], blocks))
    rows = csv.reader(
        lines, delimiter=header.delimiter, skipinitialspace=header.spaced, strict=True
    )
    first_line = 1
    try:
        next(rows)
        first_line = rows.line_num + 1
        for row in rows:
            try:
                if not _is_blank(row, len(header.names)):
                    yield _cell(row, column, len(header.names))
            except BadRecord as fault:
                place = f"{part.name}, line {lines_above + first_line}"
                skipped.bad(f"{place}: {fault.args[0]}", *fault.args[1:])
            first_line = rows.line_num + 1
    except csv.Error as error:  # not to be skipped, since nothing tells where the next row starts
        raise CorpusError(
            f"{part.name}, line {lines_above + first_line}: broken quoting ({error}): "
            'put the cell in quotes and double those inside it, or pass input_format="text"'
        ) from None


def _lines(blocks: Iterable[bytes]) -> Iterator[str]:
    for block in blocks:
        for line in block.splitlines(keepends=True):
            yield line.decode(errors="surrogateescape")


def _column(header: Header, field: str, name: str) -> int:
    columns = header.columns(field)
    if not columns:
        problem, remedy = missing_field(field, header.names).args
        raise CorpusError(f"{name}: {problem}: {remedy}, or delete any rows above the header")
    if len(columns) > 1:
        raise CorpusError(f"{name}: several columns are named {field!r}: rename all but one")
    return columns[0]


def _is_blank(row: list[str], columns: int) -> bool:
    """A table with one column spells an empty document as `""`, which is not a blank row."""
    if len(row) == columns:
        return columns > 1 and not any(row)
    return not any(cell.strip() for cell in row)


def _cell(row: list[str], column: int, columns: int) -> bytes:
    if len(row) < columns or any(row[columns:]):
        raise BadRecord(
            f"the header has {columns} cells, but this row has {len(row)}",
            "put quotes around a cell that holds the delimiter or a line break",
        )
    try:
        return row[column].encode()
    except UnicodeEncodeError:
        raise BadRecord("not valid UTF-8") from None
