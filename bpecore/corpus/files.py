"""From what a user names (files, folders, globs, URLs, "-") to files in a fixed order."""

from __future__ import annotations

import errno
import glob
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, KeysView, Mapping, Sequence, Set
from contextlib import AbstractContextManager, nullcontext
from typing import IO, TYPE_CHECKING, NamedTuple

from .._util import import_on_use
from ..storage.store import WORK_SUFFIX
from ..storage.stores import is_url, location, store_of

if TYPE_CHECKING:
    from . import urls
else:
    import_on_use(globals(), ".urls")

Files = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

# What Spark, Dask and pyarrow leave beside a table's files, and `datasets` beside Arrow files.
_BESIDE_TABLES = re.compile(r"_metadata|_common_metadata|_SUCCESS|_(started|committed)_\d+")
_BESIDE_ARROW = ("dataset_dict.json", "dataset_info.json", "state.json")


class Part(NamedTuple):
    """A file, or a range of one that can be read with no knowledge of the rest."""

    path: str
    size: int | None  # its bytes on disk; None for a pipe, which can be read only once
    span: tuple[int, int] | None = None  # of bytes, or of a Parquet file's row groups
    continued: bool = False  # the span starts inside a document
    unfinished: bool = False  # the span ends inside a document

    @property
    def name(self) -> str:
        return "standard input" if self.path == "-" else self.path

    @property
    def start(self) -> int:
        return self.span[0] if self.span else 0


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


def open_part(part: Part) -> AbstractContextManager[IO[bytes]]:
    """Open the file of a part. If the part has a size, the file can seek."""
    if part.path != "-":
        return store_of(part.path).open(part.path)
    if sys.stdin is None:
        raise OSError("standard input is closed")
    return nullcontext(sys.stdin.buffer)


def total_size(parts: Sequence[Part]) -> int | None:
    sizes = [part.size for part in parts if part.size is not None]
    return sum(sizes) if len(sizes) == len(parts) else None


def _expand(name: str) -> list[Part]:
    if name == "-":
        return [Part(name, None)]
    if is_url(name):
        matches = []
        parts = {url: Part(url, size) for url, size in urls.sizes(name).items()}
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
        raise FileNotFoundError(errno.ENOENT, problem, name)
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
    try:
        status = os.stat(path)
    except FileNotFoundError:
        if parents and os.path.islink(path) and WORK_SUFFIX in os.readlink(path):
            return  # a run was killed while it published this name
        raise
    if stat.S_ISREG(status.st_mode):
        yield Part(path, status.st_size)
    elif not stat.S_ISDIR(status.st_mode):
        if not parents:  # a pipe is read only if named: one left in a folder would hang the run
            yield Part(path, None)
    elif (folder := (status.st_dev, status.st_ino)) not in parents:  # links may form a loop
        for name in sorted(os.listdir(path)):
            if not name.startswith("."):
                yield from _walk(os.path.join(path, name), (*parents, folder))
