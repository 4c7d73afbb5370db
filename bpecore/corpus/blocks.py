"""From chunks of text, or from documents, to blocks. Long ones are cut where no id can change."""

from __future__ import annotations

import operator
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate, groupby
from typing import NamedTuple

from .. import _native
from .._native import readers
from .._native.block import Block, spread
from .._util.arguments import refuse_table
from ..errors import CorpusError
from . import read_options
from .files import Part
from .read_options import AS_BYTES, NAME_THE_ENCODING, Skipped

# Gives the first offset at or after `start` where a document may be cut, or -1.
Boundary = Callable[[bytes, int], int]
Weighted = tuple[Block, int]
DOCUMENT_COST = 16  # added to each size, so that a flood of empty documents still fills a block


class Unparsed(NamedTuple):
    """A block that is still to be made. Any thread may make it, and count its bad records."""

    size: int
    parse: Callable[[Skipped], Block | None]


# ---- From chunks of text ----


def clean(chunks: Iterable[bytes], name: str, offset: int, skipped: Skipped) -> Iterator[bytes]:
    """Check UTF-8 and turn CRLF into LF. To skip bad lines, chunks must hold whole lines."""
    for chunk in chunks if skipped.allowed else _whole_characters(chunks):
        size = len(chunk)
        if _native.utf8_error(chunk) >= 0:
            chunk = b"".join(_valid_lines(chunk, name, offset, skipped))
        offset += size
        yield unix_lines(chunk)


def unix_lines(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n") if b"\r" in data else data  # one byte is found faster


def settled_size(data: bytes) -> int:
    """The size of `data` less a last character or CR that the next bytes may complete."""
    if data.endswith(b"\r"):
        return len(data) - 1
    for back, byte in enumerate(data[:-4:-1], 1):
        if byte & 0xC0 != 0x80:
            return len(data) - (back if byte >= (0xC0, 0xE0, 0xF0)[back - 1] else 0)
    return len(data)


def _whole_characters(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        data = rest + chunk
        size = settled_size(data)
        yield data[:size]
        rest = data[size:]
    yield rest


def _valid_lines(data: bytes, name: str, offset: int, skipped: Skipped) -> Iterator[bytes]:
    start = 0
    while (found := _native.utf8_error(memoryview(data)[start:])) >= 0:
        bad = start + found
        problem = f"{name}, byte offset {offset + bad}: not valid UTF-8 (byte 0x{data[bad]:02X})"
        skipped.bad(problem, NAME_THE_ENCODING, AS_BYTES)
        yield data[start : data.rfind(b"\n", 0, bad) + 1]
        start = data.find(b"\n", bad) + 1 or len(data)
    yield data[start:]


def cut(
    chunks: Iterable[bytes], part: Part, *, lines: bool, boundary: Boundary | None = None
) -> Iterator[Block]:
    """Make blocks of a stream of lines, or of one document. No chunk is searched again later."""
    held: list[bytes | memoryview] = []
    size = 0
    offset = part.start
    continued = part.continued

    def block(unfinished: bool) -> Block:
        data = b"".join(held)
        held.clear()
        return Block(data, None if lines else array("Q", [len(data)]), continued, unfinished)

    for chunk in filter(None, chunks):
        at = chunk.rfind(b"\n") + 1 if lines else 0
        inside = not at
        if inside and boundary and size + len(chunk) >= read_options.BLOCK_SIZE // 2:
            at = _late_boundary(chunk, boundary)
        if size + ((at or len(chunk)) if inside else chunk.find(b"\n")) > read_options.MAX_RECORD:
            raise too_long(f"{part.name}, byte offset {offset - size}", lines)
        offset += len(chunk)
        if at:
            held.append(memoryview(chunk)[:at])
            yield block(inside)
            size, continued = 0, inside
        held.append(chunk[at:])
        size += len(chunk) - at
    if size:
        yield block(part.unfinished)


def _late_boundary(chunk: bytes, boundary: Boundary) -> int:
    """A cut with text on both sides, near the end if there is one there; else 0."""
    for start in (len(chunk) - 4096, 1):
        if start > 0 and 0 < (at := boundary(chunk, start)) < len(chunk):
            return at
    return 0


def too_long(where: str, lines: bool = True) -> CorpusError:
    remedy = "split it" if lines else 'split the file, or pass document="line"'
    return CorpusError(
        f"{where}: a record is over the limit of {read_options.MAX_RECORD:,} bytes "
        f"and cannot be cut exactly: {remedy}"
    )


# ---- From documents ----


def pack(documents: Iterable[bytes], boundary: Boundary | None) -> Iterator[Block]:
    """Lay short documents end to end, and spread each long one over several blocks."""
    limit = read_options.BLOCK_SIZE
    held: list[bytes] = []
    size = 0
    for document in documents:
        long = is_long(len(document))
        if not long:
            held.append(document)
            size += len(document) + DOCUMENT_COST
        if held and (long or size >= limit):
            yield joined(held)
            held, size = [], 0
        if long:
            yield from spread(document, read_options.BLOCK_SIZE, boundary)
    if held:
        yield joined(held)


def is_long(size: int) -> bool:
    """Tell whether a document of this size is worth spreading over several threads."""
    return size > 2 * read_options.BLOCK_SIZE


def joined(documents: list[bytes]) -> Block:
    return Block(b"".join(documents), array("Q", accumulate(map(len, documents))))


def pack_weighted(
    records: Iterable[tuple[bytes, int]], boundary: Boundary | None
) -> Iterator[Weighted]:
    for weight, run in groupby(records, operator.itemgetter(1)):
        for block in pack((text for text, _ in run), boundary):
            yield block, weight


def from_texts(texts: Iterable[str | bytes], boundary: Boundary | None) -> Iterator[Weighted]:
    if isinstance(texts, str | bytes | bytearray):
        raise TypeError("texts is one text, not an iterable of documents: pass texts=[text]")
    refuse_table("texts", texts)
    if isinstance(texts, set | frozenset):
        raise TypeError("texts must have an order, and a set has none: pass sorted(texts)")
    if readers.is_arrow(texts):
        return ((block, 1) for block in _from_arrow(texts, boundary))
    return ((block, 1) for block in pack(map(_native.to_utf8, texts), boundary))


def _from_arrow(column: object, boundary: Boundary | None) -> Iterator[Block]:
    for block in readers.arrow_blocks(column, read_options.BLOCK_SIZE):
        if is_long(len(block.data)):
            yield from spread(bytes(block.data), read_options.BLOCK_SIZE, boundary)
        else:
            yield block


def from_counts(
    counts: Mapping[str, int] | Mapping[bytes, int], boundary: Boundary | None
) -> Iterator[Weighted]:
    if not hasattr(counts, "items"):
        raise TypeError(f"counts must map each text to its weight, not {type(counts).__name__}")
    records = ((_native.to_utf8(text), _weight(text, weight)) for text, weight in counts.items())
    return pack_weighted((record for record in records if record[1]), boundary)


def _weight(text: object, weight: int) -> int:
    if not hasattr(weight, "__index__") or not 0 <= int(weight) <= read_options.MAX_WEIGHT:
        raise ValueError(
            f"the weight of {text!r:.60} must be an integer from 0 to 2**63, not {weight!r}"
        )
    return int(weight)
