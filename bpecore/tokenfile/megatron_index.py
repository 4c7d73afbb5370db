"""Megatron-LM's `.idx`, made from a token file's offsets. Each document is one sequence.

After the header come three arrays: each sequence's length in tokens (int32), each sequence's
start in bytes (int64), and 0 and then the number of sequences up to each document's end (int64).
"""

from __future__ import annotations

import operator
import struct
from array import array
from collections.abc import Iterator

from ..storage.stores import store_of

NARROW_BELOW = 65_500  # Megatron stores the ids of a smaller vocabulary as uint16, others as int32
_HEADER = struct.Struct("<9sQBQQ")  # magic, version, type, sequences, entries of the last array
_MAGIC = b"MMIDIDX\0\0"
_VERSION = 1
_TYPE_CODES = {2: 8, 4: 4}  # by width: uint16 and int32. No id is large enough to turn negative
_STEP = 1 << 16  # documents at a time


def index_name(token_file: str) -> str:
    return f"{token_file.rpartition('.')[0]}.idx"


def index(offsets_path: str, width: int) -> Iterator[bytes]:
    """Yield the content of the index."""
    count = store_of(offsets_path).size(offsets_path) // array("Q").itemsize - 1
    yield _HEADER.pack(_MAGIC, _VERSION, _TYPE_CODES[width], count, count + 1)
    for starts, ends in _documents(offsets_path):
        try:
            yield array("i", map(operator.sub, ends, starts)).tobytes()
        except OverflowError:
            raise ValueError(
                'Megatron takes no document of 2**31 tokens: split it, or pass document="line"'
            ) from None
    for starts, _ in _documents(offsets_path):
        yield array("q", map(width.__mul__, starts)).tobytes()
    for first in range(0, count + 1, _STEP):
        yield array("q", range(first, min(first + _STEP, count + 1))).tobytes()


def is_index_of(index_path: str, offsets_path: str) -> bool:
    """Tell whether a file is, byte for byte, the index that bpecore makes of these offsets."""
    store = store_of(index_path)
    if not store.exists(offsets_path):
        return False
    for width in _TYPE_CODES:
        try:
            with store.open(index_path) as file:
                chunks = index(offsets_path, width)
                if all(file.read(len(data)) == data for data in chunks) and not file.read(1):
                    return True
        except (ValueError, struct.error):  # the offsets are damaged
            return False
    return False


def _documents(offsets_path: str) -> Iterator[tuple[array[int], array[int]]]:
    """Yield the starts and the ends of some documents at a time."""
    with store_of(offsets_path).open(offsets_path) as file:
        edges = array("Q", file.read(array("Q").itemsize))
        while data := file.read(_STEP * edges.itemsize):
            edges = edges[-1:] + array("Q", data)
            yield edges[:-1], edges[1:]
