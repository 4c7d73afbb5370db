"""Ids that are ready before their turn to be written. They wait on disk, so memory stays flat."""

from __future__ import annotations

import tempfile
from array import array
from collections.abc import Iterable, Iterator
from typing import Any


class Spool:
    """Holds each block's ids and ends in a file that has no name, and so cannot be left behind."""

    def __init__(self, folder: str | None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed by `close`)
        self._sizes: list[tuple[int, int]] = []

    def fill(self, encoded: Iterable[tuple[Any, Any]]) -> None:
        for ids, ends in encoded:
            self._sizes.append((self._file.write(ids), self._file.write(ends)))

    def __iter__(self) -> Iterator[tuple[bytes, array[int]]]:
        self._file.seek(0)
        for ids_size, ends_size in self._sizes:
            yield self._file.read(ids_size), array("Q", self._file.read(ends_size))

    def close(self) -> None:
        self._file.close()
