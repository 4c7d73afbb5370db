"""The core's normalizer, run on its own."""

from __future__ import annotations

from typing import Any

from ._core import ffi, lib
from .core import Core, check

_ESCAPED_SPACE = "▁".encode()
_SPARE_ROOM = 16  # bytes; few texts grow by more, and those take a second call


def _run(core: Core, data: bytes, *, with_origins: bool) -> tuple[bytes, Any]:
    """Return the normalized text as the core has it, where a space is one byte."""
    room = len(data) + _SPARE_ROOM
    while True:
        text = ffi.new("char[]", room)
        origins = ffi.new("size_t[]", room + 1) if with_origins else ffi.NULL
        size = check(lib.bpe_normalize_text(core.model, data, len(data), text, origins, room))
        if size <= room:
            return bytes(ffi.unpack(text, size)), origins
        room = size


def _escapes(core: Core) -> bool:
    return bool(core.traits & lib.BPE_TRAIT_ESCAPES)


def normalize(core: Core, data: bytes) -> bytes:
    text, _ = _run(core, data, with_origins=False)
    return text.replace(b" ", _ESCAPED_SPACE) if _escapes(core) else text


def normalize_with_origins(core: Core, data: bytes) -> tuple[bytes, list[int]]:
    """Also give each byte's offset in `data`, and the end's. That takes ten times as long."""
    text, found = _run(core, data, with_origins=True)
    origins: list[int] = ffi.unpack(found, len(text) + 1)
    if not _escapes(core):
        return text, origins
    widened = []
    for byte, origin in zip(text, origins, strict=False):
        widened += [origin] * (len(_ESCAPED_SPACE) if byte == ord(" ") else 1)
    return text.replace(b" ", _ESCAPED_SPACE), [*widened, origins[-1]]
