"""Packing documents into blocks, and cutting long ones where no id can change."""

from __future__ import annotations

import operator
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate, groupby

from .. import _native
from .._native import readers
from .._native.block import Block, spread
from .._util.arguments import refuse_table
from ..errors import CorpusError
from . import read_options
from .files import Part

# Gives the first offset at or after `start` where a document may be cut, or -1.
Boundary = Callable[[bytes, int], int]
Weighted = tuple[Block, int]
DOCUMENT_COST = 16  # added to each size, so that a flood of empty documents still fills a block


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


def from_texts(texts: Iterable[str | bytes], boundary: Boundary) -> Iterator[Weighted]:
    if isinstance(texts, str | bytes | bytearray):
        raise TypeError("texts is one text, not an iterable of documents: pass texts=[text]")
    refuse_table("texts", texts)
    if readers.is_arrow(texts):
        return ((block, 1) for block in _from_arrow(texts, boundary))
    return ((block, 1) for block in pack(map(_native.to_utf8, texts), boundary))


def _from_arrow(column: object, boundary: Boundary) -> Iterator[Block]:
    for block in readers.arrow_blocks(column, read_options.BLOCK_SIZE):
        if is_long(len(block.data)):
            yield from spread(bytes(block.data), read_options.BLOCK_SIZE, boundary)
        else:
            yield block


def from_counts(
    counts: Mapping[str, int] | Mapping[bytes, int], boundary: Boundary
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
