"""Compressed streams, told by content and inflated a bounded piece at a time.

The libraries' file classes are not used: `bz2` and `lzma` take a damaged second stream for
trailing garbage, and `zstandard` takes a cut-off frame for the end. Both lose text in silence.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._util._extras import require
from ..errors import CorpusError

_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY|\x17rE|1?A?\Z)",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # a frame, or a skippable one
}
_MAX_WINDOW = 1 << 31  # what `zstd --long=31` needs
# gzip inflates up to 1,032 times and zstd 32,768 times, so these bites give at most 32 MB.
# The other two decoders take a limit on their output.
_BITE = {"gzip": 1 << 15, "zstd": 1 << 10, "bzip2": 1 << 16, "xz": 1 << 16}
_OUTPUT_LIMIT = 1 << 20


def compression_of(head: bytes) -> str | None:
    return next((kind for kind, magic in _MAGIC.items() if re.match(magic, head)), None)


def decompress(chunks: Iterable[bytes], kind: str, name: str) -> Iterator[bytes]:
    """Yield the content of one or more streams laid end to end."""
    new_decoder, damage = _codec(kind)
    decoder = None
    offset = 0
    for chunk in chunks:
        for start in range(0, len(chunk), _BITE[kind]):
            data = chunk[start : start + _BITE[kind]]
            offset += len(data)
            while data := data if decoder else data.lstrip(b"\0"):  # padding between streams
                decoder = decoder or new_decoder()
                try:
                    yield from _feed(decoder, data)
                except damage as error:
                    raise CorpusError(
                        f"{name}: the {kind} data is damaged before byte offset {offset} "
                        f"({error}): get a new copy"
                    ) from None
                if not decoder.eof:
                    break
                data, decoder = decoder.unused_data, None
    if decoder:
        raise CorpusError(
            f"{name}: the {kind} data is cut off at byte offset {offset}: get a complete copy"
        )


def _feed(decoder: Any, data: bytes) -> Iterator[bytes]:
    if not hasattr(decoder, "needs_input"):
        yield decoder.decompress(data)
        return
    yield decoder.decompress(data, _OUTPUT_LIMIT)
    while not (decoder.eof or decoder.needs_input):
        yield decoder.decompress(b"", _OUTPUT_LIMIT)


def _codec(kind: str) -> tuple[Callable[[], Any], type[Exception]]:
    """Return a maker of decoders, and the error that they raise."""
    if kind == "gzip":
        import zlib

        return lambda: zlib.decompressobj(zlib.MAX_WBITS | 16), zlib.error
    if kind == "bzip2":
        import bz2

        return bz2.BZ2Decompressor, OSError
    if kind == "xz":
        import lzma

        return lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ, _MAX_WINDOW), lzma.LZMAError
    zstd = require("zstandard", "zstd", "reading a zstd file")
    return zstd.ZstdDecompressor(max_window_size=_MAX_WINDOW).decompressobj, zstd.ZstdError
