"""Dividing a corpus into tasks whose results, in order, are those of the whole.

Planning reads only each large file's head and a small window at each cut.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import IO

from ..storage.stores import is_url
from . import tables
from .blocks import Boundary
from .decoding import settled_size, unix_lines
from .files import Part, open_part
from .read_options import Reading
from .stream import HEAD, read, unwrap

_WINDOWS = (1 << 12, 1 << 16, 1 << 20)  # with no cut in the largest, a range grows by one step
_DIVISIBLE = ("text", "jsonl", "tsv", "parquet")  # in the others, a cut could be inside a record
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def plan(
    parts: Iterable[Part], size: int, reading: Reading, boundary: Boundary
) -> list[list[Part]]:
    """Split large files and group small ones into tasks of about `size` bytes on disk."""
    tasks: list[list[Part]] = []
    filled = 0
    for whole in parts:
        # Workers have other working folders, and other /dev/fd.
        if whole.size is not None and not is_url(whole.path):
            is_alias = whole.path.startswith(("/dev/", "/proc/"))
            path = (
                os.path.realpath(whole.path) if is_alias else os.path.join(os.getcwd(), whole.path)
            )
            whole = whole._replace(path=path)
        for part in _split(whole, size, reading, boundary):
            if not tasks or filled + (part.size or 0) > size or part.start:
                tasks.append([])
                filled = 0
            tasks[-1].append(part)
            filled += part.size or 0
    return tasks


def _split(part: Part, size: int, reading: Reading, boundary: Boundary) -> list[Part]:
    total = part.size or 0
    if total <= size:
        return [part]
    with open_part(part) as file:
        stream = unwrap(read(file, HEAD), HEAD, part.name, reading)
        if not stream.direct or stream.format not in _DIVISIBLE:
            return [part]
        if stream.format == "parquet":
            groups = tables.row_groups(part)
            edges = [*range(0, groups, max(groups * size // total, 1)), groups]
            return [
                Part(part.path, total * end // groups - total * start // groups, (start, end))
                for start, end in pairwise(edges)
            ] or [part]
        lines = stream.format != "text" or reading.lines
        # Whether a line is skipped depends on all of it, so then only line ends will do.
        inner = boundary if stream.format == "text" and not reading.skip_bad_records else None
        cuts = _cuts(file, range(stream.offset, total, size), lines, inner, reading.binary)
        return [
            Part(part.path, end - start, (start, end), continued, unfinished)
            for (start, continued), (end, unfinished) in pairwise(
                [(0, False), *cuts, (total, False)]
            )
        ]


def _cuts(
    file: IO[bytes], targets: range, lines: bool, boundary: Boundary | None, binary: bool
) -> Iterator[tuple[int, bool]]:
    """Yield offsets soon after the targets, each with whether it is inside a document."""
    last = 0
    for target in targets[1:]:
        for size in _WINDOWS if target > last else ():
            file.seek(target)
            window = file.read(min(size, targets.stop - target))
            at = window.find(b"\n") + 1 if lines else 0
            inside = not at
            if inside and boundary:
                at = max(boundary(window, 1), 0) if binary else _in_text(window, boundary)
            if at and target + at < targets.stop and (at < len(window) or not inside):
                last = target + at
                yield last, inside
                break


def _in_text(window: bytes, boundary: Boundary) -> int:
    """Find a boundary in the text as the reader will give it, and map it back to the window."""
    raw = window[: settled_size(window)]
    start = len(raw) - len(raw.lstrip(_CONTINUATION_BYTES))
    text = unix_lines(raw[start:])
    at = boundary(text, 1) if len(text) > 1 else -1
    if not 0 < at < len(text) or text[at] in _CONTINUATION_BYTES:
        return 0
    at += start
    while 0 <= (found := raw.find(b"\r\n", start)) < at:
        at, start = at + 1, found + 2
    return at
