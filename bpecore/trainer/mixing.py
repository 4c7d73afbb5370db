"""The arithmetic of a mix: how much each source weighs, and which of its text is counted.

Counts are integers, so fractional weights are brought to a common unit.

A source's text is its documents end to end. A sample is ranges of that text which are equally long
and equally far apart. So it depends on the documents alone, and never on how they are read.
"""

from __future__ import annotations

import math
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate
from typing import Any

from .._native.block import Block

_PRECISION = 10_000  # the least that a weight becomes if it has to be rounded
_LARGEST_DENOMINATOR = 10**6
_MOST_CONTINUATION_BYTES = 3


# ---- Weights ----


def checked_weight(name: str, weight: Any) -> Fraction:
    """Read a weight. A float stands for the simple fraction that it rounds, such as 1/10."""
    is_integer = hasattr(weight, "__index__") and getattr(weight, "ndim", 0) == 0
    if is_integer and weight >= 0:
        return Fraction(int(weight))
    is_number = hasattr(weight, "__float__") and not hasattr(weight, "__len__")
    if not (is_number and 0 <= weight < math.inf):
        raise ValueError(
            f"the weight of {name} must be a finite number from 0 up, not {weight!r:.60}"
        )
    exact = Fraction(float(weight))
    simple = exact.limit_denominator(_LARGEST_DENOMINATOR)
    return simple if float(simple) == float(weight) else exact


def balanced(shares: Sequence[Fraction], sizes: Sequence[int]) -> list[Fraction]:
    """Return the weights that give each source its share, and keep the size of the whole."""
    per_share = sum(sizes) / sum(shares, Fraction())
    return [share * per_share / size for share, size in zip(shares, sizes, strict=True)]


def in_whole_numbers(weights: Sequence[Fraction]) -> tuple[list[int], int]:
    """Return the weights as multiples of 1/`unit`, and `unit`."""
    exact = math.lcm(*(weight.denominator for weight in weights))
    unit = min(exact, math.ceil(_PRECISION / min(weights)))
    return [round(weight * unit) for weight in weights], unit


# ---- Samples ----


class Sizes:
    """The job that finds the bytes of text in each block, and the block's weight, by rank."""

    def __init__(self) -> None:
        self.blocks: dict[int, tuple[int, int]] = {}

    def add(self, block: Block, weight: int, rank: int) -> None:
        line_feeds = bytes(block.data).count(b"\n") if block.ends is None else 0
        self.blocks[rank] = len(block.data) - line_feeds, weight

    def for_worker(self, ranks: range) -> Sizes:
        return Sizes()

    def result(self) -> dict[int, tuple[int, int]]:
        return self.blocks

    def absorb(self, result: dict[int, tuple[int, int]]) -> None:
        self.blocks |= result

    @property
    def total(self) -> int:
        return sum(size for size, _ in self.blocks.values())


def even_ranges(total: int, most: int) -> list[range]:
    """Choose `most` of `total` bytes. A larger sample has both more ranges and longer ones."""
    if total <= most:
        return [range(total)]
    count = math.isqrt(most) // 4 + 1
    ranges = []
    for i in range(count):
        gaps_before = (total - most) * (2 * i + 1) // (2 * count)
        ranges.append(range(gaps_before + most * i // count, gaps_before + most * (i + 1) // count))
    return ranges


class Sample:
    """The ranges to take from each block that has any, in order of rank."""

    def __init__(self, ranks: list[int], ranges: list[list[range]]) -> None:
        self._ranks, self._ranges = ranks, ranges

    @classmethod
    def of(cls, sizes: Sizes, most: int) -> Sample:
        ranks = sorted(sizes.blocks)
        starts = [0, *accumulate(sizes.blocks[rank][0] for rank in ranks)]
        by_rank: dict[int, list[range]] = {}
        for wanted in even_ranges(starts[-1], most):
            first_block = bisect_right(starts, wanted.start) - 1
            for i in range(first_block, bisect_left(starts, wanted.stop)):
                start, stop = max(wanted.start, starts[i]), min(wanted.stop, starts[i + 1])
                by_rank.setdefault(ranks[i], []).append(range(start - starts[i], stop - starts[i]))
        return cls(list(by_rank), list(by_rank.values()))

    def within(self, ranks: range) -> Sample:
        first, last = bisect_left(self._ranks, ranks.start), bisect_left(self._ranks, ranks.stop)
        return Sample(self._ranks[first:last], self._ranges[first:last])

    def weighted_size(self, sizes: Sizes) -> int:
        return sum(
            sum(map(len, ranges)) * sizes.blocks[rank][1]
            for rank, ranges in zip(self._ranks, self._ranges, strict=True)
        )

    def take(self, block: Block, rank: int) -> Iterator[Block]:
        """Yield a block for each range in this one."""
        at = bisect_left(self._ranks, rank)
        if self._ranks[at : at + 1] != [rank]:
            return
        if block.ends is None:
            lines = block.documents()
            block = block._replace(
                data=b"".join(lines), ends=array("Q", accumulate(map(len, lines)))
            )
        for wanted in self._ranges[at]:
            start = _character_start(block.data, wanted.start, 1)
            stop = _character_start(block.data, min(wanted.stop, len(block.data)), -1)
            if start < stop:
                yield _part_of(block, start, stop)


def _character_start(data: bytes | memoryview, at: int, step: int) -> int:
    """Move forwards or backwards from inside a character to where one starts."""
    for _ in range(_MOST_CONTINUATION_BYTES):
        if 0 < at < len(data) and data[at] & 0xC0 == 0x80:
            at += step
    return at


def _part_of(block: Block, start: int, stop: int) -> Block:
    ends = block.ends or ()
    first, last = bisect_right(ends, start), bisect_left(ends, stop)
    starts_inside = start > (ends[first - 1] if first else 0)
    return Block(
        block.data[start:stop],
        array("Q", [*(end - start for end in ends[first:last]), stop - start]),
        continued=starts_inside or (first == 0 and block.continued),
        unfinished=stop < ends[last] or (last == len(ends) - 1 and block.unfinished),
    )
