"""Opening a file: telling what it holds, and peeling off compression and encoding."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from typing import IO, NamedTuple

from . import _parquet
from ._compression import compression_of, decompress
from ._decoding import encoding_of, transcode
from ._files import Part
from ._reading import Reading
from ._records import holds_json_lines

HEAD = 8192  # the bytes that tell what a file is
_JSON_HEAD = 1 << 20
_SUFFIX = r"(?is).*\.(jsonl|ndjson|jsonlines|txt)(\.(gz|gzip|bz2|xz|zst|zstd))?"


class Stream(NamedTuple):
    format: str  # "text", "jsonl", "tsv", "parquet", or "binary" for a file that is not text
    chunks: Iterator[bytes]
    head: bytes
    offset: int  # of the first chunk: the size of the byte order mark
    direct: bool  # the chunks are the file's own bytes, so a range of them can be read alone


def open_part(part: Part) -> AbstractContextManager[IO[bytes]]:
    if part.path != "-":
        return open(part.path, "rb")
    if sys.stdin is None:
        raise OSError("standard input is closed")
    return nullcontext(sys.stdin.buffer)


def read(
    file: IO[bytes],
    size: int,
    on_read: Callable[[int], object] = int,
    limit: int = sys.maxsize,
) -> Iterator[bytes]:
    while chunk := file.read(min(size, limit)):
        limit -= len(chunk)
        on_read(len(chunk))
        yield chunk
        if len(chunk) < size:  # one more read would wait for a second Ctrl-D on a terminal
            return


def unwrap(chunks: Iterator[bytes], size: int, name: str, reading: Reading) -> Stream:
    """Tell the format, and give the content as UTF-8 (still unchecked) in chunks of `size`."""
    head, chunks = _peek(chunks, HEAD)
    if compression := compression_of(head):
        head, chunks = _peek(_resized(decompress(chunks, compression, name), size), HEAD)
    if head.startswith(_parquet.MAGIC):
        return Stream("parquet", chunks, head, 0, not compression)
    encoding, mark = encoding_of(head, reading.encoding)
    if mark:
        chunks = _after(chunks, mark)
    own_bytes = encoding in ("utf-8", "binary")
    if not own_bytes:
        chunks = transcode(chunks, encoding, name, mark, reading.skip_bad_records)
    head, chunks = _peek(chunks, HEAD)

    format = reading.input_format
    if b"\0" in head and not reading.binary:
        format = "binary"
    elif format == "auto":
        format = "text"
        if reading.binary:
            pass
        elif suffix := re.fullmatch(_SUFFIX, name):
            format = "text" if suffix[1].lower() == "txt" else "jsonl"
        elif head.lstrip()[:1] in (b"{", b"["):
            wanted = HEAD if head.strip().count(b"\n") else _JSON_HEAD
            sample, chunks = _peek(chunks, wanted)
            if holds_json_lines(sample, reading.field, name, len(sample) < wanted):
                format = "jsonl"
    return Stream(format, chunks, head, mark, own_bytes and not compression)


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
