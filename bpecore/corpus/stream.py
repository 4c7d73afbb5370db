"""Opening a file: telling what it holds, and peeling off compression and encoding."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import IO, NamedTuple

from .._util.bom import encoding_of
from . import file_types
from .compression import compression_of, decompress
from .decoding import transcode
from .read_options import Reading

HEAD = 8192  # the bytes that tell what a file is
_JSON_HEAD = 1 << 20  # the same for JSON, whose first record may be long
_PIPE_WAIT = 0.005  # seconds


class Stream(NamedTuple):
    format: (
        str  # one of `file_types.TABLES` or `file_types.RECORDS`, "text", or "binary" if not text
    )
    chunks: Iterator[bytes]
    head: bytes
    offset: int  # of the first chunk: the size of the byte order mark
    direct: bool  # the chunks are the file's own bytes, so a range of them can be read alone


def read(
    file: IO[bytes],
    size: int,
    on_read: Callable[[int], object] = int,
    limit: int = sys.maxsize,
) -> Iterator[bytes]:
    """Yield chunks of at most `size` bytes, up to the end of the file or `limit` bytes in all."""
    while True:
        chunk: bytes | None = file.read(min(size, limit))
        if chunk is None:  # a non-blocking pipe that is empty for now
            time.sleep(_PIPE_WAIT)
            continue
        if not chunk:
            return
        limit -= len(chunk)
        on_read(len(chunk))
        yield chunk
        if len(chunk) < size and file.isatty() and _blocks(file):
            return  # one more read would wait for a second Ctrl-D


def _blocks(terminal: IO[bytes]) -> bool:
    return sys.platform == "win32" or os.get_blocking(terminal.fileno())


def unwrap(chunks: Iterator[bytes], size: int, name: str, reading: Reading) -> Stream:
    """Tell the format, and give the content as UTF-8 (still unchecked) in chunks of `size`."""
    head, chunks = _peek(chunks, HEAD)
    if compression := compression_of(head):
        head, chunks = _peek(_resized(decompress(chunks, compression, name), size), HEAD)
    table = file_types.table_of(head, name, reading)
    file_types.check_name(name, head, compression, table)
    if table:
        return Stream(table, chunks, head, 0, not compression)
    if reading.binary:
        format = "tsv" if reading.input_format == "tsv" else "text"
        return Stream(format, chunks, head, 0, not compression)

    encoding, mark = encoding_of(head, reading.encoding)
    if mark:
        chunks = _after(chunks, mark)
    if encoding != "utf-8":
        chunks = transcode(chunks, encoding, name, mark, reading.skip_bad_records)
    head, chunks = _peek(chunks, HEAD)
    if b"\0" in head:
        format = "binary"
    elif reading.input_format != "auto":
        format = reading.input_format
    else:
        wanted = _JSON_HEAD if file_types.may_cut_a_record(head) else HEAD
        head, chunks = _peek(chunks, wanted)
        format = file_types.format_of_text(head, name, reading, len(head) < wanted)
    return Stream(format, chunks, head, mark, encoding == "utf-8" and not compression)


def _peek(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """Return the first `size` bytes, and all the chunks as they were."""
    taken = []
    head = bytearray()
    for chunk in chunks:
        taken.append(chunk)
        head += chunk[: size - len(head)]
        if len(head) == size:
            break
    return bytes(head), chain(iter(taken), chunks)


def _after(chunks: Iterable[bytes], skip: int) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk[skip:]
        skip = max(skip - len(chunk), 0)


def _resized(pieces: Iterable[bytes], size: int) -> Iterator[bytes]:
    held: list[bytes] = []
    total = 0
    for piece in filter(None, pieces):
        held.append(piece)
        total += len(piece)
        if total >= size:
            data = b"".join(held)
            held, total = [], 0
            step = len(data) if len(data) < 2 * size else size
            yield from (data[start : start + step] for start in range(0, len(data), step))
    yield b"".join(held)
