"""Telling a file's format from its first bytes, its name and the field that the user named."""

from __future__ import annotations

import re

from .._util.bom import encoding_of
from ..errors import CorpusError
from . import csv_files, json_files
from .decoding import NAME_THE_ENCODING
from .fields import listed
from .read_options import Reading

TABLES = ("parquet", "arrow")  # binary formats, which hold their text as UTF-8
RECORDS = ("jsonl", "json", "csv", "tsv")  # text formats
WITH_FIELDS = ("parquet", "arrow", "jsonl", "json", "csv")
ARROW_FILE = b"ARROW1\0\0"
ARROW_MESSAGE = b"\xff\xff\xff\xff"
# A stream's mark is common in other binary files, so this goes on to the size and the root of the
# first message, which are both small numbers.
_ARROW_STREAM = re.compile(rb"(?s)\xff{4}...\0[\x04-\x40]\0\0\0")
_PARQUET = b"PAR1\x15"  # with the first byte of a header, so that text may begin with "PAR1"

_COMPRESSED_SUFFIXES = {
    "gz": "gzip",
    "gzip": "gzip",
    "bz2": "bzip2",
    "xz": "xz",
    "zst": "zstd",
    "zstd": "zstd",
}
_SUFFIXES = {
    "txt": "text",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "jsonlines": "jsonl",
    "json": "json",
    "csv": "csv",
    "tsv": "csv",
    "parquet": "parquet",
    "arrow": "arrow",
}
_LFS_POINTER = re.compile(rb"version \S+/spec/v1\r?\n(ext-.*\n)*oid sha256:[0-9a-f]+\r?\nsize \d+")
_HTML = re.compile(rb"(?i)\s*<(!doctype html|html|head|body)\b")
_XML = re.compile(rb"\s*<\?xml\b")
_ARRAY_OF_RECORDS = re.compile(rb'\s*\[\s*(?=\{\s*["}])')
_RECORD = re.compile(rb'\s*\{\s*"')


def promised(name: str) -> tuple[str | None, str | None]:
    """Return the format and the compression that a file's suffixes stand for."""
    suffixes = name.lower().split(".")[1:]
    compression = _COMPRESSED_SUFFIXES.get(suffixes[-1]) if suffixes else None
    if compression:
        suffixes.pop()
    return (_SUFFIXES.get(suffixes[-1]) if suffixes else None), compression


def table_of(head: bytes, name: str, reading: Reading) -> str | None:
    if head.startswith(_PARQUET):
        return "parquet"
    if promised(name)[0] == "arrow" and head.startswith((ARROW_FILE, ARROW_MESSAGE)):
        return "arrow"
    if not reading.binary and (head.startswith(ARROW_FILE) or _ARROW_STREAM.match(head)):
        return "arrow"
    return None


def check_name(name: str, head: bytes, compression: str | None, table: str | None) -> None:
    """Refuse a file that is not what its name says. `head` is decompressed already."""
    format, promised_compression = promised(name)
    head = head[encoding_of(head)[1] :]
    if (format or promised_compression) and _LFS_POINTER.match(head):
        raise CorpusError(f"{name} is a Git LFS pointer, not the data: run `git lfs pull`")
    if promised_compression and not (compression or table):
        expected = f"{promised_compression} data"
    elif format in TABLES and not table:
        expected = f"{format.capitalize()} data"
    elif format in RECORDS and _HTML.match(head):
        expected = "the data"
    else:
        return
    raise CorpusError(
        f"{name} is {_description(head)}, not {expected}: "
        "download it again, or rename it if it is what you want"
    )


def _description(head: bytes) -> str:
    if not head:
        return "empty"
    if _HTML.match(head):
        return "an HTML page"
    if _XML.match(head):
        return "an XML document"
    if _is_archive(head):
        return "a zip or tar archive"
    if b"\0" in head:
        return "binary data of another kind"
    return f"plain text that begins with {head[:60].decode(errors='replace')!r}"


def _is_archive(head: bytes) -> bool:
    return head.startswith(b"PK\3\4") or head[257:262] == b"ustar"


def why_not_text(head: bytes) -> tuple[str, ...]:
    """Say what a file with a NUL byte near its start is, and what to do about it."""
    if _is_archive(head):
        return "a zip or tar archive, not text", "unpack it"
    problem = "a NUL byte, so this is a binary file or text that is not UTF-8"
    return problem, NAME_THE_ENCODING, 'pass encoding="binary" for raw bytes'


def may_cut_a_record(head: bytes) -> bool:
    """Tell whether the file starts with JSON whose first record may go on past `head`."""
    if _RECORD.match(head):
        return b"\n" not in head.strip()
    return bool(_ARRAY_OF_RECORDS.match(head))


def format_of_text(head: bytes, name: str, reading: Reading, is_whole: bool) -> str:
    """Tell records from plain text. `head` is UTF-8, and with `is_whole` it is all of the file.

    A named field is looked for in anything that could have one. With none named, a file has to
    show a field called `text`, so that the JSON and CSV among source code stay text.
    """
    by_name = promised(name)[0]
    is_named = reading.field is not None
    if by_name == "text" and not is_named:
        return "text"
    if array := _ARRAY_OF_RECORDS.match(head):
        wanted = is_named or by_name == "jsonl" or _has_text(head[array.end() :], is_whole)
        return "json" if wanted else "text"
    if by_name == "jsonl":
        return "jsonl"
    if _RECORD.match(head):
        first, line_feed, rest = head.lstrip().partition(b"\n")
        if (line_feed or is_whole) and not first.rstrip().endswith(b"}"):
            return "json" if is_named else "text"  # one object on several lines
        wanted = is_named or rest.lstrip().startswith(b"{") or _has_text(first, is_whole)
        return "jsonl" if wanted else "text"
    if is_named and by_name in ("csv", "json"):
        return by_name
    if (is_named or by_name == "csv") and _has_column(head, reading.path):
        return "csv"
    return "text"


def _has_column(head: bytes, field: str) -> bool:
    return bool(csv_files.header_of(head, field).columns(field))


def _has_text(record: bytes, is_whole: bool) -> bool:
    """Tell whether the JSON object at the start of `record` has the key `text`."""
    try:
        return "text" in json_files.DECODER.raw_decode(record.decode(errors="replace"))[0]
    except (ValueError, RecursionError):  # if it goes on past the head, a look has to do
        return not is_whole and bool(re.search(rb'"text"\s*:', record))


def why_not_records(head: bytes, name: str) -> str | None:
    """Say why a file that looks like records was taken for plain text, if it does."""
    by_name = promised(name)[0]
    array = _ARRAY_OF_RECORDS.match(head)
    if by_name == "csv":
        fields = csv_files.header_of(head, "text").names
    elif by_name != "text" and array:
        fields = re.findall(r'"([^"\\]*)"\s*:', head.decode(errors="replace").partition("}")[0])
    elif by_name == "json" and not head.lstrip().startswith((b"{", b"[")):
        return "is not JSON"
    else:
        return None
    return f"has no field 'text' (fields found: {listed(fields)})"
