"""Reading the vocabulary and the merges of a tokenizer.json in C.

It stands apart from `readers` so that opening a tokenizer imports nothing for corpora.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ._core import ffi, lib

_new_uncleared = ffi.new_allocator(should_clear_after_alloc=False)
_NAME_END = bytes([lib.BPE_JSON_NAME_END]).decode(errors="surrogateescape")


class ScannedVocab(NamedTuple):
    names: list[str]  # by id
    pairs: memoryview  # two ids for each merge
    first_merges: memoryview  # by id: the first merge, from 1, that makes the token, or else 0
    size: int  # of the text that all this was read from


def scan_vocab(text: memoryview) -> ScannedVocab | None:
    """Read the `{...}, "merges": [...]` that starts `text`, unless it is unusual in any way."""
    most = len(text) // lib.BPE_JSON_SHORTEST_ENTRY + 1
    members = {  # the struct does not keep alive what it points to
        "size": len(text),
        "names": _new_uncleared("char[]", len(text)),
        "pairs": _new_uncleared("uint32_t[]", 2 * most),
        "first_merges": _new_uncleared("uint32_t[]", most),
    }
    vocab = ffi.new("bpe_json_vocab *", members)
    with ffi.from_buffer(text) as borrowed:
        vocab.text = borrowed
        if not lib.bpe_json_read_vocab(vocab):
            return None
    names = str(ffi.buffer(vocab.names, vocab.names_size - 1), "utf-8", "surrogateescape")
    return ScannedVocab(
        names.split(_NAME_END),
        _copy(vocab.pairs, 2 * vocab.merge_count),
        _copy(vocab.first_merges, vocab.token_count),
        vocab.read,
    )


def _copy(numbers: Any, count: int) -> memoryview:
    return memoryview(ffi.buffer(numbers, count * ffi.sizeof("uint32_t"))[:]).cast("I")
