"""Writing one token file and the files beside it.

The calling thread only works out where each run of ids belongs. Copying it to the file, which
costs about a tenth as much as encoding it, is left to other threads.
"""

from __future__ import annotations

import sys
import zlib
from array import array
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .. import _native, corpus
from .._util.threads import ordered_map
from ..storage.stores import store_of
from . import adler, megatron_index
from .jobs import Encoded, Job
from .sink import Sink

OFFSET_SIZE = 8
_NPY_HEADER_SIZE = 128
_NPY_MAGIC = b"\x93NUMPY\1\0"
_RUN_SIZE = 1 << 18  # bytes that are worth a hand-over to a thread
_MOST_WRITERS = 8


@dataclass
class Tally:
    tokens: int = 0
    documents: int = 0  # those that end here
    skipped: corpus.Skipped = field(default_factory=corpus.Skipped)
    checksums: list[int] = field(default_factory=list)  # of a shard's ids and of its offsets

    def add(self, other: Tally) -> None:
        self.tokens += other.tokens
        self.documents += other.documents
        self.skipped.add(other.skipped.count, other.skipped.first)


class _Run(NamedTuple):
    """Blocks that follow each other, and the counts of the tokens and documents before them."""

    blocks: list[tuple[Any, Any, int]]  # ids, ends, and the token from which those ends count
    tokens: int
    documents: int


def file_names(name: str, megatron: bool) -> list[str]:
    """Name the ids, their offsets and, if it is wanted, Megatron's index."""
    names = [name, f"{name}.offsets"]
    return [*names, megatron_index.index_name(name)] if megatron else names


def write_tokens(
    paths: list[str], encoded: Encoded, job: Job, *, unfinished: bool = False, shard: bool = False
) -> Tally:
    """Write the files that `file_names` names. The last document may be `unfinished`."""
    store = store_of(paths[0])
    is_npy = paths[0].lower().endswith(".npy")
    header_size = _NPY_HEADER_SIZE if is_npy else 0
    tally = Tally()
    with (
        closing(encoded),
        store.create(paths[0], seekable=is_npy) as ids_file,
        store.create(paths[1]) as offsets_file,
        Sink(ids_file, paths[0]) as ids,
        Sink(offsets_file, paths[1]) as offsets,
    ):

        def write(run: _Run) -> list[tuple[int, int]]:
            for _, ends, origin in run.blocks:
                _native.shift(ends, origin)
            contents = [_joined([block[i] for block in run.blocks]) for i in (0, 1)]
            ids.write(contents[0], header_size + run.tokens * job.width)
            offsets.write(contents[1], (1 + run.documents) * OFFSET_SIZE)
            return [(zlib.adler32(data), len(data)) for data in contents] if shard else []

        ids.write(bytes(header_size), 0)
        offsets.write(bytes(OFFSET_SIZE), 0)
        checksums = [adler.EMPTY, zlib.adler32(bytes(OFFSET_SIZE))]
        threads = min(job.threads, _MOST_WRITERS) if ids.parallel and offsets.parallel else 1
        with closing(ordered_map(write, _runs(encoded, job.width, tally), threads)) as written:
            for results in written:
                for i, (checksum, size) in enumerate(results):
                    checksums[i] = adler.joined(checksums[i], checksum, size)
        if unfinished:  # the last offset is always the number of ids
            last = array("Q", [tally.tokens])
            offsets.write(last, (1 + tally.documents) * OFFSET_SIZE)
            checksums[1] = zlib.adler32(last, checksums[1])
        if is_npy:
            ids_file.seek(0)
            ids_file.write(_npy_header(tally.tokens, job.width))
    if job.megatron:
        with store.create(paths[2]) as index_file:
            for data in megatron_index.index(paths[1], job.width):
                index_file.write(data)
    tally.checksums = checksums if shard else []
    return tally


def _runs(encoded: Encoded, width: int, tally: Tally) -> Iterator[_Run]:
    """Give each block its place, and count it in `tally`."""
    run = _Run([], 0, 0)
    for ids, ends in encoded:
        run.blocks.append((ids, ends, tally.tokens))
        tally.tokens += memoryview(ids).nbytes // width
        tally.documents += len(ends)
        size = (tally.tokens - run.tokens) * width + (tally.documents - run.documents) * OFFSET_SIZE
        if size >= _RUN_SIZE:
            yield run
            run = _Run([], tally.tokens, tally.documents)
    if run.blocks:
        yield run


def _joined(buffers: list[Any]) -> memoryview:
    return memoryview(buffers[0] if len(buffers) == 1 else b"".join(buffers)).cast("B")


def _npy_header(count: int, width: int) -> bytes:
    order = "<" if sys.byteorder == "little" else ">"
    fields = {"descr": f"{order}u{width}", "fortran_order": False, "shape": (count,)}
    size = _NPY_HEADER_SIZE - len(_NPY_MAGIC) - 2
    return _NPY_MAGIC + size.to_bytes(2, "little") + f"{fields!r:{size - 1}}\n".encode()
