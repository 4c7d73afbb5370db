"""The words that the core finds in a text, before it merges them."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from ._core import ffi, lib
from .core import Core, check


class Word(NamedTuple):
    """A word, or with an `id` an added token."""

    id: int | None
    start: int  # in the bytes that the core was given
    end: int
    text: bytes  # normalized, with a space for each `▁` of a codepoint model; empty for a token


def list_words(core: Core, data: bytes, allowed: Collection[int], flags: int) -> list[Word]:
    """`allowed` holds the special ids that match, and `flags` are those of `bpe_options`."""
    ids = ffi.new("uint32_t[]", sorted(allowed))
    options = ffi.new("bpe_options *", [flags, ids, len(allowed)])
    found = ffi.new("bpe_word_list *")
    try:
        check(lib.bpe_list_words(core.model, data, len(data), options, found))
        text = ffi.unpack(found.text, found.text_size) if found.text_size else b""
        words, at = [], 0
        for i in range(found.count):
            word = found.words[i]
            token = None if word.id < 0 else word.id
            words.append(Word(token, word.start, word.end, text[at : at + word.size]))
            at += word.size
        return words
    finally:
        lib.bpe_word_list_free(found)
