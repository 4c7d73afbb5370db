"""Documents in bulk: the blocks in which they travel to the core, and loops over their ids."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from ._core import ffi, lib
from ._glue import empty_matrix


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


def pad(
    ids: memoryview, offsets: memoryview, width: int, pad_id: int, on_left: bool
) -> tuple[memoryview, memoryview]:
    """Return the padded ids and their mask, as int64. No row may be longer than `width`."""
    rows = len(offsets) - 1
    if not rows or not width:
        return empty_matrix(rows, width), empty_matrix(rows, width)
    padded, mask = (bytearray(rows * width * ffi.sizeof("int64_t")) for _ in range(2))
    lib.bpe_glue_pad(
        ffi.from_buffer("uint32_t[]", ids),
        ffi.from_buffer("uint64_t[]", offsets),
        rows,
        width,
        pad_id,
        on_left,
        ffi.from_buffer("int64_t[]", padded),
        ffi.from_buffer("int64_t[]", mask),
    )
    return memoryview(padded).cast("q", (rows, width)), memoryview(mask).cast("q", (rows, width))


_NO_ENDS = memoryview(array("Q"))


class TokenUses:
    """Counts each token's uses, and the documents that they fall in.

    `breaks` has a byte for each id, which is 1 if a document also ends after that token.
    """

    def __init__(self, vocab_size: int, breaks: bytes | None = None) -> None:
        self._uses = ffi.new("bpe_glue_use[]", vocab_size)
        self._breaks = breaks or bytes(vocab_size)
        self.documents = 0  # that have ended

    def add(self, ids: memoryview, ends: memoryview = _NO_ENDS) -> None:
        """Count `ids`. Those after the last of `ends` belong to a document that goes on."""
        with (
            ffi.from_buffer("uint32_t[]", ids) as used,
            ffi.from_buffer("uint64_t[]", ends) as stops,
        ):
            current = lib.bpe_glue_tally(
                used, len(used), stops, len(stops), self._breaks, self.documents + 1, self._uses
            )
        self.documents = current - 1

    def counts(self) -> list[int]:
        return [use.count for use in self._uses]

    def spread(self, token: int) -> tuple[int, int]:
        """Return how many documents use a token, and the most uses in any one."""
        return self._uses[token].documents, self._uses[token].most_in_one
