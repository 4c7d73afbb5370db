"""The one streaming reader behind everything that takes files. Internal.

    paths -> parts -> chunks of bytes -> decompressed -> UTF-8 -> blocks of documents

Each stage is a generator that holds about one block, so memory does not follow the corpus.
"""

from __future__ import annotations

from collections.abc import Generator

from .._util import bom, progress_bars
from .blocks import Boundary, from_counts, from_texts
from .files import Files, Part, find, names_in, open_part, total_size
from .planning import plan
from .read_options import OPTIONS, Reading, Skipped, default_document
from .reader import Reader
from .selection import select, select_each
from .stream import HEAD, read
from .tasks import local_tasks, run_tasks
from .work import Work

__all__ = [
    "OPTIONS",
    "Boundary",
    "Files",
    "Part",
    "Reader",
    "Reading",
    "Skipped",
    "Work",
    "default_document",
    "documents",
    "find",
    "from_counts",
    "from_texts",
    "local_tasks",
    "names_in",
    "plan",
    "run_tasks",
    "select",
    "select_each",
    "standard_input",
    "total_size",
]


def documents(
    files: Files, reading: Reading | None = None, *, progress: bool = False
) -> Generator[bytes, None, None]:
    """Yield each document of `files`, whole."""
    reading = reading or Reading()
    parts = select(files, reading)
    with progress_bars.bar(progress, total_size(parts), "B", "reading") as bar:
        reader = Reader(reading, on_read=bar.update)
        for block in reader.blocks(parts):
            yield from block.documents()
    reader.skipped.report()


def standard_input() -> bytes:
    """Return all of standard input. Only a byte order mark has it decoded."""
    with open_part(Part("-", None)) as file:
        return bom.unmarked(b"".join(read(file, HEAD)))
