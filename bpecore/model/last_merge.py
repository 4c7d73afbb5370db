"""How merging builds one token, worked out in Python.

A token that merging builds inside a text is built exactly as it is on its own, since no merge has
crossed its ends by then. So each token has one real last merge, and no other split of it ever
stands side by side.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable
from typing import TypeVar

Symbols = TypeVar("Symbols", bytes, str, tuple[bytes, ...])


def last_cut(token: Symbols, priority: Callable[[Symbols, Symbols], int | None]) -> int | None:
    """Return where the two parts meet that merging joins last, or None if it stops short.

    `priority` is lower the sooner two parts merge, and None if they never do.
    """
    size = len(token)
    end_of = list(range(1, size + 2))  # for the part that starts at each offset; 0 once joined
    start_of = list(range(-1, size))  # for the part that ends there
    heap: list[tuple[int, int, int, int]] = []

    def offer(start: int, cut: int, end: int) -> None:
        if start >= 0 and end <= size:
            rank = priority(token[start:cut], token[cut:end])
            if rank is not None:
                heapq.heappush(heap, (rank, start, cut, end))

    for start in range(size - 1):
        offer(start, start + 1, start + 2)
    while heap:
        _, start, cut, end = heapq.heappop(heap)
        if end_of[start] != cut or end_of[cut] != end:
            continue
        if end - start == size:
            return cut
        end_of[start], end_of[cut], start_of[end] = end, 0, start
        offer(start_of[start], start, end)
        offer(start, end, end_of[end])
    return None
