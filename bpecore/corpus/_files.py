"""From what a user names (files, folders, globs, "-") to a list of files in a fixed order."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

Files = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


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
    names = [files] if isinstance(files, str | bytes | os.PathLike) else files
    return [part for name in names for part in _expand(os.fsdecode(name))]


def total_size(parts: Sequence[Part]) -> int | None:
    sizes = [part.size for part in parts if part.size is not None]
    return sum(sizes) if len(sizes) == len(parts) else None


def _expand(name: str) -> list[Part]:
    if name == "-":
        return [Part(name, None)]
    if not os.path.lexists(name):  # a real name wins over its reading as a pattern
        name = os.path.expanduser(name)
    if os.path.lexists(name) or not any(mark in name for mark in "*?["):
        matches = [name]
    else:
        import glob

        matches = sorted(glob.glob(name, recursive=True), key=lambda path: path.split(os.sep))
    # `**` matches a folder and the files in it, which must count once.
    parts = {part.path: part for match in matches for part in _walk(match, ())}
    if not parts:
        problem = "No files in the folder" if matches == [name] else "No file matches"
        raise FileNotFoundError(errno.ENOENT, problem, name)
    return list(parts.values())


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
