"""Decoding one id at a time."""

from __future__ import annotations

import os
import threading
from operator import index
from typing import NoReturn, SupportsIndex

from .._native import Core
from .._native.core import Decoder
from .._util import public
from .._util.arguments import switch


@public
class StreamDecoder:
    """Turns a stream of ids into text as it comes. Get one from `Tokenizer.stream_decoder`.

    `push` and `flush` give text that joins to `decode(ids)`, and never half a character.
    `push_bytes` and `flush_bytes` give bytes that join to `decode_bytes(ids)`. A stream keeps to
    one of the two until it is flushed.
    """

    def __init__(self, core: Core, skip_special: bool) -> None:
        self._core = core
        self._decoder = Decoder(core, switch("skip_special", skip_special))
        self._raw: bool | None = None  # None between streams
        self._lock = threading.Lock()  # cffi drops the GIL, and the decoder is one thread's
        self._process = os.getpid()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a StreamDecoder cannot be copied or pickled: make another with stream_decoder(), "
            "and push the same ids"
        )

    def push(self, id: SupportsIndex, /) -> str:
        """Return the text that this id completes, which may be none."""
        return self._step(index(id), False).decode(errors="replace")

    def flush(self) -> str:
        """End the stream and return what was held back. The next `push` starts a new one."""
        return self._step(None, False).decode(errors="replace")

    def push_bytes(self, id: SupportsIndex, /) -> bytes:
        """Return the bytes that this id adds, even if they end inside a character."""
        return self._step(index(id), True)

    def flush_bytes(self) -> bytes:
        """End a stream of `push_bytes`, and return what was held back."""
        return self._step(None, True)

    def _step(self, token: int | None, raw: bool) -> bytes:
        if token is not None and self._core.kind(token) < 0:
            raise self._core.no_token(token)
        if self._lock.locked() and os.getpid() != self._process:  # its holder may not exist here
            raise RuntimeError(
                "another thread was using this StreamDecoder when the process forked: "
                "make a new one"
            )
        with self._lock:
            return self._advance(token, raw)

    def _advance(self, token: int | None, raw: bool) -> bytes:
        if self._raw is None:
            self._decoder.start(raw=raw)
        elif self._raw != raw:
            ending = "_bytes" if self._raw else ""
            raise ValueError(f"this stream began with push{ending}: end it with flush{ending}")
        if token is None:
            self._raw = None
            return self._decoder.flush()
        self._raw = raw
        return self._decoder.push(token)
