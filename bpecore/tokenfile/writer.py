"""Writing one token file and the files beside it.

One thread writes and keeps the checksums, while the caller's thread takes the next ids.
"""

from __future__ import annotations

import operator
import os
import struct
import sys
import zlib
from array import array
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from .. import _native, corpus
from .._util.threads import map_ahead
from ..storage.stores import store_of
from .jobs import Encoded, Job

OFFSET_SIZE = 8
_NPY_HEADER_SIZE = 128
_NPY_MAGIC = b"\x93NUMPY\1\0"
_BATCH_SIZE = 1 << 18  # bytes that are worth handing to the writer's thread
_WRITE_BACK_SIZE = 1 << 22


@dataclass
class Totals:
    """What a token file holds."""

    tokens: int = 0
    documents: int = 0  # those that end here
    skipped: corpus.Skipped = field(default_factory=corpus.Skipped)
    checksums: list[int] = field(default_factory=list)  # of a shard's ids and of its offsets

    def add(self, other: Totals) -> None:
        self.tokens += other.tokens
        self.documents += other.documents
        self.skipped.add(other.skipped.count, other.skipped.first)


def file_names(name: str, megatron: bool) -> list[str]:
    """Name the ids, their offsets and, if it is wanted, Megatron's index."""
    names = [name, f"{name}.offsets"]
    return [*names, f"{name.rpartition('.')[0]}.idx"] if megatron else names


def write_tokens(
    paths: list[str], encoded: Encoded, job: Job, *, unfinished: bool = False, shard: bool = False
) -> Totals:
    """Write the files that `file_names` names. The last document may be `unfinished`."""
    store = store_of(paths[0])
    is_npy = paths[0].lower().endswith(".npy")
    totals = Totals()
    with (
        closing(encoded),
        store.create(paths[0], seekable=is_npy) as ids_file,
        store.create(paths[1]) as offsets_file,
    ):
        ids_out, offsets_out = _Appender(ids_file, shard), _Appender(offsets_file, shard)

        def write(batch: list[tuple[Any, Any]]) -> None:
            for ids, ends in batch:
                _native.shift(ends, totals.tokens)
                totals.tokens += ids_out.append(ids) // job.width
                totals.documents += offsets_out.append(ends) // OFFSET_SIZE

        if is_npy:  # the header holds the number of ids, so it is filled in last
            ids_file.write(bytes(_NPY_HEADER_SIZE))
        offsets_out.append(array("Q", [0]))
        for _ in (map_ahead if job.threads > 1 else map)(write, _batches(encoded)):
            pass
        if unfinished:  # the last offset is always the number of ids
            offsets_out.append(array("Q", [totals.tokens]))
        if is_npy:
            ids_file.seek(0)
            ids_file.write(_npy_header(totals.tokens, job.width))
    if job.megatron:
        with store.create(paths[2]) as index_file:
            for data in _megatron_index(paths[1], job.width):
                index_file.write(data)
    if shard:
        totals.checksums = [ids_out.checksum, offsets_out.checksum]
    return totals


class _Appender:
    def __init__(self, file: BinaryIO, keeps_checksum: bool) -> None:
        self._file, self._keeps_checksum = file, keeps_checksum
        self._waiting = 0  # bytes that the disk has not been told to write
        self.checksum = zlib.adler32(b"")

    def append(self, buffer: Any) -> int:
        """Write a buffer, and return its size in bytes."""
        data = memoryview(buffer).cast("B")
        self._file.write(data)
        if self._keeps_checksum:
            self.checksum = zlib.adler32(data, self.checksum)
        self._waiting += len(data)
        if self._waiting >= _WRITE_BACK_SIZE and hasattr(os, "posix_fadvise"):
            self._waiting = 0
            # The disk starts writing now, so the last fsync has little to wait for.
            with suppress(OSError):  # an upload or a pipe has no disk
                os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return len(data)


def _batches(encoded: Encoded) -> Iterator[list[tuple[Any, Any]]]:
    """Group small blocks, such as those of many small files."""
    batch, size = [], 0
    for ids, ends in encoded:
        batch.append((ids, ends))
        size += memoryview(ids).nbytes + memoryview(ends).nbytes
        if size >= _BATCH_SIZE:
            yield batch
            batch, size = [], 0
    yield batch


def _npy_header(count: int, width: int) -> bytes:
    order = "<" if sys.byteorder == "little" else ">"
    fields = {"descr": f"{order}u{width}", "fortran_order": False, "shape": (count,)}
    size = _NPY_HEADER_SIZE - len(_NPY_MAGIC) - 2
    return _NPY_MAGIC + size.to_bytes(2, "little") + f"{fields!r:{size - 1}}\n".encode()


# ---- Megatron-LM's .idx ----
#
# Each document is one sequence. After the header come three arrays: each sequence's length in
# tokens (int32), each sequence's start in bytes (int64), and 0 and then the number of sequences up
# to each document's end (int64).

_IDX_HEADER = struct.Struct("<9sQBQQ")  # magic, version, type, sequences, size of the last array
_IDX_MAGIC = b"MMIDIDX\0\0"
_IDX_VERSION = 1
_IDX_TYPE_CODES = {2: 8, 4: 4}  # by width: uint16 and int32. No id is large enough to be negative
_IDX_STEP = 1 << 16  # documents at a time


def _megatron_index(offsets_path: str, width: int) -> Iterator[bytes]:
    """Yield the content of the index."""
    count = store_of(offsets_path).size(offsets_path) // OFFSET_SIZE - 1
    yield _IDX_HEADER.pack(_IDX_MAGIC, _IDX_VERSION, _IDX_TYPE_CODES[width], count, count + 1)
    for starts, ends in _documents(offsets_path):
        try:
            yield array("i", map(operator.sub, ends, starts)).tobytes()
        except OverflowError:
            raise ValueError(
                'Megatron takes no document of 2**31 tokens: split it, or pass document="line"'
            ) from None
    for starts, _ in _documents(offsets_path):
        yield array("q", map(width.__mul__, starts)).tobytes()
    for first in range(0, count + 1, _IDX_STEP):
        yield array("q", range(first, min(first + _IDX_STEP, count + 1))).tobytes()


def is_megatron_index_of(index_path: str, offsets_path: str) -> bool:
    """Tell whether a file is, byte for byte, the index that bpecore makes of these offsets."""
    store = store_of(index_path)
    if not store.exists(offsets_path):
        return False
    for width in _IDX_TYPE_CODES:
        try:
            with store.open(index_path) as file:
                chunks = _megatron_index(offsets_path, width)
                if all(file.read(len(data)) == data for data in chunks) and not file.read(1):
                    return True
        except (ValueError, struct.error):  # the offsets are damaged
            return False
    return False


def _documents(offsets_path: str) -> Iterator[tuple[array[int], array[int]]]:
    """Yield the starts and the ends of some documents at a time."""
    with store_of(offsets_path).open(offsets_path) as file:
        edges = array("Q", file.read(OFFSET_SIZE))
        while data := file.read(_IDX_STEP * OFFSET_SIZE):
            edges = edges[-1:] + array("Q", data)
            yield edges[:-1], edges[1:]
