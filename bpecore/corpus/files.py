"""From what a user names (files, folders, globs, URLs, "-") to files in a fixed order, and from a
file to its bytes."""

from __future__ import annotations

import errno
import glob
import io
import os
import re
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator, KeysView, Mapping, Sequence, Set
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any, NamedTuple

from .._util import bom, import_module, require
from ..errors import CorpusError
from ..storage.stores import ObjectStore, is_url, location, redacted, store_of
from . import read_options

Files = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
OnRead = Callable[[int], object]  # is told how many bytes were read, and may raise to stop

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
# What Spark, Dask and pyarrow leave beside a table's files, and `datasets` beside Arrow files.
_BESIDE_TABLES = re.compile(r"_metadata|_common_metadata|_SUCCESS|_(started|committed)_\d+")
_BESIDE_ARROW = ("dataset_dict.json", "dataset_info.json", "state.json")
_PIPE_WAIT = 0.005  # seconds


class Part(NamedTuple):
    """A file, or a range of one that can be read with no knowledge of the rest."""

    path: str
    size: int | None  # its bytes on disk; None for a pipe, which can be read only once
    span: tuple[int, int] | None = None  # of bytes, or of a Parquet file's row groups
    continued: bool = False  # the span starts inside a document
    unfinished: bool = False  # the span ends inside a document
    among_text: bool = False  # it was found in a folder of mostly plain text, such as source code

    @property
    def name(self) -> str:
        return "standard input" if self.path == "-" else redacted(self.path)

    @property
    def start(self) -> int:
        return self.span[0] if self.span else 0


def promised(name: str) -> tuple[str | None, str | None]:
    """Return the format and the compression that a file's suffixes stand for."""
    suffixes = name.lower().split(".")[1:]
    compression = _COMPRESSED_SUFFIXES.get(suffixes[-1]) if suffixes else None
    if compression:
        suffixes.pop()
    return (_SUFFIXES.get(suffixes[-1]) if suffixes else None), compression


def total_size(parts: Sequence[Part]) -> int | None:
    sizes = [part.size for part in parts if part.size is not None]
    return sum(sizes) if len(sizes) == len(parts) else None


# ---- Finding files ----


def find(files: Files) -> list[Part]:
    """List the files, so that a wrong name is known before any work starts."""
    return [part for name in names_in(files) for part in _expand(location(name))]


def names_in(files: Files) -> list[str]:
    if isinstance(files, Mapping):
        raise TypeError("weights are not supported: pass a list of files")
    if isinstance(files, str | bytes | os.PathLike):
        return [os.fsdecode(files)]
    names = list(map(os.fsdecode, files))
    is_unordered = isinstance(files, Set) and not isinstance(files, KeysView)
    return sorted(names) if is_unordered else names


def _expand(name: str) -> list[Part]:
    if name == "-":
        return [Part(name, None)]
    if is_url(name):
        matches = []
        parts = {url: Part(url, size) for url, size in ObjectStore(name).find(name).items()}
    else:
        if not os.path.lexists(name):  # a real name wins over its reading as a pattern
            name = os.path.expanduser(name)
        matches = _matches(name)
        # `**` matches a folder and the files in it, which must count once.
        parts = {part.path: part for match in matches for part in _walk(match, ())}
    if name not in parts:
        parts = {path: parts[path] for path in _without_bookkeeping(list(parts))}
    if not parts:
        problem = "No files in the folder" if matches == [name] else "No file matches"
        raise FileNotFoundError(errno.ENOENT, problem, redacted(name))
    return list(parts.values())


def _matches(name: str) -> list[str]:
    if os.path.lexists(name) or not any(mark in name for mark in "*?["):
        return [name]
    return sorted(glob.glob(name, recursive=True), key=lambda path: path.split(os.sep))


def _without_bookkeeping(paths: list[str]) -> Iterator[str]:
    has_arrow = any(path.endswith(".arrow") for path in paths)
    for path in paths:
        name = os.path.basename(path)
        if not (_BESIDE_TABLES.fullmatch(name) or (has_arrow and name in _BESIDE_ARROW)):
            yield path


def _walk(path: str, parents: tuple[tuple[int, int], ...]) -> Iterator[Part]:
    status = os.stat(path)
    if stat.S_ISREG(status.st_mode):
        yield Part(path, status.st_size)
    elif not stat.S_ISDIR(status.st_mode):
        if not parents:  # a pipe is read only if named: one left in a folder would hang the run
            yield Part(path, None)
    elif (folder := (status.st_dev, status.st_ino)) not in parents:  # links may form a loop
        for name in sorted(os.listdir(path)):
            if not name.startswith("."):
                yield from _walk(os.path.join(path, name), (*parents, folder))


# ---- Reading them ----


def open_part(part: Part) -> AbstractContextManager[IO[bytes]]:
    """Open the file of a part. If the part has a size, the file can seek."""
    if part.path != "-":
        return store_of(part.path).open(part.path)
    if sys.stdin is None:
        raise OSError("standard input is closed")
    return nullcontext(sys.stdin.buffer)


def read(
    file: IO[bytes], size: int, on_read: OnRead | None = None, limit: int = sys.maxsize
) -> Iterator[bytes]:
    """Yield chunks of at most `size` bytes, up to the end of the file or `limit` bytes in all."""
    while True:
        chunk: bytes | None = file.read(min(size, limit))
        if chunk is None:  # a non-blocking pipe that is empty for now
            time.sleep(_PIPE_WAIT)
            continue
        if not chunk:
            return
        limit -= len(chunk)
        if on_read:
            on_read(len(chunk))
        yield chunk
        if len(chunk) < size and file.isatty() and _is_blocking(file):
            return  # one more read would wait for a second Ctrl-D


def _is_blocking(terminal: IO[bytes]) -> bool:
    return sys.platform == "win32" or os.get_blocking(terminal.fileno())


def standard_input() -> bytes:
    """Return all of standard input. Only a byte order mark has it decoded."""
    with open_part(Part("-", None)) as file:
        return bom.unmarked(b"".join(read(file, read_options.BLOCK_SIZE)))


# ---- Decompressing them ----

_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY|\x17rE|1?A?\Z)",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # a frame, or a skippable one
}
_WINDOW_BITS = 31  # what `zstd --long=31` needs


def compression_of(head: bytes) -> str | None:
    return next((kind for kind, magic in _MAGIC.items() if re.match(magic, head)), None)


def decompress(chunks: Iterator[bytes], kind: str, name: str, size: int) -> Iterator[bytes]:
    """Yield the content of one or more streams laid end to end, `size` bytes at a time."""
    compressed = _ChunkFile(chunks)
    file, damage = _open_compressed(compressed, kind)
    with file:
        try:
            while chunk := file.read(size):
                yield chunk
        except EOFError:
            raise CorpusError(
                f"{name}: the {kind} data is cut off at byte offset {compressed.offset}: "
                "get a complete copy"
            ) from None
        except (OSError, damage) as error:
            if compressed.is_reading:  # the disk or the network failed, and not the data
                raise
            raise CorpusError(
                f"{name}: the {kind} data is damaged before byte offset {compressed.offset} "
                f"({error}): get a new copy"
            ) from None


def _open_compressed(file: _ChunkFile, kind: str) -> tuple[IO[bytes], type[Exception]]:
    """Return a file of the content, and the error besides OSError that it raises on damage."""
    if kind == "gzip":
        try:
            isal = import_module("isal.igzip")  # about twice as fast as zlib
        except ImportError:  # it has wheels for only some processors
            return import_module("gzip").open(file), import_module("zlib").error
        return isal.open(file), import_module("isal.isal_zlib").error
    if kind == "bzip2":
        return io.BufferedReader(_Streams(file, import_module("bz2").BZ2Decompressor)), OSError
    if kind == "xz":
        lzma = import_module("lzma")
        streams = _Streams(file, lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ, 1 << _WINDOW_BITS))
        return io.BufferedReader(streams), lzma.LZMAError
    if sys.version_info >= (3, 14):
        zstd = import_module("compression.zstd")
    else:
        zstd = require("backports.zstd", "zstd", "reading a zstd file")
    options = {zstd.DecompressionParameter.window_log_max: _WINDOW_BITS}
    return zstd.open(file, options=options), zstd.ZstdError


class _ChunkFile(io.RawIOBase):
    """Chunks as a file, since the first bytes of a pipe cannot be read again."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")
        self.offset = 0
        self.is_reading = False

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            self.is_reading = True
            self._rest = memoryview(next(self._chunks, b""))
            self.is_reading = False
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        self.offset += size
        return size


class _Streams(io.RawIOBase):
    """Stands in for BZ2File and LZMAFile, which silently stop at a damaged second stream."""

    def __init__(self, file: _ChunkFile, new_decoder: Callable[[], Any]) -> None:
        self._file, self._new_decoder = file, new_decoder
        self._decoder = new_decoder()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = b""
        while not content:
            data = b""
            if self._decoder.eof:
                data = self._decoder.unused_data
                while not (data := data.lstrip(b"\0")):  # padding between streams
                    if not (data := self._file.read(io.DEFAULT_BUFFER_SIZE)):
                        return 0
                self._decoder = self._new_decoder()
            elif self._decoder.needs_input:
                data = self._file.read(io.DEFAULT_BUFFER_SIZE)
                if not data:
                    raise EOFError
            content = self._decoder.decompress(data, len(buffer))
        buffer[: len(content)] = content
        return len(content)
