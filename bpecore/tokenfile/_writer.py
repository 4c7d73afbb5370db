"""One token file and the offsets beside it."""

from __future__ import annotations

import os
import sys
from array import array
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from .. import _native, corpus
from .._native._block import Block
from .._util._atomic import atomic_file
from .._util._threads import ordered_map
from ._writeback import Writeback

if TYPE_CHECKING:
    from ..tokenizer._encoding import Encoding

_NPY_HEADER_SIZE = 128


class Job(NamedTuple):
    reading: corpus.Reading
    options: dict[str, Any]  # for `Tokenizer._encoding`
    dtype: str
    threads: int

    @property
    def width(self) -> int:
        return 2 if self.dtype == "uint16" else 4


@dataclass
class Tally:
    tokens: int = 0
    documents: int = 0  # those that end here
    skipped: corpus.Skipped = field(default_factory=corpus.Skipped)

    def add(self, other: Tally) -> None:
        self.tokens += other.tokens
        self.documents += other.documents
        self.skipped.add(other.skipped.count, other.skipped.first)


class Writer:
    """Appends ids, and the ends of documents."""

    def __init__(self, ids: BinaryIO, offsets: BinaryIO, width: int, disk: Writeback) -> None:
        self.tally = Tally()
        self._ids, self._offsets, self._width, self._disk = ids, offsets, width, disk

    def add(self, ids: Any, ends: Any, origin: int | None = None) -> None:
        """`ends` count from the token `origin`, by default the first of `ids`."""
        _native.shift(ends, self.tally.tokens if origin is None else origin)
        size = self._ids.write(ids)
        self._disk.add(size + self._offsets.write(ends))
        self.tally.tokens += size // self._width
        self.tally.documents += len(ends)


@contextmanager
def token_file(path: str, width: int, unfinished: bool = False) -> Iterator[Writer]:
    """Yield a writer whose two files take their names only once both are safely on disk."""
    is_npy = path.lower().endswith(".npy")
    with (
        atomic_file(path) as ids,
        atomic_file(f"{path}.offsets") as offsets,
        Writeback(ids, offsets) as disk,
    ):
        ids.write(bytes(_NPY_HEADER_SIZE if is_npy else 0))
        offsets.write(array("Q", [0]))
        writer = Writer(ids, offsets, width, disk)
        yield writer
        if unfinished:  # the last offset is always the number of ids
            offsets.write(array("Q", [writer.tally.tokens]))
        if is_npy:
            ids.seek(0)
            ids.write(_npy_header(writer.tally.tokens, width))
        ids.flush()
        if os.path.isfile(ids.name):
            os.fsync(ids.fileno())


def _npy_header(count: int, width: int) -> bytes:
    order = "<" if sys.byteorder == "little" else ">"
    fields = {"descr": f"{order}u{width}", "fortran_order": False, "shape": (count,)}
    size = _NPY_HEADER_SIZE - 10
    return b"\x93NUMPY\1\0" + size.to_bytes(2, "little") + f"{fields!r:{size - 1}}\n".encode()


def encode_blocks(
    encoder: Encoding, blocks: Iterable[Block], threads: int, width: int = 4
) -> Generator[tuple[Any, Any], None, None]:
    """Yield each block's ids, and where in them the documents that it completes end."""

    def encode(batch: list[tuple[Block, int]]) -> list[tuple[Any, Any]]:
        results = []
        for block, _ in batch:
            ids, ends = encoder.block(block)
            ids = _native.narrow(ids) if width == 2 else ids
            results.append((ids, ends[:-1] if block.unfinished else ends))
        return results

    batches = corpus.batches((block, 1) for block in blocks)
    with closing(ordered_map(encode, batches, threads)) as encoded:
        for results in encoded:
            yield from results


def write(
    encoder: Encoding,
    job: Job,
    parts: list[corpus.Part],
    path: str,
    on_read: Callable[[int], object],
    *,
    whole_corpus: bool = False,
) -> Tally:
    reader = corpus.Reader(job.reading, encoder.boundary, on_read)
    with (
        token_file(path, job.width, parts[-1].unfinished) as writer,
        closing(encode_blocks(encoder, reader.blocks(parts), job.threads, job.width)) as encoded,
    ):
        for ids, ends in encoded:
            writer.add(ids, ends)
        if whole_corpus and not writer.tally.documents:
            raise reader.skipped.empty_corpus()
    writer.tally.skipped = reader.skipped
    return writer.tally
