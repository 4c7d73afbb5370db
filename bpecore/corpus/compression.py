"""Compressed streams, told by content and inflated a bounded piece at a time.

The libraries' file classes are not used: `bz2` and `lzma` take a damaged second stream for
trailing garbage, and `zstandard` takes a cut-off frame for the end. Both lose text in silence.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._util import import_module
from .._util.extras import require
from ..errors import CorpusError

_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY|\x17rE|1?A?\Z)",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # a frame, or a skippable one
}
_MAX_WINDOW = 1 << 31  # what `zstd --long=31` needs
_OUTPUT_LIMIT = 1 << 20
# zlib and zstandard give all that their input inflates to, which may be 32,768 times as much. So
# they are fed small bites, which grow only while the output stays small.
_SMALLEST_BITE = 1 << 10
_LARGEST_BITE = 1 << 14
_BITE_WITH_A_LIMIT = 1 << 17


def compression_of(head: bytes) -> str | None:
    return next((kind for kind, magic in _MAGIC.items() if re.match(magic, head)), None)


def decompress(chunks: Iterable[bytes], kind: str, name: str) -> Iterator[bytes]:
    """Yield the content of one or more streams laid end to end."""
    new_decoder, damage = _codec(kind)
    decoder = new_decoder()
    largest_bite = _BITE_WITH_A_LIMIT if _takes_a_limit(decoder) else _LARGEST_BITE
    bite = _SMALLEST_BITE
    offset = 0
    for chunk in chunks:
        start = 0
        while data := chunk[start : start + bite]:
            start += len(data)
            offset += len(data)
            bite = min(2 * bite, largest_bite)
            while data := data if decoder else data.lstrip(b"\0"):  # padding between streams
                decoder = decoder or new_decoder()
                try:
                    for piece in _feed(decoder, data):
                        if len(piece) > _OUTPUT_LIMIT:
                            bite = _SMALLEST_BITE
                        yield piece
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


def _takes_a_limit(decoder: Any) -> bool:
    return hasattr(decoder, "needs_input")


def _feed(decoder: Any, data: bytes) -> Iterator[bytes]:
    if not _takes_a_limit(decoder):
        yield decoder.decompress(data)
        return
    yield decoder.decompress(data, _OUTPUT_LIMIT)
    while not (decoder.eof or decoder.needs_input):
        yield decoder.decompress(b"", _OUTPUT_LIMIT)


def _codec(kind: str) -> tuple[Callable[[], Any], type[Exception]]:
    """Return a maker of decoders, and the error that they raise."""
    if kind == "gzip":
        try:
            isal = import_module("isal.igzip_lib")  # about twice as fast as zlib
        except ImportError:  # it has wheels for only some processors
            zlib = import_module("zlib")
            return lambda: zlib.decompressobj(zlib.MAX_WBITS | 16), zlib.error
        return lambda: isal.IgzipDecompressor(isal.DECOMP_GZIP), isal.IsalError
    if kind == "bzip2":
        return import_module("bz2").BZ2Decompressor, OSError
    if kind == "xz":
        lzma = import_module("lzma")
        return lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ, _MAX_WINDOW), lzma.LZMAError
    zstd = require("zstandard", "zstd", "reading a zstd file")
    return zstd.ZstdDecompressor(max_window_size=_MAX_WINDOW).decompressobj, zstd.ZstdError
