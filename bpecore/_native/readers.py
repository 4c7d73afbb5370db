"""The readers in C for other programs' data: JSON Lines and Arrow columns.

Neither makes a Python object for each record, and they run without the GIL.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from ._core import ffi, lib
from ._glue import capsule_address
from .block import Block
from .core import USES_SIMD

# Memory that is freed with its last reference, and not cleared first.
_new_uncleared = ffi.new_allocator(should_clear_after_alloc=False)


# ---- JSON Lines ----


class Line(NamedTuple):
    """A line of a block, without its line feed."""

    data: bytes
    lines_before: int
    offset: int


class JsonScan:
    """Gathers one field of each line of JSON Lines into a block.

    The scanner takes the usual lines. Its caller parses those that `declined` yields, and may
    `add` a document for each before it asks for the next.
    """

    def __init__(self, data: bytes, field: bytes, *, simd: bool = USES_SIMD) -> None:
        self._data = data
        # The struct does not keep alive what it points to.
        self._text = ffi.from_buffer(data)
        self._path = ffi.from_buffer(b"." + field)
        self._out = _new_uncleared("char[]", len(data) + lib.BPE_JSON_SLACK)
        self._ends = _new_uncleared("uint64_t[]", len(data) // lib.BPE_JSON_SHORTEST_RECORD + 1)
        members = {
            "text": self._text,
            "size": len(data),
            "path": self._path,
            "path_size": len(self._path),
            "out": self._out,
            "ends": self._ends,
            "simd": simd,
        }
        self._scan = ffi.new("bpe_json_scan *", members)

    def declined(self) -> Iterator[Line]:
        scan = self._scan
        while scan.read < scan.size:
            lib.bpe_json_take_lines(scan)
            if scan.read == scan.size:
                return
            end = self._data.find(b"\n", scan.read)
            if end < 0:
                end = scan.size
            yield Line(self._data[scan.read : end], scan.lines, scan.read)
            scan.read = end + 1
            scan.lines += 1

    def add(self, document: bytes) -> None:
        """There is room, since a document is never longer than the line that spells it."""
        scan = self._scan
        end = scan.written + len(document)
        ffi.buffer(self._out)[scan.written : end] = document
        self._ends[scan.documents] = end
        scan.written = end
        scan.documents += 1

    def block(self) -> Block:
        data = memoryview(ffi.buffer(self._out))[: self._scan.written]
        ends = memoryview(ffi.buffer(self._ends)).cast("Q")[: self._scan.documents]
        return Block(data, ends)


def count_line_feeds(data: bytes) -> int:
    return int(lib.bpe_count_line_feeds(data, len(data)))


def documents_are_utf8(block: Block) -> bool:
    """Tell whether each document of a block that has `ends` is valid by itself."""
    with ffi.from_buffer(block.data) as text, ffi.from_buffer("uint64_t[]", block.ends) as ends:
        return bool(lib.bpe_documents_are_utf8(text, ends, len(ends), USES_SIMD))


# ---- Columns of Arrow strings ----
#
# A library offers a column through Arrow's PyCapsule protocol, as one array or as a stream of them,
# so pyarrow is not needed. Ordinary and large strings already lie end to end, and are read in
# place. Views and dictionaries are copied, a block at a time.

# By the format strings of Arrow's C data interface. In each pair, text comes first, then binary.
_LAYOUTS = {
    b"u": lib.BPE_ARROW_OFFSETS_32,
    b"z": lib.BPE_ARROW_OFFSETS_32,
    b"U": lib.BPE_ARROW_OFFSETS_64,
    b"Z": lib.BPE_ARROW_OFFSETS_64,
    b"vu": lib.BPE_ARROW_VIEWS,
    b"vz": lib.BPE_ARROW_VIEWS,
    b"n": lib.BPE_ARROW_NULLS,
}
_INDEX_SIZES = {b"c": 1, b"s": 2, b"i": 4, b"l": 8}  # in upper case they are unsigned
_STRUCT = b"+s"

_MOST_ROWS = 1 << 15  # in a block
_DATASET_ROWS = 10_000  # to fetch at once
_MOST_CHUNKS = 100  # in so many rows, before it pays to join them


class NullError(ValueError):
    """A column holds a null, at `row`, which counts from 0."""

    def __init__(self, row: int) -> None:
        super().__init__(row)
        self.row = row

    def __str__(self) -> str:
        return f'row {self.row} of the column is null: drop the nulls, or fill them with ""'


def is_arrow(column: Any) -> bool:
    """Tell whether `arrow_blocks` is the way to read this. Anything else is read by iterating."""
    kind = type(column)
    if not hasattr(kind, "__arrow_c_array__") and not hasattr(kind, "__arrow_c_stream__"):
        return _is_dataset_column(column)
    if hasattr(kind, "iloc"):  # pandas offers any column, but would first have to convert most
        return str(getattr(getattr(column, "dtype", None), "storage", "")).startswith("pyarrow")
    return str(getattr(column, "dtype", "")) != "Object"  # polars would offer their addresses


def arrow_blocks(column: Any, size: int) -> Iterator[Block]:
    """Yield the column's rows in blocks of at most `size` bytes. A longer row is a block by itself.

    A block keeps the memory that it points into alive.
    """
    rows_before = 0
    for schema, array, owner in _arrays(column):
        strings = _describe(schema, array)
        row = 0
        while row < array.length:
            block = _take(strings, owner, row, size)
            if block is None:
                raise NullError(rows_before + row)
            yield block
            row += len(block.ends or ())
        rows_before += row


def _is_dataset_column(column: Any) -> bool:
    """Tell `dataset["text"]` of the `datasets` library, unless a transform computes it."""
    kind = type(column)
    if (kind.__module__, kind.__name__) != ("datasets.arrow_dataset", "Column"):
        return False
    return hasattr(column.source, "with_format") and column.source.format["type"] != "custom"


def _arrays(column: Any) -> Iterator[tuple[Any, Any, object]]:
    """Yield each chunk's schema and array, and an object that releases the array when it dies."""
    if hasattr(type(column), "__arrow_c_array__"):
        schema, array = column.__arrow_c_array__()
        yield (
            ffi.cast("struct ArrowSchema *", capsule_address(schema, "arrow_schema")),
            ffi.cast("struct ArrowArray *", capsule_address(array, "arrow_array")),
            array,
        )
    elif hasattr(type(column), "__arrow_c_stream__"):
        yield from _streamed_arrays(column.__arrow_c_stream__())
    else:
        name = column.column_name
        for table in column.source.with_format("arrow", columns=[name]).iter(_DATASET_ROWS):
            if table[name].num_chunks > _MOST_CHUNKS:  # a shuffled dataset has one for each row
                table = table.combine_chunks()
            yield from _arrays(table[name])


def _streamed_arrays(capsule: object) -> Iterator[tuple[Any, Any, object]]:
    stream = ffi.cast("struct ArrowArrayStream *", capsule_address(capsule, "arrow_array_stream"))
    schema = ffi.gc(ffi.new("struct ArrowSchema *"), _release)
    _check(stream, stream.get_schema(stream, schema))
    _describe(schema, ffi.NULL)  # a wrong type is refused even if there are no rows
    while True:
        array = ffi.gc(ffi.new("struct ArrowArray *"), _release)
        _check(stream, stream.get_next(stream, array))
        if not array.release:  # the end of the stream
            return
        yield schema, array, array


def _release(struct: Any) -> None:
    if struct.release:
        struct.release(struct)


def _check(stream: Any, code: int) -> None:
    if code:
        message = stream.get_last_error(stream)
        cause = ffi.string(message).decode(errors="replace") if message else os.strerror(code)
        raise OSError(code, f"the Arrow stream failed: {cause}")


def _describe(schema: Any, array: Any) -> Any:
    """Return the `bpe_arrow_column` for an array of this schema."""
    format, index_size = ffi.string(schema.format), 0
    if schema.dictionary:
        index_size = _INDEX_SIZES[format.lower()]
        format = ffi.string(schema.dictionary.format)
    if format == _STRUCT:
        raise TypeError('the texts are a table or a struct: pass one column, as in table["text"]')
    if format not in _LAYOUTS:
        raise TypeError(
            f"the column must hold strings, but its Arrow format is {format.decode()!r}: "
            "pass another, or cast it"
        )
    return ffi.new("bpe_arrow_column *", (array, index_size, _LAYOUTS[format]))


def _take(strings: Any, owner: object, first: int, size: int) -> Block | None:
    """Return the block that starts at row `first`, or None if that row is null."""
    room = min(strings.array.length - first, _MOST_ROWS)
    ends = _new_uncleared("uint64_t[]", room)
    count = lib.bpe_arrow_measure(strings, first, size, ends, room)
    if not count:
        return None
    total = ends[count - 1]
    if start := lib.bpe_arrow_in_place(strings, first):
        text = ffi.gc(start, lambda _: owner)  # frees nothing, but holds on to the owner
    else:
        text = _new_uncleared("char[]", total)
        lib.bpe_arrow_gather(strings, first, count, text)
    data: Any = memoryview(ffi.buffer(text, total)).toreadonly()
    row_ends: Any = memoryview(ffi.buffer(ends)).cast("Q")[:count]
    return Block(data, row_ends)
