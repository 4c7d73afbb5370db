"""Tallying tokens by line, for a corpus with too few documents to tell its sources apart."""

from __future__ import annotations

import re
from array import array

from .._native.block import Block, TokenUses
from ..model import Kind
from ..tokenizer import Tokenizer
from ..tokenizer.internal import encoding_of, model_of


class LineTally:
    """A line ends with the token that holds its line feed.

    Some models drop line feeds, or have no token for them. Their lines are encoded one by one.
    """

    def __init__(self, tok: Tokenizer) -> None:
        model = model_of(tok)
        ends_line = bytes(
            token == b"<0x0A>" if kind == Kind.BYTE else b"\n" in token
            for token, kind in zip(model.tokens, model.kinds, strict=True)
        )
        self._encoding = encoding_of(tok)
        self._keeps_line_feeds = any(ends_line) and any(ends_line[i] for i in tok.encode("\n"))
        self.tally = TokenUses(tok.vocab_size, ends_line)
        self.lines = 0  # counted in the text, since one token may hold several line feeds

    def add(self, block: Block, ids: memoryview, ends: memoryview) -> None:
        """Count a block of whole documents, given its encoding."""
        documents = block.documents()
        finished = documents[: len(documents) - block.unfinished]
        self.lines += sum(text.count(b"\n") for text in documents)
        self.lines += sum(not text.endswith(b"\n") for text in finished if text)
        if not self._keeps_line_feeds:
            line_ends = (match.end() for match in re.finditer(b"\n", block.data))
            cuts = array("Q", sorted({*line_ends, *(block.ends or ())}))
            ids, ends = self._encoding.block(block._replace(ends=cuts))
        self.tally.add(ids, ends[: len(ends) - block.unfinished])
