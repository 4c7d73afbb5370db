"""How often a corpus uses each token, which `shrink(on=...)` goes by."""

from __future__ import annotations

from typing import Any

from .._native.block import TokenUses
from ..corpus import Files, Reading, open_corpus
from .encoding import Encoding


def count_uses(
    encoding: Encoding,
    vocab_size: int,
    files: Files,
    *,
    threads: int | None = None,
    progress: bool = False,
    **options: Any,
) -> list[int]:
    uses, reading = TokenUses(vocab_size), Reading.for_analysis(options)
    with open_corpus(files, reading, threads=threads, progress=progress) as source:
        for ids, _ in source.map(encoding.block, encoding.boundary):
            uses.add(ids)
        counts = uses.counts()
        if not any(counts):
            raise source.skipped.empty_corpus()
    return counts
