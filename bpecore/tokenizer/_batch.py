"""Encoding many texts at once, to flat arrays."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, overload

from .. import _native
from .._native import Numbers
from .._native._block import Block, spread
from .._util._arguments import refuse_table, whole_number
from .._util._public import public
from .._util._threads import ordered_map

if TYPE_CHECKING:
    from ._encoding import Encoding, Output

_TASK = 1 << 18  # characters: enough to hide the cost of a hand-over, and little to wait for
_LONG_TASK = 1 << 20  # where there are plenty: neighbours share words, so they should share a cache
_MOST_ROOM = 1 << 28  # ids to reserve at the start; untouched memory costs nothing


@public
class Batch(Sequence[list[int]]):
    """The ids of many texts. `batch[i]` is those of text `i`, as a list.

    `ids` (uint32) holds them all, end to end, and text `i` has `ids[offsets[i]:offsets[i + 1]]`.
    `numpy.asarray` wraps either without a copy.
    """

    __slots__ = ("_ids", "_offsets")

    def __init__(self, ids: Any, offsets: Any) -> None:
        self._ids = memoryview(ids).cast("B").cast("I")
        self._offsets = memoryview(offsets).cast("B").cast("Q")

    @property
    def ids(self) -> memoryview:
        """The ids of all texts, end to end, as uint32."""
        return self._ids[:]

    @property
    def offsets(self) -> memoryview:
        """0, and then where each text's ids end, as uint64."""
        return self._offsets[:]

    def __len__(self) -> int:
        return len(self._offsets) - 1

    @overload
    def __getitem__(self, i: int) -> list[int]: ...
    @overload
    def __getitem__(self, i: slice) -> list[list[int]]: ...
    def __getitem__(self, i: int | slice) -> list[int] | list[list[int]]:
        chosen = range(len(self))[i]
        if isinstance(chosen, range):
            return [self[k] for k in chosen]
        return self._ids[self._offsets[chosen] : self._offsets[chosen + 1]].tolist()

    def __iter__(self) -> Iterator[list[int]]:
        return (self._ids[start:end].tolist() for start, end in pairwise(self._offsets))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Batch):
            return self._ids == other._ids and self._offsets == other._offsets
        return list(self) == other if isinstance(other, list) else NotImplemented

    def __reduce__(self) -> tuple[type[Batch], tuple[bytearray, bytearray]]:
        return Batch, (bytearray(self._ids), bytearray(self._offsets))

    def __repr__(self) -> str:
        return f"<bpecore.Batch: {len(self):,} texts, {len(self._ids):,} ids>"


def thread_count(threads: int | None) -> int:
    """Check a `threads` argument. None means every core that this process may use."""
    if threads is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    return whole_number("threads", threads, 1)


def _tasks(
    encoding: Encoding, texts: list[str | bytes], starts: list[int], threads: int
) -> Iterator[Block | list[str | bytes]]:
    first = 0
    while first < len(texts):
        size = min(max((starts[-1] - starts[first]) // (4 * threads), _TASK), _LONG_TASK)
        if len(texts[first]) > 2 * size:
            yield from spread(memoryview(_native.to_utf8(texts[first])), _TASK, encoding.boundary)
            first += 1
            continue
        stop = min(bisect_left(starts, starts[first] + size), len(texts), first + _TASK // 8)
        if len(texts[stop - 1]) > 2 * size:  # it is cut up in the next round
            stop -= 1
        yield texts[first:stop]
        first = stop


def encode_batch(encoding: Encoding, given: Iterable[str | bytes], threads: int | None) -> Batch:
    if isinstance(given, str | bytes):
        raise TypeError("encode_batch takes a list of texts: for one, write [text] or use encode")
    refuse_table("texts", given)
    if isinstance(given, set | frozenset):
        raise TypeError("texts must have an order, and a set has none: pass sorted(texts)")
    threads, texts = thread_count(threads), list(given)
    try:
        starts = list(accumulate(map(len, texts), initial=0))
    except TypeError:
        i, odd = next((i, text) for i, text in enumerate(texts) if not hasattr(text, "__len__"))
        raise TypeError(f"text {i} must be str or bytes, not {type(odd).__name__}") from None
    # A character may be several ids, and an output that has to grow may be copied.
    ids = Numbers(4, min(starts[-1] + min(2 * starts[-1], 1 << 24) + 64, _MOST_ROOM))
    offsets = Numbers(8, len(texts) + 1)
    offsets.extend(bytes(8), 0)
    spare: list[Output] = []  # reused, since fresh pages cost as much as encoding

    def encode(task: Block | list[str | bytes]) -> tuple[Output, bool]:
        try:
            output = spare.pop()
        except IndexError:
            output = Numbers(4, 0), Numbers(8, 0)
        encoding.add(task, output)
        return output, not (isinstance(task, Block) and task.unfinished)

    tasks = _tasks(encoding, texts, starts, threads)
    if threads == 1 or starts[-1] <= _TASK:
        for task in tasks:
            goes_on = isinstance(task, Block) and task.unfinished
            encoding.add(task, (ids, Numbers(8, 0) if goes_on else offsets))
    else:
        with closing(ordered_map(encode, tasks, threads)) as results:
            for output, ends_texts in results:
                if ends_texts:
                    offsets.extend(output[1], len(ids))
                ids.extend(output[0], 0)
                output[0].clear()
                output[1].clear()
                spare.append(output)
    ids.trim()
    return Batch(ids, offsets)
