"""Counting each token's uses, and the documents that they fall in."""

from __future__ import annotations

from array import array

from ._core import ffi, lib

_NO_ENDS = memoryview(array("Q"))


class Tally:
    """`breaks` has a byte for each id, which is 1 if a document also ends after that token."""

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
