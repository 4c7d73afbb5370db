"""The core's streaming decoder. It is one thread's at a time."""

from __future__ import annotations

from ._core import ffi, lib
from .core import Core, check, owned


class Decoder:
    def __init__(self, core: Core, skip_special: bool) -> None:
        self._core = core  # the handle must not outlive its model
        self._flags = lib.BPE_SKIP_SPECIAL if skip_special else 0
        self._handle = owned(lib.bpe_decoder_new(core.model, self._flags), lib.bpe_decoder_free)
        self._text = ffi.new("const char **")

    def start(self, *, raw: bool) -> None:
        """Begin a stream. With `raw`, bytes that are not UTF-8 stay as they are."""
        lib.bpe_decoder_reset(self._handle, self._flags | (lib.BPE_RAW_BYTES if raw else 0))

    def push(self, token: int) -> bytes:
        return self._output(lib.bpe_decoder_push(self._handle, token, self._text))

    def flush(self) -> bytes:
        return self._output(lib.bpe_decoder_flush(self._handle, self._text))

    def _output(self, size: int) -> bytes:
        return bytes(ffi.unpack(self._text[0], check(size)))
