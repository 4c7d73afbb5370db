"""A list of merges that makes no object for a merge until one is asked for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any


class Pairs(Sequence[tuple[int, int]]):
    """Pairs of ids that lie end to end. It equals the list of the same pairs."""

    def __init__(self, ids: memoryview) -> None:
        self.ids = ids
        self._left, self._right = ids[::2], ids[1::2]

    def __len__(self) -> int:
        return len(self._left)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self._left, self._right, strict=True)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(zip(self._left[index], self._right[index], strict=True))
        return self._left[index], self._right[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)
