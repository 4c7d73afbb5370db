"""One pass over a corpus, which gathers all that the curve, the audit and the report need."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import pairwise
from typing import Any, NamedTuple

from .. import corpus
from .._native.block import Block, TokenUses
from .._util import progress_bars
from .._util.threads import ordered_map, thread_count
from ..tokenizer import Tokenizer
from ..tokenizer.internal import encoding_of
from .lines import LineTally

Texts = Iterable[str | bytes] | None
ENOUGH_DOCUMENTS = 10  # with fewer, every token comes from few documents
_WINDOW, _MOST_WINDOWS = 4096, 256


def reading_for(options: Mapping[str, Any]) -> corpus.Reading:
    """Every analysis reads text files whole by default, so that their counts agree."""
    if unknown := sorted(options.keys() - corpus.OPTIONS):
        raise ValueError(f"there is no option {unknown[0]}: use {', '.join(corpus.OPTIONS)}")
    reading = corpus.Reading(**options, default_document="file")
    if reading.input_format == "tsv":
        raise ValueError('input_format="tsv" is for training: an analysis needs the text itself')
    return reading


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


class Survey(NamedTuple):
    files: list[str]  # their names
    size: int  # in bytes
    documents: int
    counts: list[int]  # by id
    lengths: list[int]  # of the corpus under each of the `smaller` tokenizers
    tally: TokenUses
    unit: str  # what `tally` took for a document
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
    reading = reading_for(options)
    parts = corpus.select(files, reading)
    if bool(parts) == (texts is not None):
        raise ValueError("give one corpus: either files or texts")
    if not parts:
        reading.refuse_without_files()
    threads = thread_count(threads)
    encoding = encoding_of(tok)
    others = [encoding_of(other) for other in smaller()]
    tally = TokenUses(tok.vocab_size)
    by_line = None if options.get("document") else LineTally(tok)
    sample = Sample()
    size = 0
    lengths = [0] * len(others)

    def blocks() -> Iterator[Block]:
        if texts is not None:
            for block, _ in corpus.from_texts(texts, encoding.boundary):
                bar.update(len(block.data))
                yield block._replace(data=bytes(block.data))
        yield from reader.blocks(parts)

    def encode(block: Block) -> tuple[Block, memoryview, memoryview, list[int]]:
        return block, *encoding.block(block), [len(other.block(block)[0]) for other in others]

    with (
        progress_bars.bar(progress, corpus.total_size(parts) or None, "B", "encoding") as bar,
        closing(ordered_map(encode, blocks(), threads)) as results,
    ):
        reader = corpus.Reader(reading, encoding.boundary, bar.update)
        unit = "document"
        for block, ids, ends, shorter in results:
            tally.add(ids, ends[: len(ends) - block.unfinished])
            if block.ends is None:
                unit = "line"
            if tally.documents >= ENOUGH_DOCUMENTS:
                by_line = None
            if by_line:
                by_line.add(block, ids, ends)
            size += text_size(block)
            lengths = [a + b for a, b in zip(lengths, shorter, strict=True)]
            sample.add(block)
    counts = tally.counts()
    if not any(counts):
        raise reader.skipped.empty_corpus()
    reader.skipped.report()
    documents = units = tally.documents
    if by_line:
        tally, unit, units = by_line.tally, "line", by_line.lines
    elif unit == "document" and documents == len(parts):
        unit = "file"
    names = [part.name for part in parts]
    return Survey(names, size, documents, counts, lengths, tally, unit, units, sample)
