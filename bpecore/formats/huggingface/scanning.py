"""Parsing a tokenizer.json with its vocabulary and merges, which are nearly all of it, left to C.

A random mark takes the place of those two while `json` parses the rest. Where the mark turns up
proves that they were the model's own. Any other file is parsed whole, and so is any damaged one.
"""

from __future__ import annotations

import os
import re
from typing import Any

from ..._native.vocab import ScannedVocab, scan_vocab
from ...errors import ModelError
from ...model.pairs import Pairs
from ..reading import parse_json
from .unigram import read_score

_BEFORE_VOCAB = re.compile(rb'"vocab" *: *(?=\{)')


class ScannedMerges(Pairs):
    """Merges that are known to be good: none is repeated, and each makes a token."""

    def __init__(self, scanned: ScannedVocab) -> None:
        super().__init__(scanned.pairs)
        self.first_merges = scanned.first_merges


def parse(data: bytes) -> dict[str, Any]:
    """Return what `parse_json` does, except that the model's merges may be `ScannedMerges`."""
    key = _BEFORE_VOCAB.search(data)
    scanned = scan_vocab(memoryview(data)[key.end() :]) if key else None
    if key is None or scanned is None:
        return parse_json(data, read_score)
    mark = os.urandom(16).hex()
    marks = f'"{mark}", "merges": "{mark}"'.encode()
    try:
        content = parse_json(data[: key.end()] + marks + data[key.end() + scanned.size :])
    except ModelError:
        content = {}  # its message would give a place in the shortened text
    bpe = content.get("model")
    if not (isinstance(bpe, dict) and bpe.get("vocab") == bpe.get("merges") == mark):
        return parse_json(data, read_score)
    bpe["vocab"] = dict(zip(scanned.names, range(len(scanned.names)), strict=True))
    bpe["merges"] = ScannedMerges(scanned)
    return content
