"""What the formats with a record on each line share, and the simplest one: text with weights."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._native.readers import Line, count_line_feeds
from .blocks import cut
from .decoding import NAME_THE_ENCODING
from .fields import BadRecord
from .files import Part
from .read_options import MAX_WEIGHT, Skipped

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
