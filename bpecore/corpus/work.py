"""Handing blocks to threads.

The reading thread only reads, decompresses and cuts at line ends. What costs time for each record
travels as `Unparsed`, and is done by the thread that then encodes or counts the block.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple, TypeVar

from .._native.block import Block
from .._util.threads import ordered_map
from ..errors import CorpusError
from . import read_options
from .blocks import DOCUMENT_COST
from .read_options import Skipped

R = TypeVar("R")
_BLOCK_COST = 256


class Unparsed(NamedTuple):
    """A block that is still to be made. Any thread may make it, given a tally for bad records."""

    size: int
    parse: Callable[[Skipped], Block | None]


Work = tuple[Block | Unparsed, int]  # with its weight


def parsed(work: Block | Unparsed, skipped: Skipped) -> Block | None:
    """Return the block, or None if it has no documents."""
    if isinstance(work, Block):
        return work
    block = work.parse(skipped)
    return block if block and block.ends else None


def in_order(work: Iterable[Work], skipped: Skipped) -> Iterator[Work]:
    """Turn what the reading thread skips and raises into work, to keep its place in the corpus.

    The first fault is then the one that is reported, however far the reading is ahead.
    """

    def noted() -> Iterator[Work]:
        if skipped.count:
            count, first = skipped.count, skipped.first
            skipped.count, skipped.first = 0, ""
            yield Unparsed(0, lambda tally: tally.add(count, first)), 1

    try:
        for item in work:
            yield from noted()
            yield item
    except CorpusError as error:
        yield _failure(error), 1
    yield from noted()


def _failure(error: CorpusError) -> Unparsed:
    def fail(_: Skipped) -> None:
        raise error

    return Unparsed(0, fail)


def map_blocks(
    function: Callable[[Block, int, int], R], work: Iterable[Work], threads: int, skipped: Skipped
) -> Generator[R, None, None]:
    """Yield `function(block, weight, rank)` for each block in order. Close this to end the threads.

    Ranks start at 0 and rise with the blocks, though not always by one.
    """

    def run(batch: list[tuple[int, Work]]) -> tuple[list[R], Skipped]:
        tally = Skipped(skipped.allowed)
        results = []
        for rank, (item, weight) in batch:
            if block := parsed(item, tally):
                results.append(function(block, weight, rank))
        return results, tally

    with closing(ordered_map(run, _batches(work), threads)) as done:
        for results, tally in done:
            skipped.add(tally.count, tally.first)
            yield from results


def _batches(work: Iterable[Work]) -> Iterator[list[tuple[int, Work]]]:
    """Group small blocks, as from a folder of small files, into work worth a thread's time."""
    batch = []
    size = 0
    for rank, (item, weight) in enumerate(work):
        batch.append((rank, (item, weight)))
        size += _BLOCK_COST + _size(item)
        if size >= read_options.BLOCK_SIZE // 2:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _size(item: Block | Unparsed) -> int:
    if isinstance(item, Unparsed):
        return item.size
    return len(item.data) + DOCUMENT_COST * len(item.ends or ())
