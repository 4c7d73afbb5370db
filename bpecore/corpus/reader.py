"""From files to blocks of documents, and handing those blocks to threads.

The reading thread only reads, decompresses and cuts at line ends. What costs time for each record
travels as `Unparsed`, and is done by the thread that then encodes or counts the block.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import IO, TypeVar

from .._native.block import Block
from .._util.threads import ordered_map
from ..errors import CorpusError
from . import file_types, read_options, records, tables
from .blocks import (
    DOCUMENT_COST,
    Boundary,
    Unparsed,
    clean,
    cut,
    is_long,
    pack,
    pack_weighted,
    unix_lines,
)
from .file_types import Stream
from .files import OnRead, Part, open_part, promised, read
from .read_options import Reading, Skipped

R = TypeVar("R")
Work = tuple[Block | Unparsed, int]  # with its weight
_BLOCK_COST = 256  # what handling a block costs, as bytes of text


class BinaryFileError(CorpusError):
    """A file is not text at all, and its suffix does not say that it should be."""


class Reader:
    """Reads parts in order. Without a `boundary` each document comes whole."""

    def __init__(self, reading: Reading, boundary: Boundary | None, on_read: OnRead) -> None:
        self._reading, self._boundary, self._on_read = reading, boundary, on_read
        self._skipped = Skipped(reading.skip_bad_records)  # since the last block

    def work(self, parts: Iterable[Part]) -> Iterator[Work]:
        """Yield the parts' blocks with their weights, unparsed where a worker can parse them.

        What this thread skips or raises travels as work too, and so keeps its place in the corpus.
        The first fault is then the one that is reported, however far the reading is ahead.
        """
        try:
            for part in parts:
                for work in self._part(part):
                    yield from self._skipped_as_work()
                    yield work
        except CorpusError as error:
            yield Unparsed(0, partial(_raise, error)), 1
        yield from self._skipped_as_work()

    def _skipped_as_work(self) -> Iterator[Work]:
        count, first = self._skipped.count, self._skipped.first
        if count:
            self._skipped.count, self._skipped.first = 0, ""
            yield Unparsed(0, lambda skipped: skipped.add(count, first)), 1

    def _part(self, part: Part) -> Iterator[Work]:
        with open_part(part) as file:
            stream = self._stream(file, part)
            if part.size is None and stream.head:  # `check_files` could not look into a pipe
                file_types.check_options(self._reading, lambda: [stream.format], part.name)
            if stream.format == "tsv":
                for lines in records.whole_lines(stream.chunks, part, stream.offset):
                    weighted = records.weighted_records(lines, self._reading.binary, self._skipped)
                    yield from pack_weighted(weighted, self._boundary)
            else:
                yield from ((block, 1) for block in self._blocks(file, part, stream))

    def _stream(self, file: IO[bytes], part: Part) -> Stream:
        size = read_options.BLOCK_SIZE
        if part.span is None:
            return file_types.unwrap(read(file, size, self._on_read), size, part, self._reading)
        stream = file_types.look_into(file, part, self._reading)
        if stream.format == "parquet":
            return stream
        start = max(part.start, stream.offset)
        self._on_read(start - part.start)
        file.seek(start)
        chunks = read(file, size, self._on_read, part.span[1] - start)
        return stream._replace(chunks=chunks, offset=start)

    def _blocks(self, file: IO[bytes], part: Part, stream: Stream) -> Iterable[Block | Unparsed]:
        field = self._reading.path
        if stream.format == "text":
            return self._text(part, stream)
        if stream.format == "jsonl":
            return self._spread(_json_lines(part, stream, field))
        if stream.format in file_types.TABLES:
            return self._spread(self._table(file, part, stream))
        if stream.format == "json":
            chunks = clean(stream.chunks, part.name, stream.offset, Skipped(possible=False))
            return pack(records.parse_json(chunks, part.name, field, self._skipped), self._boundary)
        if stream.format == "csv":
            # A row may have several lines, so the parser has to find those that are to be skipped.
            if self._skipped.allowed:
                whole = records.whole_lines(stream.chunks, part, 0)
                chunks = (unix_lines(lines.data) for lines in whole)
            else:
                chunks = clean(stream.chunks, part.name, stream.offset, self._skipped)
            return pack(records.parse_csv(chunks, part, field, self._skipped), self._boundary)
        problem, *remedies = file_types.why_not_text(stream.head)
        offset = stream.offset + stream.head.index(0)
        error = CorpusError if promised(part.name)[0] else BinaryFileError
        self._skipped.bad(f"{part.name}, byte offset {offset}: {problem}", *remedies, error=error)
        return ()

    def _spread(self, work: Iterable[Unparsed]) -> Iterator[Block | Unparsed]:
        """Parse here what may hold a long document, so that all threads can share it."""
        for unparsed in work:
            if not is_long(unparsed.size // 2):
                yield unparsed
            elif block := parsed(unparsed, self._skipped):
                yield from pack(block.documents(), self._boundary)

    def _text(self, part: Part, stream: Stream) -> Iterator[Block]:
        chunks = stream.chunks
        lines = self._reading.lines
        if not self._reading.binary:
            if lines and b"\r" in stream.head[:-1] and b"\n" not in stream.head:
                raise CorpusError(
                    f"{part.name} has CR line ends, but only LF ends a line: convert them, "
                    'or pass document="file" to keep the text as it is'
                )
            if self._skipped.allowed:
                chunks = (bytes(block.data) for block in cut(chunks, part, lines=True))
            chunks = clean(chunks, part.name, stream.offset, self._skipped)
        return cut(chunks, part, lines=lines, boundary=self._boundary)

    def _table(self, file: IO[bytes], part: Part, stream: Stream) -> Iterator[Unparsed]:
        rows = tables.parquet_rows if stream.format == "parquet" else tables.arrow_rows
        if stream.direct and part.size is not None:
            # The head was reported already, unless the part is a range.
            rest = part if part.span else part._replace(size=part.size - file.tell())
            yield from rows(file, rest, self._reading, self._on_read)
            return
        with tempfile.TemporaryFile() as copy:  # a table is read from its end
            copy.writelines(stream.chunks)
            yield from rows(copy, part._replace(size=0), self._reading, self._on_read)


def _json_lines(part: Part, stream: Stream, field: str) -> Iterator[Unparsed]:
    for lines in records.whole_lines(stream.chunks, part, stream.offset):
        yield Unparsed(len(lines.data), partial(records.parse_json_lines, lines, field))


def _raise(error: CorpusError, _: Skipped) -> None:
    raise error


def parsed(work: Block | Unparsed, skipped: Skipped) -> Block | None:
    """Return the block, or None if it has no documents."""
    if isinstance(work, Block):
        return work
    block = work.parse(skipped)
    return block if block and block.ends else None


def map_blocks(
    function: Callable[[Block, int, int], R], work: Iterable[Work], threads: int, skipped: Skipped
) -> Generator[R, None, None]:
    """Yield `function(block, weight, rank)` for each block in order. Close this to end the threads.

    Ranks start at 0 and rise with the blocks, though not always by one.
    """

    def run(batch: list[tuple[int, Work]]) -> tuple[list[R], Skipped]:
        here = Skipped(skipped.allowed)
        results = []
        for rank, (item, weight) in batch:
            if block := parsed(item, here):
                results.append(function(block, weight, rank))
        return results, here

    with closing(ordered_map(run, _batches(work), threads)) as done:
        for results, here in done:
            skipped.add(here.count, here.first)
            yield from results


def _batches(work: Iterable[Work]) -> Iterator[list[tuple[int, Work]]]:
    """Group small blocks, as from a folder of small files, into work worth a thread's time."""
    batch = []
    size = 0
    for rank, (item, weight) in enumerate(work):
        batch.append((rank, (item, weight)))
        size += _BLOCK_COST + _size(item)
        if size >= read_options.BLOCK_SIZE // 2:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _size(item: Block | Unparsed) -> int:
    if isinstance(item, Unparsed):
        return item.size
    return len(item.data) + DOCUMENT_COST * len(item.ends or ())
