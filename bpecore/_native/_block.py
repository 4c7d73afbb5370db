"""The unit in which documents travel from a reader to the core."""

from __future__ import annotations

from array import array
from itertools import pairwise
from typing import NamedTuple

from . import lib


class Block(NamedTuple):
    """Documents laid end to end, so that one call into the core handles many."""

    data: bytes
    # Where each document ends, as an array("Q"). With None the documents are lines: each ends at
    # an LF, which is not part of it, and bytes after the last LF are one more.
    ends: array[int] | None = None
    # A long document may be cut, at an exact boundary, across blocks.
    continued: bool = False  # the first document began in an earlier block
    unfinished: bool = False  # the last document goes on in the next block

    @property
    def flags(self) -> int:
        """The last two fields, as the core takes them."""
        return int(lib.BPE_CONTINUED * self.continued | lib.BPE_UNFINISHED * self.unfinished)

    def documents(self) -> list[bytes]:
        data = bytes(self.data)
        if self.ends is not None:
            return [data[start:end] for start, end in pairwise([0, *self.ends])]
        return data.removesuffix(b"\n").split(b"\n") if data else []
