"""Counting each token's uses, and the documents that they fall in."""

from __future__ import annotations

from array import array

from .._native import ffi, lib
from ..model import Kind
from ..tokenizer import Tokenizer

NO_ENDS = memoryview(array("Q"))


class Tally:
    """With `lines`, a document also ends after each token that holds a line feed."""

    def __init__(self, tok: Tokenizer, *, lines: bool = False) -> None:
        self._uses = ffi.new("bpe_glue_use[]", tok.vocab_size)
        self._breaks = bytes(tok.vocab_size)
        if lines:
            self._breaks = bytes(
                token == b"<0x0A>" if kind == Kind.BYTE else b"\n" in token
                for token, kind in zip(tok._model.tokens, tok._model.kinds, strict=True)
            )
        self.documents = 0  # that have ended

    def add(self, ids: memoryview, ends: memoryview = NO_ENDS) -> None:
        """Count `ids`. Those after the last of `ends` belong to a document that goes on."""
        numbers, stops = ffi.from_buffer("uint32_t[]", ids), ffi.from_buffer("uint64_t[]", ends)
        current = lib.bpe_glue_tally(
            numbers, len(numbers), stops, len(stops), self._breaks, self.documents + 1, self._uses
        )
        self.documents = current - 1

    def end_document(self) -> None:
        self.documents += 1

    def counts(self) -> list[int]:
        return [use.count for use in self._uses]

    def spread(self, token: int) -> tuple[int, int]:
        """Return how many documents use a token, and the most uses in any one."""
        return self._uses[token].documents, self._uses[token].most_in_one
