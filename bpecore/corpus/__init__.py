"""The one streaming reader behind everything that takes files. Internal.

    paths -> parts -> chunks of bytes -> decompressed -> UTF-8 -> blocks of documents

Each stage is a generator that holds about one block, so memory does not follow the corpus.
"""

from __future__ import annotations

from collections.abc import Generator

from .._util import _progress
from ._blocks import Boundary, batches, from_counts, from_texts
from ._files import Files, Part, find, total_size
from ._plan import plan
from ._reader import Reader
from ._reading import Reading, Skipped, default_document

__all__ = [
    "Boundary",
    "Files",
    "Part",
    "Reader",
    "Reading",
    "Skipped",
    "batches",
    "default_document",
    "documents",
    "find",
    "from_counts",
    "from_texts",
    "plan",
    "total_size",
]


def documents(
    files: Files, reading: Reading | None = None, *, progress: bool = False
) -> Generator[bytes, None, None]:
    """Yield each document of `files`, whole."""
    parts = find(files)
    with _progress.bar(progress, total_size(parts), "B", "reading") as bar:
        reader = Reader(reading or Reading(), on_read=bar.update)
        for block in reader.blocks(parts):
            yield from block.documents()
    reader.skipped.report()
