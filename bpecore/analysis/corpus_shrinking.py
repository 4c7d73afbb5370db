"""Shrinking by a corpus: the one edit that has to run the tokenizer that it changes."""

from __future__ import annotations

from typing import Any

from .. import corpus
from ..model import Model, shrinking
from ..tokenizer import Tokenizer
from ..tokenizer.internal import last_merges, model_of
from .survey import survey


def shrink_on(
    tok: Tokenizer,
    vocab_size: int,
    files: corpus.Files,
    *,
    threads: int | None = None,
    progress: bool = False,
    **reading: Any,
) -> Model:
    model = model_of(tok)
    shrinking.check_size(model, vocab_size)  # before the corpus is read
    counts = survey(tok, files, None, reading, threads, progress).counts
    parts = last_merges(tok) if model.algorithm == "bpe" else {}
    return shrinking.shrink_by_use(model, vocab_size, counts, parts)
