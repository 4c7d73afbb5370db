"""How merging builds each token.

A token that merging builds inside a text is built exactly as it is on its own, since no merge has
crossed its ends by then. So each token has one real last merge, and no other split of it ever
stands side by side.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from .._native import Core
from .model import Model

Symbols = TypeVar("Symbols", bytes, str, tuple[bytes, ...])
_NO_PART = 0xFFFFFFFF


def last_merges(model: Model, core: Core | None = None) -> dict[int, tuple[int, int]]:
    """Map each token that merging can reach to the pair that makes it, in order of id.

    A part past the vocabulary is a character that has no id. The core works the pairs out, so
    pass `core` if the model is loaded already.
    """
    model.require_merges("this")
    if core is None:
        core = Core(replace(model, normalizers=(), patterns=(), added={}).to_bytes())
    flat = core.last_merges()
    pairs = zip(flat[::2], flat[1::2], strict=True)
    return {i: pair for i, pair in enumerate(pairs) if pair[0] != _NO_PART}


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
