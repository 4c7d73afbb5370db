"""One pass over a corpus, which gathers all that the curve and the report need, and the audit of
the tokens that a language model would see too seldom there to learn."""

from __future__ import annotations

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from .. import corpus
from .._native.block import Block, TokenUses
from .._util.arguments import whole_number
from ..model import Kind
from ..model.alphabet import byte_of
from ..tokenizer import Tokenizer
from ..tokenizer.internal import encoding_of, model_of
from .merges import Data, Merges

Texts = Iterable[str | bytes] | None
ENOUGH_DOCUMENTS = 10  # with fewer, every token comes from few documents
_WINDOW, _MOST_WINDOWS = 4096, 256


def text_size(block: Block) -> int:
    """Count the bytes of a block's documents, which leaves out the LF that ends a line."""
    return len(block.data) - (bytes(block.data).count(b"\n") if block.ends is None else 0)


class Sample:
    """Evenly spaced windows on a corpus of unknown length. They cover all of a small one."""

    def __init__(self) -> None:
        self.windows: list[list[str]] = []  # each holds documents, or parts of them
        self._stride, self._seen = 1, 0

    def add(self, block: Block) -> None:
        data = bytes(block.data)
        for at in range(0, len(data), _WINDOW):
            if self._seen % self._stride == 0:
                self.windows.append(_between(block, _snap(data, at), _snap(data, at + _WINDOW)))
                if len(self.windows) > _MOST_WINDOWS:
                    self.windows, self._stride = self.windows[::2], 2 * self._stride
            self._seen += 1


def _snap(data: bytes, at: int) -> int:
    """Move an offset to a line's start nearby, or else to a space or a character's start."""
    if not 0 < at < len(data):
        return min(at, len(data))
    for mark, past in ((b"\n", 1), (b" ", 0)):
        if (found := data.find(mark, at, at + _WINDOW // 4)) >= 0:
            return found + past
    return next((i for i in range(at, min(at + 4, len(data))) if data[i] >> 6 != 2), len(data))


def _between(block: Block, start: int, end: int) -> list[str]:
    if block.ends is None:
        texts = bytes(block.data[start:end]).split(b"\n")
    else:
        inner = block.ends[bisect_right(block.ends, start) : bisect_left(block.ends, end)]
        texts = [bytes(block.data[a:b]) for a, b in pairwise([start, *inner, end])]
    return [text.decode(errors="replace") for text in texts if text]


class UsesByLine:
    """Counts tokens by line, for a corpus with too few documents to tell its sources apart.

    A line ends with the token that holds its line feed. Some models drop line feeds, or have
    no token for them. Their lines are encoded one by one.
    """

    def __init__(self, tok: Tokenizer) -> None:
        model = model_of(tok)
        ends_line = bytes(
            byte_of(token) == ord("\n") if kind == Kind.BYTE else b"\n" in token
            for token, kind in zip(model.tokens, model.kinds, strict=True)
        )
        self._encoding = encoding_of(tok)
        self._keeps_line_feeds = any(ends_line) and any(ends_line[i] for i in tok.encode("\n"))
        self.uses = TokenUses(tok.vocab_size, ends_line)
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
        self.uses.add(ids, ends[: len(ends) - block.unfinished])


class Survey(NamedTuple):
    files: list[str]  # their names
    size: int  # in bytes
    documents: int
    counts: list[int]  # by id
    lengths: list[int]  # of the corpus under each of the `smaller` tokenizers
    uses: TokenUses
    unit: str  # what `uses` took for a document
    units: int  # how many of those the corpus has
    sample: Sample


def survey(
    tok: Tokenizer,
    files: corpus.Files,
    texts: Texts,
    options: Mapping[str, Any],
    threads: int | None,
    progress: bool,
    smaller: Callable[[], Sequence[Tokenizer]] = tuple,
) -> Survey:
    """Encode the corpus with `tok`, and with the shrunk copies of it that `smaller` makes."""
    reading = corpus.Reading.for_analysis(options)
    encoding = encoding_of(tok)
    uses = TokenUses(tok.vocab_size)
    by_line = None if reading.document else UsesByLine(tok)
    sample = Sample()
    size, unit = 0, "document"

    def encode(block: Block) -> tuple[Block, memoryview, memoryview, list[int]]:
        return block, *encoding.block(block), [len(other.block(block)[0]) for other in others]

    with corpus.open_corpus(
        files, reading, texts=texts, threads=threads, progress=progress
    ) as source:
        others = [encoding_of(other) for other in smaller()]
        lengths = [0] * len(others)
        for block, ids, ends, shorter in source.map(encode, encoding.boundary):
            uses.add(ids, ends[: len(ends) - block.unfinished])
            if block.ends is None:
                unit = "line"
            if uses.documents >= ENOUGH_DOCUMENTS:
                by_line = None
            if by_line:
                by_line.add(block, ids, ends)
            size += text_size(block)
            lengths = [a + b for a, b in zip(lengths, shorter, strict=True)]
            sample.add(block)
        counts = uses.counts()
        if not any(counts):
            raise source.skipped.empty_corpus()
    documents = units = uses.documents
    if by_line:
        uses, unit, units = by_line.uses, "line", by_line.lines
    elif unit == "document" and documents == len(source.parts):
        unit = "file"
    names = [part.name for part in source.parts]
    return Survey(names, size, documents, counts, lengths, uses, unit, units, sample)


# ---- The audit ----

RARE_BELOW, FEW_DOCUMENTS = 10, 3


def unreachable_tokens(tok: Tokenizer) -> list[Data]:
    """Return the ordinary tokens that no sequence of merges makes, whatever the text."""
    merges = Merges(tok)
    merges.model.require_merges("finding unreachable tokens")
    return merges.describe_all(_unreachable(merges))


def audit(
    tok: Tokenizer,
    files: corpus.Files = (),
    *,
    texts: Texts = None,
    rare_below: int = RARE_BELOW,
    few_documents: int = FEW_DOCUMENTS,
    threads: int | None = None,
    progress: bool = False,
    **reading: Any,
) -> Data:
    """Return the tokens that are `unreachable`, `unused`, `rare` or `concentrated` on a corpus.

    A rare token has fewer than `rare_below` uses. A concentrated one has more, but all in at most
    `few_documents` documents, or nine in ten of them in one. `unreachable` is None without merges.
    """
    rare_below = whole_number("rare_below", rare_below, 1)
    few_documents = whole_number("few_documents", few_documents, 1)
    merges = Merges(tok)
    found = survey(tok, files, texts, reading, threads, progress)
    return findings(merges, found, rare_below, few_documents)


def _unreachable(merges: Merges) -> list[int]:
    ordinary = (i for i in merges.learned if merges.model.kinds[i] == Kind.NORMAL)
    return sorted(i for i in ordinary if i not in merges.parts)


def findings(
    merges: Merges, found: Survey, rare_below: int = RARE_BELOW, few_documents: int = FEW_DOCUMENTS
) -> Data:
    model = merges.model
    counts = found.uses.counts()
    specials = set(merges.tok.special_tokens.values())
    suffix = model.word_suffix.encode()
    # Single bytes and special tokens are there by design, whether or not a corpus needs them.
    audited = [
        i
        for i, kind in enumerate(model.kinds)
        if kind in (Kind.NORMAL, Kind.USER_DEFINED)
        and i not in specials
        and (model.mode == "codepoint" or len(model.tokens[i].removesuffix(suffix)) != 1)
    ]
    steps = merges.ancestors(i for i, count in enumerate(counts) if count)

    def entry(i: int) -> Data:
        documents, most = found.uses.spread(i)
        uses = {"count": counts[i], "documents": documents, "most_in_one": most}
        return merges.describe(i) | uses | {"intermediate": i in steps}

    def is_concentrated(i: int) -> bool:
        documents, most = found.uses.spread(i)
        return documents <= few_documents or 10 * most >= 9 * counts[i]

    rare = sorted((i for i in audited if 0 < counts[i] < rare_below), key=counts.__getitem__)
    common = sorted((i for i in audited if counts[i] >= rare_below), key=lambda i: -counts[i])
    can_tell = found.units >= ENOUGH_DOCUMENTS
    return {
        "audited": len(audited),
        "documents": found.units,
        "document": found.unit,
        "rare_below": rare_below,
        "few_documents": few_documents,
        "unreachable": [entry(i) for i in _unreachable(merges)] if merges.exist else None,
        "unused": [entry(i) for i in audited if not counts[i]],
        "rare": [entry(i) for i in rare],
        "concentrated": [entry(i) for i in common if is_concentrated(i)] if can_tell else None,
    }
