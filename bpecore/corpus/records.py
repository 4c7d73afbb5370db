"""The text formats that hold records: JSON, JSON Lines, CSV, and lines with weights.

A record's text is at the path in `field`, which is keys with dots between them. Where several keys
of an object fit the start of the path, the longest wins, so a key may hold a dot. The step `*`
takes every item of a list, and joins their texts with line feeds. tables.py and
csrc/python/readers/json_lines.c follow the same rules.
"""

from __future__ import annotations

import codecs
import csv
import json
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from .. import _native
from .._native.block import Block
from .._native.readers import JsonScan, Line, count_line_feeds
from ..errors import CorpusError
from . import read_options
from .blocks import cut, too_long
from .files import Part
from .read_options import AS_TEXT, MAX_DEPTH, MAX_WEIGHT, NAME_THE_ENCODING, Skipped

# ---- Fields ----

_MOST_NAMES_SHOWN = 30


class BadRecord(Exception):
    """Its arguments are the problem and then any remedies."""


def first_step(path: str, keys: Container[str]) -> tuple[str, str | None] | None:
    """Return the key at which `path` starts and the rest of the path, or None if there is none."""
    if path in keys:
        return path, None
    end = len(path)
    while (end := path.rfind(".", 0, end)) >= 0:
        if path[:end] in keys:
            return path[:end], path[end + 1 :]
    return None


def text_at(value: object, path: str | None, walked: str = "") -> str:
    """Return the text at `path` in a parsed JSON value. `walked` led to it, and ends in a dot."""
    if path is None:
        if isinstance(value, str):
            return value
        raise not_text(walked[:-1], _kind(value), _names_in(value))
    step = first_step(path, _names_in(value))
    if step is None:
        raise missing_field(walked + path, [walked + name for name in _names_in(value)])
    key, rest = step
    if isinstance(value, dict):
        return text_at(value[key], rest, f"{walked}{key}.")
    assert isinstance(value, list)
    return "\n".join([text_at(item, rest, f"{walked}*.") for item in value])


def _names_in(value: object) -> list[str]:
    if isinstance(value, dict):
        return list(value)
    return ["*"] if isinstance(value, list) else []


def _kind(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None:
        return "null"
    if isinstance(value, list):
        return "a list"
    if isinstance(value, str):
        return "a string"
    return "an object" if isinstance(value, dict) else "a number"


def not_text(field: str, kind: str, inner_names: list[str]) -> BadRecord:
    problem = f"the field {field!r} is {kind}, not a string"
    if not inner_names:
        return BadRecord(problem)
    inner = listed(f"{field}.{name}" for name in inner_names)
    return BadRecord(f"{problem} (fields found in it: {inner})", "name one with field=NAME")


def missing_field(field: str, found: Iterable[str]) -> BadRecord:
    problem = f"no field {field!r} (fields found: {listed(found)})"
    return BadRecord(problem, "name one with field=NAME")


def listed(names: Iterable[str], most: int = _MOST_NAMES_SHOWN) -> str:
    shown = [f"{name!r:.200}" for name in names]
    if len(shown) > most:
        return f"{', '.join(shown[:most])} and {len(shown) - most:,} more"
    return ", ".join(shown) or "none"


# ---- A record on each line ----

_MOST_DIGITS = 39  # `int` is slow on a long number, and refuses a very long one


class Lines(NamedTuple):
    """Whole lines of a file, with all that a worker needs to say where a bad one is."""

    data: bytes
    part: Part
    lines_before: int  # in the part
    offset: int  # in the file

    def reject(self, line: Line, fault: BadRecord, skipped: Skipped) -> None:
        where = f"line {self.lines_before + line.lines_before + 1}"
        if self.part.start:
            where = f"the line at byte offset {self.offset + line.offset}"
        skipped.bad(f"{self.part.name}, {where}: {fault.args[0]}", *fault.args[1:])

    def decode(self, line: Line) -> str:
        try:
            return line.data.decode()
        except UnicodeDecodeError as error:
            offset = self.offset + line.offset + error.start
            byte = line.data[error.start]
            problem = f"not valid UTF-8 (byte 0x{byte:02X} at byte offset {offset})"
            raise BadRecord(problem, NAME_THE_ENCODING) from None


def whole_lines(chunks: Iterable[bytes], part: Part, offset: int) -> Iterator[Lines]:
    lines_before = 0
    for block in cut(chunks, part, lines=True):
        data = bytes(block.data)
        yield Lines(data, part, lines_before, offset)
        lines_before += count_line_feeds(data)
        offset += len(data)


def weighted_records(lines: Lines, binary: bool, skipped: Skipped) -> Iterator[tuple[bytes, int]]:
    """Yield the text and the weight of each line that is not blank."""
    offset = 0
    for index, data in enumerate(lines.data.split(b"\n")):
        line = Line(data, index, offset)
        offset += len(data) + 1
        if not data.strip():
            continue
        try:
            if not binary:
                lines.decode(line)
            yield _text_and_weight(data)
        except BadRecord as fault:
            lines.reject(line, fault, skipped)


def _text_and_weight(line: bytes) -> tuple[bytes, int]:
    text, _, weight = line.partition(b"\t")
    weight = weight.strip(b" \r")
    if not (weight.isdigit() and len(weight) <= _MOST_DIGITS and 1 <= int(weight) <= MAX_WEIGHT):
        raise BadRecord(
            "not text, one tab and a weight from 1 to 2**63",
            'for a table with a header pass input_format="csv"',
        )
    return text, int(weight)


# ---- JSON, with a record on each line or laid out freely ----

_TOO_DEEP = f"JSON nested deeper than the limit of {MAX_DEPTH} levels"
_SPACES = re.compile(r"[ \t\r\n]*")
_LONGEST_TOKEN = len("-Infinity")  # other than a string or a number
DECODER = json.JSONDecoder(parse_int=float)  # `int` refuses long numbers


def parse_json_lines(lines: Lines, field: str, skipped: Skipped) -> Block:
    """Return the documents of JSON Lines. C takes the usual lines, and `json` judges the rest."""
    scan = JsonScan(lines.data, field.encode(errors="surrogatepass"))
    for line in scan.declined():
        try:
            # A byte order mark is what `cat` leaves where it joined two files.
            if line.data.removeprefix(codecs.BOM_UTF8).strip():
                scan.add(parse_json_line(lines.decode(line).removeprefix("\ufeff"), field))
        except BadRecord as fault:
            lines.reject(line, fault, skipped)
    return scan.block()


def parse_json_line(line: str, field: str) -> bytes:
    try:
        record = DECODER.decode(line)
    except json.JSONDecodeError as error:
        problem = f"broken JSON ({error.msg.removesuffix(' at')} at column {error.pos + 1})"
        raise BadRecord(problem, "write one whole object on each line", AS_TEXT) from None
    except RecursionError:
        raise BadRecord(_TOO_DEEP) from None
    return _document(record, field, len(line))


def _document(record: object, field: str, size: int) -> bytes:
    """Return the text of a record that took `size` characters."""
    if not isinstance(record, dict):
        raise BadRecord(f"not a JSON object but {_kind(record)}, which has no fields", AS_TEXT)
    if field == "text" and field not in record:  # perhaps the user wants no field at all
        raise BadRecord(*missing_field(field, record).args, AS_TEXT)
    text = text_at(record, field)
    # Pythons differ in the depth at which `json` gives up, and the result must not.
    if size - len(text) > 2 * MAX_DEPTH and _depth(record) > MAX_DEPTH:
        raise BadRecord(_TOO_DEEP)
    return _native.to_utf8(text)


def _depth(record: object) -> int:
    depth = 0
    level = [record]
    while level:
        depth += 1
        inner: list[object] = []
        for item in level:
            if isinstance(item, dict | list):
                inner += item.values() if isinstance(item, dict) else item
        level = [item for item in inner if isinstance(item, dict | list)]
    return depth


def parse_json(chunks: Iterable[bytes], name: str, field: str, skipped: Skipped) -> Iterator[bytes]:
    """Yield the documents of arrays of records, or of records that follow one another.

    The chunks are valid UTF-8 and end between characters. A fault in the JSON itself cannot be
    skipped, since nothing tells where the next record starts.
    """
    window = _Window(chunks, name)
    for number, (record, size) in enumerate(window.records(), 1):
        try:
            yield _document(record, field, size)
        except BadRecord as fault:
            skipped.bad(f"{name}, record {number}: {fault.args[0]}", *fault.args[1:])


class _Window:
    """The part of a JSON text that is being parsed, so that a large array is never held whole."""

    def __init__(self, chunks: Iterable[bytes], name: str) -> None:
        self._chunks = filter(None, chunks)
        self._name = name
        self._text = ""
        self._at = 0
        self._lines_before = 0

    def records(self) -> Iterator[tuple[object, int]]:
        while self._next_character():
            if not self._take("["):
                yield self._value()
            elif not self._take("]"):
                yield self._value()
                while self._take(","):
                    yield self._value()
                if not self._take("]"):
                    raise self._broken("Expecting ',' or ']'", self._at)

    def _next_character(self) -> str:
        """Move past spaces, and return what is there, or "" at the end."""
        while True:
            spaces = _SPACES.match(self._text, self._at)
            self._at = spaces.end() if spaces else self._at
            if self._at < len(self._text) or not self._extend():
                return self._text[self._at : self._at + 1]

    def _take(self, mark: str) -> bool:
        if self._next_character() != mark:
            return False
        self._at += 1
        return True

    def _value(self) -> tuple[object, int]:
        self._next_character()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut_off = error.msg.startswith("Unterminated") or self._is_near_end(error.pos)
                if not (cut_off and self._extend()):
                    raise self._broken(error.msg.removesuffix(" at"), error.pos) from None
            except RecursionError:
                raise CorpusError(f"{self._place(self._at)}: {_TOO_DEEP}") from None
            else:
                if not (self._is_near_end(end) and self._extend()):  # a number may go on
                    size = end - self._at
                    self._at = end
                    return value, size

    def _is_near_end(self, at: int) -> bool:
        return len(self._text) - at <= _LONGEST_TOKEN

    def _extend(self) -> bool:
        """Drop what is parsed and at least double the rest, so that time stays linear."""
        rest = self._text[self._at :]
        if len(rest) > read_options.MAX_RECORD:
            raise too_long(self._place(self._at))
        more = bytearray()
        for chunk in self._chunks:
            more += chunk
            if len(more) >= len(rest):
                break
        if more:
            self._lines_before += self._text.count("\n", 0, self._at)
            self._text = rest + more.decode()
            self._at = 0
        return bool(more)

    def _place(self, at: int) -> str:
        number = self._lines_before + self._text.count("\n", 0, at) + 1
        return f"{self._name}, line {number}"

    def _broken(self, cause: str, at: int) -> CorpusError:
        return CorpusError(f"{self._place(at)}: broken JSON ({cause}): mend it, or {AS_TEXT}")


# ---- CSV and TSV with a header, as programs and spreadsheets save them ----

_DELIMITERS = ",\t;|"
_NO_DELIMITER = "\x1f"  # for a single column, in which nobody needs to quote a comma
_EMPTY_ROW = re.compile(r"(sep=.|[ ,;\t]*)[\r\n]*")  # or Excel's line that names the delimiter
_HEADER_WITHIN = 1 << 13  # bytes


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    spaced: bool  # a space follows each delimiter, as in a table that was typed
    lines_above: int

    def columns(self, field: str) -> list[int]:
        """Return the columns named `field`, or if there is none those that differ only in case."""
        exact = [i for i, name in enumerate(self.names) if name == field]
        return exact or [i for i, name in enumerate(self.names) if name.lower() == field.lower()]


def header_of(head: bytes, field: str, *, titled: bool = True) -> Header:
    """Find the first header that has the column `field`, or else the likeliest, for an error."""
    lines = [line.decode(errors="replace") for line in head.splitlines(keepends=True)]
    headers = [header for mark in _DELIMITERS for header in _possible_headers(lines, mark, titled)]
    headers.sort(key=lambda header: (header.lines_above, -len(header.names)))
    with_field = (header for header in headers if header.columns(field))
    # A sentence has spaces after its commas, and a header seldom does.
    tables = (h for h in headers if len(h.names) > 1 and (h is headers[0] or not h.spaced))
    return next(chain(with_field, tables, headers), Header([], _NO_DELIMITER, False, 0))


def _possible_headers(lines: list[str], delimiter: str, titled: bool) -> Iterator[Header]:
    """Yield the first row that is not empty and, if `titled`, each that has only titles above it.

    A title starts in the first column, and fills fewer cells than the header has. So in
    "id,kind / 1,text" the second row is data. Above a single column, an empty row sets it apart.
    """
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = size = widest_title = 0
    is_set_apart = False
    with suppress(csv.Error):
        for row in rows:
            line, lines_above, start = lines[start], start, rows.line_num
            if _EMPTY_ROW.fullmatch(line):
                is_set_apart = True
                continue
            names = [name.strip() for name in row]
            spaces = line.count(f"{delimiter} ")
            spaced = spaces >= len(names) - 1
            if len(names) > max(widest_title, 1):
                yield Header(names, delimiter, spaced, lines_above)
            elif len(names) == 1 and widest_title <= is_set_apart:
                yield Header(names, _NO_DELIMITER, False, lines_above)
            size += len(line)
            if not (titled and names[0]) or size > _HEADER_WITHIN:
                return
            # The comma in "Survey, March" is punctuation, unless the table is spaced so too.
            is_prose = spaces and f"{delimiter} " not in "".join(lines[start : start + 1])
            widest_title = max(widest_title, sum(map(bool, names)) - (spaces if is_prose else 0), 1)
            is_set_apart = False


def parse_csv(chunks: Iterable[bytes], part: Part, field: str, skipped: Skipped) -> Iterator[bytes]:
    """Yield the cells of the column `field`."""
    blocks = (bytes(block.data) for block in cut(chunks, part, lines=True))
    head = b""
    for block in blocks:
        head += block
        if len(head) > _HEADER_WITHIN and head.strip(b" ,;\t\r\n"):
            break
    # The limit, 128 KiB at first, is the whole process's. So it is raised and never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), read_options.MAX_RECORD))
    header = header_of(head, field)
    if not header.names:
        return
    column = _column(header, field, part.name)

    lines = islice(_lines(chain([head], blocks)), header.lines_above, None)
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
                place = f"{part.name}, line {header.lines_above + first_line}"
                skipped.bad(f"{place}: {fault.args[0]}", *fault.args[1:])
            first_line = rows.line_num + 1
    except csv.Error as error:  # not to be skipped, since nothing tells where the next row starts
        raise CorpusError(
            f"{part.name}, line {header.lines_above + first_line}: broken quoting ({error}): "
            f"put the cell in quotes and double those inside it, or {AS_TEXT}"
        ) from None


def _lines(blocks: Iterable[bytes]) -> Iterator[str]:
    for block in blocks:
        for line in block.splitlines(keepends=True):
            yield line.decode(errors="surrogateescape")


def _column(header: Header, field: str, name: str) -> int:
    columns = header.columns(field)
    if not columns:
        problem, remedy = missing_field(field, header.names).args
        raise CorpusError(f"{name}: {problem}: {remedy}, or {AS_TEXT}")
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
