"""Rows of ids as matrices of one width."""

from __future__ import annotations

from ._core import ffi, lib
from ._glue import empty_matrix


def pad(
    ids: memoryview, offsets: memoryview, width: int, pad_id: int, on_left: bool
) -> tuple[memoryview, memoryview]:
    """Return the padded ids and their mask, as int64. No row may be longer than `width`."""
    rows = len(offsets) - 1
    if not rows or not width:
        return empty_matrix(rows, width), empty_matrix(rows, width)
    padded, mask = (bytearray(rows * width * ffi.sizeof("int64_t")) for _ in range(2))
    lib.bpe_glue_pad(
        ffi.from_buffer("uint32_t[]", ids),
        ffi.from_buffer("uint64_t[]", offsets),
        rows,
        width,
        pad_id,
        on_left,
        ffi.from_buffer("int64_t[]", padded),
        ffi.from_buffer("int64_t[]", mask),
    )
    return memoryview(padded).cast("q", (rows, width)), memoryview(mask).cast("q", (rows, width))
