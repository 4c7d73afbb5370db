"""The checksum of a shard's files, as `zlib.adler32` gives it.

Unlike a hash, it can be taken of each block on the thread that writes it, and joined afterwards
with a little arithmetic, so it does not limit a run to the speed of one core.
"""

from __future__ import annotations

import zlib
from typing import BinaryIO

EMPTY = zlib.adler32(b"")
_MODULUS = 65521
_HALF = 1 << 16
_READ_SIZE = 1 << 20


def joined(first: int, second: int, second_size: int) -> int:
    """Return the checksum of two runs of bytes laid end to end.

    The low half is 1 plus the sum of the bytes, and the high half sums the low half at each byte.
    """
    first_high, first_low = divmod(first, _HALF)
    second_high, second_low = divmod(second, _HALF)
    low = first_low + second_low - 1
    high = first_high + second_high + second_size * (first_low - 1)
    return high % _MODULUS * _HALF + low % _MODULUS


def of_file(file: BinaryIO) -> int:
    checksum = EMPTY
    while data := file.read(_READ_SIZE):
        checksum = zlib.adler32(data, checksum)
    return checksum
