"""Opening a file: peeling off compression and encoding, and telling what it holds.

The rule: a file of records is read as records, or the run stops and says what it found.
"""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import IO, NamedTuple

from .._util import fork_waits
from .._util.bom import encoding_of
from .._util.warning import warn
from ..errors import CorpusError
from . import records
from .files import Part, compression_of, decompress, open_part, promised, read
from .read_options import AS_BYTES, NAME_THE_ENCODING, Reading

HEAD = 8192  # the bytes that tell what a file is
_JSON_HEAD = 1 << 20  # the same for JSON, whose first record may be long

TABLES = ("parquet", "arrow")  # binary formats, which hold their text as UTF-8
_RECORDS = ("jsonl", "json", "csv")  # text formats
ARROW_FILE = b"ARROW1\0\0"
_ARROW_MESSAGE = b"\xff\xff\xff\xff"
# A stream's mark is common in other binary files, so this goes on to the size and the root of the
# first message, which are both small numbers.
_ARROW_STREAM = re.compile(rb"(?s)\xff{4}...\0[\x04-\x40]\0\0\0")
_PARQUET = b"PAR1\x15"  # with the first byte of a header, so that text may begin with "PAR1"
_LFS_POINTER = re.compile(rb"version \S+/spec/v1\r?\n(ext-.*\n)*oid sha256:[0-9a-f]+\r?\nsize \d+")
_HTML = re.compile(rb"(?i)\s*<(!doctype html|html|head|body)\b")
_XML = re.compile(rb"\s*<\?xml\b")
_ARRAY_OF_RECORDS = re.compile(rb'\s*\[\s*(?=\{\s*["}])')
_RECORD = re.compile(rb'\s*\{\s*"')

_SPOIL = "bpecore.spoil"  # turns undecodable bytes into invalid UTF-8, for a later stage to skip
codecs.register_error(_SPOIL, lambda error: ("\udc80", error.end))


class Stream(NamedTuple):
    """An open file's content."""

    format: str  # one of `TABLES` or `INPUT_FORMATS`, or "binary" for a file that is not text
    chunks: Iterator[bytes]
    head: bytes
    offset: int  # of the first chunk: the size of the byte order mark
    direct: bool  # the chunks are the file's own bytes, so a range of them can be read alone


def unwrap(chunks: Iterator[bytes], size: int, part: Part, reading: Reading) -> Stream:
    """Tell the format, and give the content as UTF-8 (still unchecked) in chunks of `size`."""
    head, chunks = _peek(chunks, HEAD)
    if compression := compression_of(head):
        head, chunks = _peek(decompress(chunks, compression, part.name, size), HEAD)
    table = _table_of(head, part.name, reading)
    _check_name(part.name, head, compression, table)
    if table:
        return Stream(table, chunks, head, 0, not compression)
    if reading.binary:
        format = "tsv" if reading.input_format == "tsv" else "text"
        return Stream(format, chunks, head, 0, not compression)

    encoding, mark = encoding_of(head, reading.encoding)
    if mark:
        chunks = _after(chunks, mark)
    if encoding != "utf-8":
        chunks = _transcode(chunks, encoding, part.name, mark, reading.skip_bad_records)
    head, chunks = _peek(chunks, HEAD)
    if b"\0" in head:
        format = "binary"
    elif reading.input_format != "auto":
        format = reading.input_format
    else:
        if _may_cut_a_record(head):
            head, chunks = _peek(chunks, _JSON_HEAD)
        format = _format_of_text(head, part, reading)
    return Stream(format, chunks, head, mark, encoding == "utf-8" and not compression)


def look_into(file: IO[bytes], part: Part, reading: Reading) -> Stream:
    """Do as `unwrap` does, reading only the start of the file."""
    return unwrap(read(file, HEAD), HEAD, part, reading)


def _peek(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """Return the first `size` bytes, and all the chunks as they were."""
    taken = []
    head = bytearray()
    for chunk in chunks:
        taken.append(chunk)
        head += chunk[: size - len(head)]
        if len(head) == size:
            break
    return bytes(head), chain(iter(taken), chunks)


def _after(chunks: Iterable[bytes], skip: int) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk[skip:]
        skip = max(skip - len(chunk), 0)


def _transcode(
    chunks: Iterable[bytes], encoding: str, name: str, offset: int, lenient: bool
) -> Iterator[bytes]:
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


# ---- Telling the format ----


def _table_of(head: bytes, name: str, reading: Reading) -> str | None:
    if head.startswith(_PARQUET):
        return "parquet"
    if promised(name)[0] == "arrow" and head.startswith((ARROW_FILE, _ARROW_MESSAGE)):
        return "arrow"
    if not reading.binary and (head.startswith(ARROW_FILE) or _ARROW_STREAM.match(head)):
        return "arrow"
    return None


def _check_name(name: str, head: bytes, compression: str | None, table: str | None) -> None:
    """Refuse a file that is not what its name says. `head` is decompressed already."""
    format, promised_compression = promised(name)
    head = head[encoding_of(head)[1] :]
    if (format or promised_compression) and _LFS_POINTER.match(head):
        raise CorpusError(f"{name} is a Git LFS pointer, not the data: run `git lfs pull`")
    if promised_compression and not (compression or table):
        expected = f"{promised_compression} data"
    elif format in TABLES and not table:
        expected = f"{format.capitalize()} data"
    elif format in _RECORDS and _HTML.match(head):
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
    return problem, NAME_THE_ENCODING, AS_BYTES


def _may_cut_a_record(head: bytes) -> bool:
    """Tell whether the file starts with JSON whose first record may go on past `head`."""
    is_long_object = _RECORD.match(head) and not re.search(rb"\}\s*\n\{", head)
    return bool(is_long_object or _ARRAY_OF_RECORDS.match(head))


def _format_of_text(head: bytes, part: Part, reading: Reading) -> str:
    """Tell records from plain text. `head` is UTF-8."""
    by_name = promised(part.name)[0]
    has_field = reading.field is not None
    if by_name == "text" and not has_field:
        return "text"
    # Among source code, a package.json or a prices.csv is just more text.
    must_be_records = by_name == "jsonl" or (
        by_name in _RECORDS and (has_field or not part.among_text)
    )
    if array := _ARRAY_OF_RECORDS.match(head):
        is_data = has_field or not part.among_text or _first_object(head[array.end() :]).has_text
        return "json" if must_be_records or is_data else "text"
    if _RECORD.match(head):
        first = _first_object(head)
        # A lone object on several lines is how programs keep their settings.
        is_settings = first.is_spread and part.among_text
        if must_be_records or has_field or first.has_next or (first.has_text and not is_settings):
            return "json" if first.is_spread else "jsonl"
        return "text"
    if must_be_records:
        return str(by_name)
    if has_field or by_name == "csv":
        header = records.header_of(head, reading.path, titled=by_name == "csv")
        return "csv" if header.columns(reading.path) else "text"
    return "text"


class _Object(NamedTuple):
    has_text: bool  # as a key
    has_next: bool  # another object follows right after it
    is_spread: bool  # over several lines, as `jq .` prints it


def _first_object(head: bytes) -> _Object:
    """Describe the JSON object that `head` starts with."""
    text = head.decode(errors="replace").lstrip()
    try:
        record, end = records.DECODER.raw_decode(text)
    except (ValueError, RecursionError):  # it is broken or goes on past the head
        line, line_feed, rest = text.partition("\n")
        is_cut = len(head) > _JSON_HEAD - HEAD
        has_next = rest.startswith("{")
        is_spread = bool(line_feed) and not (has_next or line.rstrip().endswith("}"))
        return _Object(is_cut and bool(re.search(r'"text"\s*:', text)), has_next, is_spread)
    return _Object("text" in record, text[end:].lstrip().startswith("{"), "\n" in text[:end])


# ---- Before the work starts: do the options and the files fit each other? ----

_MOST_LOOKS = 100  # for a warning, which is not worth a pass over a million files
_MOST_NAMES_SHOWN = 5
_DESCRIBES_A_DATASET = re.compile(
    r"(?i)(readme|licen[cs]e|copying|notice|citation)(\.(md|rst|txt|cff))?|dataset_infos\.json"
)


def as_text_or_dataset(parts: list[Part], reading: Reading) -> list[Part]:
    """Tell what the files of one folder or glob are, by where most of their bytes lie.

    In a folder of text or source code, each is marked `among_text`. A dataset loses its README
    and its licence, which do not count in the weighing either.
    """
    if len(parts) < 2 or reading.binary or reading.input_format == "text":
        return parts
    descriptions = {p for p in parts if _DESCRIBES_A_DATASET.fullmatch(os.path.basename(p.name))}
    content = [part for part in parts if part not in descriptions]
    in_records = sum(part.size or 0 for part in content if _is_named_as_records(part))
    in_text = sum(part.size or 0 for part in content) - in_records
    if in_text > in_records or not in_records:
        return [part._replace(among_text=True) for part in parts]
    if descriptions:
        names = records.listed(sorted(part.name for part in descriptions), _MOST_NAMES_SHOWN)
        warn(f"left out {names}: a file that describes a dataset is read only if named on its own")
    return content


def _is_named_as_records(part: Part) -> bool:
    return promised(part.name)[0] not in (None, "text")


def check_files(named: Sequence[list[Part]], reading: Reading) -> None:
    """Refuse an option that no file has a use for, and warn of plain files among records.

    `named` has the files of each name that the user gave. Usually only the first is opened.
    """

    @cache
    def format_of(part: Part) -> str:
        with open_part(part) as file:
            return look_into(file, part, reading).format

    every = [part for parts in named for part in parts]
    # A pipe can be read only once, so the reader checks it.
    if every and all(part.size is not None for part in every):
        subject = every[0].name if len(every) == 1 else f"each file, such as {every[0].name},"
        check_options(reading, lambda: map(format_of, every), subject)
    if reading.input_format != "auto" or reading.binary:
        return
    for parts in named[:_MOST_LOOKS]:
        if len(parts) == 1 and reading.field is None:
            continue
        odd = [p for p in parts if p.size and not (p.among_text or _is_named_as_records(p))]
        plain = [part.name for part in odd[:_MOST_LOOKS] if format_of(part) == "text"]
        if plain and len(parts) == 1:
            warn(f"{plain[0]} has no field {reading.field!r}, and is read as plain text")
        elif plain:
            data = next(part.name for part in parts if _is_named_as_records(part))
            warn(
                "a folder of records also holds plain files, which are read as text: "
                f"{records.listed(plain, _MOST_NAMES_SHOWN)}. To leave them out, name the data "
                f"with a pattern such as '{os.path.dirname(data) or '.'}/*{_suffixes(data)}'"
            )


def _suffixes(name: str) -> str:
    """Return the suffix of the format, with that of any compression."""
    is_compressed = promised(name)[1] is not None
    return "." + ".".join(name.split(".")[-2 if is_compressed else -1 :])


def check_options(reading: Reading, formats: Callable[[], Iterable[str]], subject: str) -> None:
    """See that each option that was given has a use in one of the `formats`."""
    if reading.field is not None and not any(f in TABLES + _RECORDS for f in formats()):
        if all(format == "binary" for format in formats()):
            return  # the reader has a better message
        raise CorpusError(
            f"{subject} is plain text, which has no field {reading.field!r}: leave out the "
            "field, or name the format with input_format=NAME"
        )
    for_text = {
        "encoding": reading.encoding not in ("utf-8", "binary"),
        "input_format": reading.input_format != "auto",
    }
    for option, is_given in for_text.items():
        if is_given and all(format in TABLES for format in formats()):
            raise CorpusError(
                f"{subject} is Parquet or Arrow, which has no use for "
                f'{option}="{getattr(reading, option)}": leave it out'
            )
    if reading.document is not None and not any(f in ("text", "binary") for f in formats()):
        warn(
            f'document="{reading.document}" is for plain text, but {subject} holds records, '
            "and each of those is one document"
        )
