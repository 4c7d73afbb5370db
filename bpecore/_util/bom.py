"""The package's one look at a byte order mark. No encoding is ever guessed."""

from __future__ import annotations

import codecs

from . import fork_waits

_MARKS = {  # UTF-32's mark begins with UTF-16's, so it goes first
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def encoding_of(head: bytes, named: str = "utf-8") -> tuple[str, int]:
    """Return the encoding of a file that starts with `head`, and the size of its mark."""
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding, len(mark)
    if named in ("utf-16", "utf-32"):  # their incremental decoders insist on a mark
        return f"{named}-le", 0
    return named, 0


def unmarked(data: bytes) -> bytes:
    """Return a marked file as UTF-8 without the mark, and any other as it is.

    The offsets in a `UnicodeDecodeError` count from the start of `data`.
    """
    encoding, mark_size = encoding_of(data)
    if encoding == "utf-8":
        return data[mark_size:]
    with fork_waits:  # a codec is imported on first use
        return data.decode(encoding)[1:].encode()
