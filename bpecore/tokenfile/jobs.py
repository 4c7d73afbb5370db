"""From documents to ids, block by block and in order."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _native, corpus
from .._native.block import Block
from .._util import import_on_use

if TYPE_CHECKING:
    from ..tokenizer.internal import Encoding
    from . import spooling
else:
    import_on_use(globals(), ".spooling")

# Each block's ids, and where in them the documents that it completes end.
Encoded = Generator[tuple[Any, Any], None, None]


class Job(NamedTuple):
    """All that a worker must know, apart from the model and its part of the corpus."""

    reading: corpus.Reading
    options: dict[str, Any]  # for `encoding_of`
    dtype: str
    megatron: bool
    threads: int

    @property
    def width(self) -> int:
        return 2 if self.dtype == "uint16" else 4


def encode_parts(
    encoder: Encoding,
    job: Job,
    parts: list[corpus.Part],
    on_read: Callable[[int], object],
    folder: str,
) -> tuple[Encoded, corpus.Skipped]:
    """Return the ids of `parts`, and a count of bad records that grows as they are taken.

    If several files are read at once, their ids wait for their turn in `folder`.
    """
    tasks = corpus.local_tasks(parts, job.reading, job.threads)
    if len(tasks) == 1:
        return _encode_task(encoder, job, parts, on_read)
    total = corpus.Skipped()
    spools: list[spooling.Spool] = []

    def fill(
        index: int, threads: int, on_read: Callable[[int], object]
    ) -> tuple[spooling.Spool, corpus.Skipped]:
        spool = spooling.Spool(folder if os.path.isdir(folder) else None)  # it may be a URL
        spools.append(spool)
        task_job = job._replace(threads=threads)
        encoded, skipped = _encode_task(encoder, task_job, tasks[index], on_read)
        with closing(encoded):
            spool.fill(encoded)
        return spool, skipped

    def in_turn() -> Encoded:
        try:
            with closing(corpus.run_tasks(fill, tasks, job.threads, on_read)) as filled:
                for spool, skipped in filled:
                    total.add(skipped.count, skipped.first)
                    yield from spool
                    spool.close()
                    spools.remove(spool)
        finally:
            for spool in spools:
                spool.close()

    return in_turn(), total


def _encode_task(
    encoder: Encoding, job: Job, parts: list[corpus.Part], on_read: Callable[[int], object]
) -> tuple[Encoded, corpus.Skipped]:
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
        if width == 2:
            ids = _native.narrow(ids)
        if block.unfinished:
            ends = ends[:-1]
        return ids, ends

    return reader.map(encode, work, threads)
