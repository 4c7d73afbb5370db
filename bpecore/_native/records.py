"""The corpus reader's loops over records, which run in C without the GIL."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ._core import ffi, lib
from .block import Block
from .core import USES_SIMD

_new_uncleared = ffi.new_allocator(should_clear_after_alloc=False)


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
