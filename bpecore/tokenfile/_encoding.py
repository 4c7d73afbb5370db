"""From documents to ids, block by block and in order."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _native, corpus
from .._native._block import Block

if TYPE_CHECKING:
    from ..tokenizer._encoding import Encoding

# Each block's ids, and where in them the documents that it completes end.
Encoded = Generator[tuple[Any, Any], None, None]


class Job(NamedTuple):
    """All that a worker must know, apart from the model and its part of the corpus."""

    reading: corpus.Reading
    options: dict[str, Any]  # for `Tokenizer._encoding`
    dtype: str
    megatron: bool
    threads: int

    @property
    def width(self) -> int:
        return 2 if self.dtype == "uint16" else 4


def encode_parts(
    encoder: Encoding, job: Job, parts: list[corpus.Part], on_read: Callable[[int], object]
) -> tuple[Encoded, corpus.Skipped]:
    """Return the ids of `parts`, and a count of bad records that grows as they are taken."""
    reader = corpus.Reader(job.reading, encoder.boundary, on_read)
    return encode_work(encoder, reader, reader.work(parts), job.threads, job.width), reader.skipped


def encode_blocks(
    encoder: Encoding, blocks: Iterable[Block], threads: int, width: int = 4
) -> Encoded:
    work = ((block, 1) for block in blocks)
    return encode_work(encoder, corpus.Reader(corpus.Reading()), work, threads, width)


def encode_work(
    encoder: Encoding,
    reader: corpus.Reader,
    work: Iterable[corpus.Work],
    threads: int,
    width: int = 4,
) -> Encoded:
    def encode(block: Block, _weight: int, _rank: int) -> tuple[Any, Any]:
        ids, ends = encoder.block(block)
        return _native.narrow(ids) if width == 2 else ids, ends[:-1] if block.unfinished else ends

    return reader.map(encode, work, threads)
