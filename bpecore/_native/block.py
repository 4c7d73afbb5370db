"""The unit in which documents travel from a reader to the core."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from ._core import lib


class Block(NamedTuple):
    """Documents laid end to end, so that one call into the core handles many."""

    data: bytes | memoryview
    # Where each document ends, as uint64. With None the documents are lines: each ends at
    # an LF, which is not part of it, and bytes after the last LF are one more.
    ends: array[int] | memoryview | None = None
    # A long document may be cut, at an exact boundary, across blocks.
    continued: bool = False  # the first document began in an earlier block
    unfinished: bool = False  # the last document goes on in the next block

    @property
    def flags(self) -> int:
        """The last two fields, as the core takes them."""
        flags: int = lib.BPE_CONTINUED if self.continued else 0
        if self.unfinished:
            flags |= lib.BPE_UNFINISHED
        return flags

    def documents(self) -> list[bytes]:
        data = bytes(self.data)
        if self.ends is not None:
            return [data[start:end] for start, end in pairwise([0, *self.ends])]
        return data.removesuffix(b"\n").split(b"\n") if data else []


def spread(document: Any, size: int, boundary: Callable[[Any, int], int] | None) -> Iterator[Block]:
    """Cut a long document's bytes into blocks, each at the first boundary past `size` bytes."""
    start = 0
    while start < len(document):
        end = -1
        if boundary and start + size < len(document):
            end = boundary(document, start + size)
        if end < 0:
            end = len(document)
        yield Block(document[start:end], array("Q", [end - start]), start > 0, end < len(document))
        start = end
