"""From documents to ids, block by block and in order."""

from __future__ import annotations

import os
import tempfile
from array import array
from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import repeat
from typing import IO, Any, NamedTuple

from .. import _native
from .._native.block import Block
from ..corpus import Corpus, Reading
from ..tokenizer.internal import Encoding

# Each block's ids, and where in them the documents that it completes end.
Encoded = Generator[tuple[Any, Any], None, None]


class Job(NamedTuple):
    """All that a worker must know, apart from the model and its part of the corpus."""

    reading: Reading
    options: dict[str, Any]  # for `encoding_of`
    dtype: str
    megatron: bool
    threads: int

    @property
    def width(self) -> int:
        return 2 if self.dtype == "uint16" else 4


def encode(encoder: Encoding, source: Corpus, width: int, folder: str) -> Encoded:
    """Yield the ids of `source`. Those of files that are read ahead wait on disk, in `folder`."""
    plan = source.plan(encoder.boundary)
    if len(plan) == 1:
        yield from encode_in_turn(encoder, source, width)
        return
    spools: set[IO[bytes]] = set()  # files with no name, which cannot be left behind

    def spool_ids(task: Corpus) -> tuple[IO[bytes], list[tuple[int, int]]]:
        on_disk = folder if os.path.isdir(folder) else None  # it may be a URL
        spools.add(spool := tempfile.TemporaryFile(dir=on_disk))  # noqa: SIM115
        encoded = encode_in_turn(encoder, task, width)
        return spool, [(spool.write(ids), spool.write(ends)) for ids, ends in encoded]

    try:
        with closing(source.run(spool_ids, plan, repeat(()))) as spooled:
            for spool, sizes in spooled:
                spool.seek(0)
                for ids_size, ends_size in sizes:
                    yield spool.read(ids_size), array("Q", spool.read(ends_size))
                spool.close()
                spools.remove(spool)
    finally:
        for spool in spools:
            spool.close()


def encode_in_turn(encoder: Encoding, source: Corpus, width: int = 4) -> Encoded:
    """Do as `encode` does, reading one file after another."""

    def encode_block(block: Block) -> tuple[Any, Any]:
        ids, ends = encoder.block(block)
        if width == 2:
            ids = _native.narrow(ids)
        if block.unfinished:
            ends = ends[:-1]
        return ids, ends

    return source.map(encode_block, encoder.boundary)


def encode_blocks(encoder: Encoding, blocks: Iterable[Block], threads: int, width: int) -> Encoded:
    source = Corpus([], Reading(), threads, in_memory=lambda _: zip(blocks, repeat(1)))
    return encode_in_turn(encoder, source, width)
