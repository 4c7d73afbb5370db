"""From parts to blocks of documents."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import IO, TYPE_CHECKING, TypeVar

from .._native.block import Block
from .._util import import_on_use
from .._util.warning import warn
from . import csv_files, file_types, json_files, read_options, selection, tables
from .blocks import Boundary, Weighted, cut, is_long, pack, pack_weighted
from .decoding import clean, unix_lines
from .files import Part, open_part
from .read_options import Reading, Skipped
from .records import weighted_records, whole_lines
from .stream import HEAD, Stream, read, unwrap
from .tasks import local_tasks, run_tasks
from .work import Unparsed, Work, in_order, map_blocks, parsed

if TYPE_CHECKING:
    import tempfile
else:
    import_on_use(globals(), "tempfile")

R = TypeVar("R")


class Reader:
    """Reads parts in order. Without a `boundary` each document comes whole.

    `on_read` is told of the bytes taken from disk, and may raise to stop the reading.
    """

    def __init__(
        self,
        reading: Reading,
        boundary: Boundary | None = None,
        on_read: Callable[[int], object] = int,
    ) -> None:
        self.reading = reading
        self.boundary = boundary
        self.on_read = on_read
        self.skipped = Skipped(reading.skip_bad_records)

    def work(self, parts: Iterable[Part]) -> Iterator[Work]:
        """Yield the parts' blocks with their weights, unparsed where a worker can parse them."""
        skipped = Skipped(self.skipped.allowed)
        return in_order((work for part in parts for work in self._part(part, skipped)), skipped)

    def map(
        self, function: Callable[[Block, int, int], R], work: Iterable[Work], threads: int
    ) -> Generator[R, None, None]:
        """Parse on `threads` threads, and yield `function(block, weight, rank)` in order.

        `work` is from `self.work`, `from_texts` or `from_counts`. Ranks rise from 0 with the
        blocks. Close the generator to end its threads.
        """
        return map_blocks(function, work, threads, self.skipped)

    def for_each(
        self,
        function: Callable[[Block, int, int], object],
        parts: Sequence[Part],
        threads: int,
        ranks: range,
    ) -> None:
        """Call `function(block, weight, rank)` in any order, so that files can be read at once.

        The ranks are from `ranks`, and still rise with the blocks' places in the corpus.
        """
        tasks = local_tasks(parts, self.reading, threads)

        def run(index: int, threads: int, on_read: Callable[[int], object]) -> Skipped:
            reader = Reader(self.reading, self.boundary, on_read)
            first = ranks.start + index * ((ranks.stop - ranks.start) // len(tasks))

            def call(block: Block, weight: int, rank: int) -> None:
                function(block, weight, first + rank)

            with closing(reader.map(call, reader.work(tasks[index]), threads)) as calls:
                for _ in calls:
                    pass
            return reader.skipped

        with closing(run_tasks(run, tasks, threads, self.on_read)) as tallies:
            for skipped in tallies:
                self.skipped.add(skipped.count, skipped.first)

    def weighted(self, parts: Iterable[Part]) -> Iterator[Weighted]:
        """Parse on the calling thread. The data of these blocks is always `bytes`."""
        for work, weight in self.work(parts):
            if block := parsed(work, self.skipped):
                yield block._replace(data=bytes(block.data)), weight

    def blocks(self, parts: Iterable[Part]) -> Iterator[Block]:
        return (block for block, _ in self.weighted(parts))

    def _part(self, part: Part, skipped: Skipped) -> Iterator[Work]:
        with open_part(part) as file:
            stream = self._stream(file, part)
            if part.size is None and stream.head:  # `select` could not look at a pipe
                selection.check_options(self.reading, lambda: [stream.format], part.name)
                selection.warn_of_unread_fields(stream, part.name, self.reading)
            if stream.format == "tsv":
                for lines in whole_lines(stream.chunks, part, stream.offset):
                    records = weighted_records(lines, self.reading.binary, skipped)
                    yield from pack_weighted(records, self.boundary)
            else:
                yield from ((block, 1) for block in self._blocks(file, part, stream, skipped))

    def _stream(self, file: IO[bytes], part: Part) -> Stream:
        size = read_options.BLOCK_SIZE
        if part.span is None:
            return unwrap(read(file, size, self.on_read), size, part.name, self.reading)
        stream = unwrap(read(file, HEAD), HEAD, part.name, self.reading)
        if stream.format == "parquet":
            return stream
        start = max(part.start, stream.offset)
        self.on_read(start - part.start)
        file.seek(start)
        chunks = read(file, size, self.on_read, part.span[1] - start)
        return stream._replace(chunks=chunks, offset=start)

    def _blocks(
        self, file: IO[bytes], part: Part, stream: Stream, skipped: Skipped
    ) -> Iterable[Block | Unparsed]:
        field = self.reading.path
        if stream.format == "text":
            return self._text(part, stream, skipped)
        if stream.format == "jsonl":
            return self._spread(_json_lines(part, stream, field), skipped)
        if stream.format in file_types.TABLES:
            return self._spread(self._table(file, part, stream), skipped)
        if stream.format == "json":
            chunks = clean(stream.chunks, part.name, stream.offset, Skipped(possible=False))
            return pack(json_files.parse_values(chunks, part.name, field, skipped), self.boundary)
        if stream.format == "csv":
            if skipped.allowed:  # a row may have several lines, so the parser finds the bad ones
                chunks = (unix_lines(lines.data) for lines in whole_lines(stream.chunks, part, 0))
            else:
                chunks = clean(stream.chunks, part.name, stream.offset, skipped)
            return pack(csv_files.parse(chunks, part, field, skipped), self.boundary)
        problem, *remedies = file_types.why_not_text(stream.head)
        offset = stream.offset + stream.head.index(0)
        skipped.bad(f"{part.name}, byte offset {offset}: {problem}", *remedies)
        return ()

    def _spread(self, work: Iterable[Unparsed], skipped: Skipped) -> Iterator[Block | Unparsed]:
        """Parse here what may hold a long document, so that all threads can share it."""
        for unparsed in work:
            if not is_long(unparsed.size // 2):
                yield unparsed
            elif block := parsed(unparsed, skipped):
                yield from pack(block.documents(), self.boundary)

    def _text(self, part: Part, stream: Stream, skipped: Skipped) -> Iterator[Block]:
        chunks = stream.chunks
        lines = self.reading.lines
        if not self.reading.binary:
            if lines and b"\r" in stream.head[:-1] and b"\n" not in stream.head:
                warn(f"{part.name} has CR line ends, but only LF ends a line")
            if skipped.allowed:
                chunks = (bytes(block.data) for block in cut(chunks, part, lines=True))
            chunks = clean(chunks, part.name, stream.offset, skipped)
        return cut(chunks, part, lines=lines, boundary=self.boundary)

    def _table(self, file: IO[bytes], part: Part, stream: Stream) -> Iterator[Unparsed]:
        rows = tables.parquet_rows if stream.format == "parquet" else tables.arrow_rows
        if stream.direct and part.size is not None:
            # The head was reported already, unless the part is a range.
            rest = part if part.span else part._replace(size=part.size - file.tell())
            yield from rows(file, rest, self.reading, self.on_read)
            return
        with tempfile.TemporaryFile() as copy:  # a table is read from its end
            copy.writelines(stream.chunks)
            yield from rows(copy, part._replace(size=0), self.reading, self.on_read)


def _json_lines(part: Part, stream: Stream, field: str) -> Iterator[Unparsed]:
    for lines in whole_lines(stream.chunks, part, stream.offset):
        yield Unparsed(len(lines.data), partial(json_files.parse_lines, lines, field))
