"""Normalized text alone. `_native.normalize` aligns it too, which takes ten times as long."""

from __future__ import annotations

from ..._native import Core, check, ffi, lib


def normalized(core: Core, data: bytes) -> bytes:
    room = len(data) + 16
    while True:
        out = ffi.new("char[]", room)
        size = check(lib.bpe_normalize_text(core.model, data, len(data), out, ffi.NULL, room))
        if size <= room:
            break
        room = size
    text = bytes(ffi.unpack(out, size))
    return text.replace(b" ", "▁".encode()) if core.traits & lib.BPE_TRAIT_ESCAPES else text
