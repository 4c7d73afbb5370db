"""Records in JSON: one on each line, or laid out freely, as in an array."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterable, Iterator

from .. import _native
from .._native.block import Block
from .._native.readers import JsonScan
from ..errors import CorpusError
from . import read_options
from .blocks import too_long
from .fields import BadRecord, missing_field, text_at
from .read_options import MAX_DEPTH, Skipped
from .records import Lines

_AS_TEXT = 'pass input_format="text" to read the file as plain text'
_TOO_DEEP = f"JSON nested deeper than the limit of {MAX_DEPTH} levels"
_SPACES = re.compile(r"[ \t\r\n]*")
_LONGEST_TOKEN = len("-Infinity")  # other than a string or a number
DECODER = json.JSONDecoder(parse_int=float)  # `int` refuses long numbers


def parse_lines(lines: Lines, field: str, skipped: Skipped) -> Block:
    """Return the documents of JSON Lines. C takes the usual lines, and `json` judges the rest."""
    scan = JsonScan(lines.data, field.encode(errors="surrogatepass"))
    for line in scan.declined():
        try:
            # A byte order mark is what `cat` leaves where it joined two files.
            if line.data.removeprefix(codecs.BOM_UTF8).strip():
                scan.add(parse_line(lines.decode(line).removeprefix("\ufeff"), field))
        except BadRecord as fault:
            lines.reject(line, fault, skipped)
    return scan.block()


def parse_line(line: str, field: str) -> bytes:
    try:
        record = DECODER.decode(line)
    except json.JSONDecodeError as error:
        problem = f"broken JSON ({error.msg.removesuffix(' at')} at column {error.pos + 1})"
        raise BadRecord(problem, "write one whole object on each line") from None
    except RecursionError:
        raise BadRecord(_TOO_DEEP) from None
    return _document(record, field, len(line))


def _document(record: object, field: str, size: int) -> bytes:
    """Return the text of a record that took `size` characters."""
    if not isinstance(record, dict):
        raise BadRecord("not a JSON object", _AS_TEXT)
    if field == "text" and field not in record:  # perhaps the user wants no field at all
        raise BadRecord(*missing_field(field, record).args, _AS_TEXT)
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


def parse_values(
    chunks: Iterable[bytes], name: str, field: str, skipped: Skipped
) -> Iterator[bytes]:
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
        return CorpusError(f"{self._place(at)}: broken JSON ({cause}): mend it, or {_AS_TEXT}")
