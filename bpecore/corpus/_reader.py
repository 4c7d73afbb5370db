"""From parts to blocks of documents."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import IO

from .._native._block import Block
from .._util._warn import warn
from . import _parquet, _reading
from ._blocks import Boundary, Weighted, cut, pack, pack_weighted
from ._decoding import clean, why_not_text
from ._files import Part
from ._reading import Reading, Skipped
from ._records import json_parser, parse_lines, tsv_parser
from ._stream import HEAD, Stream, open_part, read, unwrap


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

    def blocks(self, parts: Iterable[Part]) -> Iterator[Block]:
        return (block for block, _ in self.weighted(parts))

    def weighted(self, parts: Iterable[Part]) -> Iterator[Weighted]:
        for part in parts:
            with open_part(part) as file:
                stream = self._stream(file, part)
                if stream.format == "tsv":
                    parse = tsv_parser(self.reading.binary)
                    records = parse_lines(stream.chunks, parse, part, self.skipped)
                    yield from pack_weighted(records, self.boundary)
                else:
                    yield from ((block, 1) for block in self._blocks(file, part, stream))

    def _stream(self, file: IO[bytes], part: Part) -> Stream:
        size = _reading.BLOCK_SIZE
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

    def _blocks(self, file: IO[bytes], part: Part, stream: Stream) -> Iterator[Block]:
        if stream.format == "text":
            yield from self._text(part, stream)
        elif stream.format == "jsonl":
            parse = json_parser(self.reading.field)
            texts = parse_lines(stream.chunks, parse, part, self.skipped)
            yield from pack(texts, self.boundary)
        elif stream.format == "parquet":
            yield from pack(self._parquet(file, part, stream), self.boundary)
        else:
            problem, remedy = why_not_text(stream.head)
            offset = stream.offset + stream.head.index(0)
            self.skipped.bad(f"{part.name}, byte offset {offset}: {problem}", remedy)

    def _text(self, part: Part, stream: Stream) -> Iterator[Block]:
        chunks = stream.chunks
        lines = self.reading.document == "line"
        if not self.reading.binary:
            if lines and b"\r" in stream.head[:-1] and b"\n" not in stream.head:
                warn(f"{part.name} has CR line ends, but only LF ends a line")
            if self.skipped.allowed:
                chunks = (block.data for block in cut(chunks, part, lines=True))
            chunks = clean(chunks, part.name, stream.offset, self.skipped)
        return cut(chunks, part, lines=lines, boundary=self.boundary)

    def _parquet(self, file: IO[bytes], part: Part, stream: Stream) -> Iterator[bytes]:
        if stream.direct and part.size is not None:
            # The head was reported already, unless the part is a range.
            rest = part if part.span else part._replace(size=part.size - file.tell())
            yield from _parquet.rows(file, rest, self.reading, self.skipped, self.on_read)
            return
        import tempfile

        with tempfile.TemporaryFile() as copy:  # Parquet is read from its end
            copy.writelines(stream.chunks)
            rest = part._replace(size=0)
            yield from _parquet.rows(copy, rest, self.reading, self.skipped, self.on_read)
