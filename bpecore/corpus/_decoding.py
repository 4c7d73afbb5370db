"""From bytes as people save them to valid UTF-8 with LF line ends."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain

from .. import _native
from ..errors import CorpusError
from ._reading import Skipped

_MARKS = {  # UTF-32's mark begins with UTF-16's, so it goes first
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# Each of these refuses most text that is in a later one.
_GUESSES = ("euc_jp", "cp932", "gb18030")
_SPOIL = "bpecore.spoil"
codecs.register_error(_SPOIL, lambda error: ("\udc80", error.end))


def encoding_of(head: bytes, declared: str) -> tuple[str, int]:
    """Return the encoding and the size of its byte order mark."""
    for mark, encoding in _MARKS.items():
        if head.startswith(mark) and declared != "binary":
            return encoding, len(mark)
    return (f"{declared}-le" if declared in ("utf-16", "utf-32") else declared), 0


def transcode(
    chunks: Iterable[bytes], encoding: str, name: str, offset: int, lenient: bool
) -> Iterator[bytes]:
    """Yield UTF-8. If `lenient`, bad bytes become bad UTF-8, for a later stage to skip."""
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
                "name the right encoding, or pass skip_bad_records=True"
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
        if skipped.allowed:
            skipped.bad(problem)
        else:
            skipped.bad(problem, likely_encoding(data, bad), 'encoding="binary" for raw bytes')
        yield data[start : data.rfind(b"\n", 0, bad) + 1]
        start = data.find(b"\n", bad) + 1 or len(data)
    yield data[start:]


def likely_encoding(data: bytes, bad: int) -> str:
    """Advise an encoding for `data`, which is not UTF-8 at offset `bad`."""
    sample = data[max(data.rfind(b"\n", 0, bad) + 1, bad - 1024) : bad + 1024]
    high = sum(byte >= 0x80 for byte in sample)
    guess = 'Latin-1, so pass encoding="cp1252"'
    if high > max(8, len(sample) // 3):  # too many for accents on Latin letters
        for encoding in _GUESSES:
            try:
                codecs.getincrementaldecoder(encoding)().decode(sample)
            except UnicodeError:
                continue
            return f'it may be East Asian, so pass an encoding such as encoding="{encoding}"'
        return 'name its encoding, such as encoding="cp1251"'
    return f"it looks like {guess}"


def why_not_text(head: bytes) -> tuple[str, str]:
    """Say what a file with a NUL byte near its start is, and what to do about it."""
    if head.startswith(b"PK\3\4") or head[257:262] == b"ustar":
        return "a zip or tar archive, not text", "unpack it"
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        text = head[:1024].decode(encoding, "replace")
        if sum(" " <= char <= "~" or char in "\t\r\n" for char in text) > len(text) * 0.5:
            return f"not UTF-8, but likely {encoding.upper()}", f'pass encoding="{encoding}"'
    return "a NUL byte, so this is a binary file", 'pass encoding="binary" for raw bytes'
