"""From bytes as people save them to valid UTF-8 with LF line ends."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain

from .. import _native
from .._util import fork_waits
from ..errors import CorpusError
from .read_options import Skipped

NAME_THE_ENCODING = "name the file's encoding with encoding=NAME"
_SPOIL = "bpecore.spoil"
codecs.register_error(_SPOIL, lambda error: ("\udc80", error.end))


def transcode(
    chunks: Iterable[bytes], encoding: str, name: str, offset: int, lenient: bool
) -> Iterator[bytes]:
    """Yield UTF-8. If `lenient`, bad bytes become bad UTF-8, for a later stage to skip."""
    with fork_waits:  # a codec is imported on first use
        decoder = codecs.getincrementaldecoder(encoding)(_SPOIL if lenient else "strict")
    for chunk in chain(filter(None, chunks), [b""]):
        offset += len(chunk)
        try:
            yield decoder.decode(chunk, not chunk).encode("utf-8", "surrogatepass")
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                offset -= len(error.object) - error.start
            raise CorpusError(
                f"{name}, byte offset {offset}: not valid {encoding}: "
                f"{NAME_THE_ENCODING}, or pass skip_bad_records=True"
            ) from None


def clean(chunks: Iterable[bytes], name: str, offset: int, skipped: Skipped) -> Iterator[bytes]:
    """Check UTF-8 and turn CRLF into LF. To skip bad lines, chunks must hold whole lines."""
    for chunk in chunks if skipped.allowed else _whole_characters(chunks):
        size = len(chunk)
        if _native.utf8_error(chunk) >= 0:
            chunk = b"".join(_valid_lines(chunk, name, offset, skipped))
        offset += size
        yield unix_lines(chunk)


def unix_lines(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n") if b"\r" in data else data  # one byte is found faster


def settled_size(data: bytes) -> int:
    """The size of `data` less a last character or CR that the next bytes may complete."""
    if data.endswith(b"\r"):
        return len(data) - 1
    for back, byte in enumerate(data[:-4:-1], 1):
        if byte & 0xC0 != 0x80:
            return len(data) - (back if byte >= (0xC0, 0xE0, 0xF0)[back - 1] else 0)
    return len(data)


def _whole_characters(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        data = rest + chunk
        size = settled_size(data)
        yield data[:size]
        rest = data[size:]
    yield rest


def _valid_lines(data: bytes, name: str, offset: int, skipped: Skipped) -> Iterator[bytes]:
    start = 0
    while (found := _native.utf8_error(memoryview(data)[start:])) >= 0:
        bad = start + found
        problem = f"{name}, byte offset {offset + bad}: not valid UTF-8 (byte 0x{data[bad]:02X})"
        skipped.bad(problem, NAME_THE_ENCODING, 'pass encoding="binary" for raw bytes')
        yield data[start : data.rfind(b"\n", 0, bad) + 1]
        start = data.find(b"\n", bad) + 1 or len(data)
    yield data[start:]
