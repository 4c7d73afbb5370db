"""Dividing a stream of texts among shards, where documents end."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import groupby

from .._native.block import Block


def in_shards(blocks: Iterable[Block], size: int) -> Iterator[Iterator[Block]]:
    """Yield each shard's blocks. A shard ends with the document that takes it to `size` bytes."""
    for _, group in groupby(_numbered(blocks, size), lambda item: item[0]):
        yield (block for _, block in group)


def _numbered(blocks: Iterable[Block], size: int) -> Iterator[tuple[int, Block]]:
    number, room = 0, size
    for block in blocks:
        ends = block.ends or array("Q")
        complete = len(ends) - block.unfinished
        first = 0
        while first < len(ends):
            start = ends[first - 1] if first else 0
            last = bisect_left(ends, start + room, first, complete)  # which fills the shard
            stop = min(last + 1, len(ends))
            yield number, _documents(block, ends, first, stop)
            room -= ends[stop - 1] - start
            if last < complete:
                number, room = number + 1, size
            first = stop


def _documents(block: Block, ends: array[int] | memoryview, first: int, stop: int) -> Block:
    if stop - first == len(ends):
        return block
    start = ends[first - 1] if first else 0
    return Block(
        block.data[start : ends[stop - 1]],
        array("Q", [end - start for end in ends[first:stop]]),
        continued=block.continued and first == 0,
        unfinished=block.unfinished and stop == len(ends),
    )
