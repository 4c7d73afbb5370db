"""Dividing a corpus into tasks whose results, in order, are those of the whole, and running them.

One scheduler serves threads of this process, a process pool and a cluster alike, since each is a
`concurrent.futures.Executor`. Planning reads only a large file's head and a window at each cut.
"""

from __future__ import annotations

import os
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import IO, Any, NamedTuple, TypeVar

from ..storage.stores import is_url
from . import tables
from .blocks import Boundary, settled_size, unix_lines
from .file_types import look_into
from .files import Part, open_part, promised, total_size
from .read_options import Reading

R = TypeVar("R")
Plan = list[list[Part]]  # the parts of each task

# ---- Planning ----

_LEAST_THREADS = 4  # one reader decompresses fast enough for fewer
_TASKS_PER_THREAD = 4  # so that no thread waits long for the last task
_SMALLEST_TASK, _LARGEST_TASK = 1 << 18, 1 << 25  # for threads, in bytes on disk
_WINDOWS = (1 << 12, 1 << 16, 1 << 20)  # with no cut in the largest, a range grows by one step
_DIVISIBLE = ("text", "jsonl", "tsv", "parquet")  # in the others, a cut could be inside a record
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def size_for_workers(parts: Sequence[Part]) -> int:
    """Bytes per task: a small corpus still spreads, and a large one repays each task's set-up."""
    return min(max((total_size(parts) or 0) // 16, 1 << 16), 1 << 28)


def plan(parts: Iterable[Part], size: int, reading: Reading, boundary: Boundary | None) -> Plan:
    """Split large files and group small ones into tasks of about `size` bytes on disk."""
    pieces = (_split(_for_any_process(part), size, reading, boundary) for part in parts)
    return _grouped(chain.from_iterable(pieces), size)


def needs_several_readers(parts: Sequence[Part], threads: int) -> bool:
    """One thread reads plain files for many workers, but decompresses for only about two."""
    total = total_size(parts)
    if threads < _LEAST_THREADS or total is None:
        return False
    return 2 * sum(part.size or 0 for part in parts if _is_slow_to_read(part)) > total


def _is_slow_to_read(part: Part) -> bool:
    format, compression = promised(part.name)
    return compression is not None or format == "parquet" or is_url(part.path)


def plan_for_threads(parts: list[Part], reading: Reading, threads: int) -> Plan:
    """Plan for this process. If one reader can keep `threads` busy, there is one task."""
    if not needs_several_readers(parts, threads):
        return [parts]
    size = (total_size(parts) or 0) // (_TASKS_PER_THREAD * threads)
    size = min(max(size, _SMALLEST_TASK), _LARGEST_TASK)
    pieces = []
    for part in parts:
        # Only Parquet is split: an error in a range of lines could not give the line's number.
        is_whole_table = not part.span and promised(part.name)[0] == "parquet"
        pieces += _split(part, size, reading, None) if is_whole_table else [part]
    return _grouped(pieces, size)


def _for_any_process(part: Part) -> Part:
    """Workers have other working folders, and other /dev/fd."""
    if part.size is None or is_url(part.path):
        return part
    if part.path.startswith(("/dev/", "/proc/")):
        return part._replace(path=os.path.realpath(part.path))
    return part._replace(path=os.path.join(os.getcwd(), part.path))


def _grouped(parts: Iterable[Part], size: int) -> Plan:
    tasks: Plan = []
    filled = 0
    for part in parts:
        if not tasks or filled + (part.size or 0) > size or part.start:
            tasks.append([])
            filled = 0
        tasks[-1].append(part)
        filled += part.size or 0
    return tasks


def _split(part: Part, size: int, reading: Reading, boundary: Boundary | None) -> list[Part]:
    total = part.size or 0
    if total <= size:
        return [part]
    with open_part(part) as file:
        stream = look_into(file, part, reading)
        if not stream.direct or stream.format not in _DIVISIBLE:
            return [part]
        if stream.format == "parquet":
            groups = tables.row_groups(part)
            edges = [*range(0, groups, max(groups * size // total, 1)), groups]
            return [
                part._replace(
                    size=total * end // groups - total * start // groups, span=(start, end)
                )
                for start, end in pairwise(edges)
            ] or [part]
        lines = stream.format != "text" or reading.lines
        # Whether a line is skipped depends on all of it, so then only line ends will do.
        inner = boundary if stream.format == "text" and not reading.skip_bad_records else None
        cuts = _cuts(file, range(stream.offset, total, size), lines, inner, reading.binary)
        return [
            Part(part.path, end - start, (start, end), continued, unfinished, part.among_text)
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


# ---- Running ----

_STOP_SECONDS = 0.5  # how long to wait for workers, which may be on other machines


class Stop(NamedTuple):
    """Ends tasks on the driver's machine at their next read, which `Future.cancel` cannot do.

    Without it, Ctrl-C would wait in the pool's `shutdown` for each task to read to its end.
    """

    path: str

    def check(self) -> None:
        if os.path.exists(self.path):
            raise CancelledError


def run(
    executor: Executor, function: Callable[..., R], calls: Iterable[tuple[Any, ...]], ahead: int
) -> Generator[R, None, None]:
    """Yield `function(stop, *call)` for each call, with up to `ahead` of them submitted.

    Results and faults come in the order of the calls. Closing the generator cancels the rest.
    """
    stop = Stop(os.path.join(tempfile.gettempdir(), f"bpecore-{os.urandom(8).hex()}.stop"))
    waiting = iter(calls)
    running: deque[Future[R]] = deque()
    try:
        while True:
            for call in islice(waiting, ahead - len(running)):
                running.append(_submit(executor, function, stop, *call))
            if not running:
                return
            result = _result(running[0])
            running.popleft()
            yield result
    finally:
        if started := [f for f in running if not (f.done() or f.cancel())]:
            with suppress(OSError):
                open(stop.path, "x").close()
                try:
                    is_here = isinstance(executor, ThreadPoolExecutor)
                    wait(started, None if is_here else _STOP_SECONDS)
                finally:
                    os.unlink(stop.path)


def _submit(executor: Executor, function: Callable[..., R], *arguments: object) -> Future[R]:
    try:
        return executor.submit(function, *arguments)
    except Exception as error:  # each kind of executor has its own error for being shut down
        raise OSError(f"no more tasks can be started: {error}") from error


def _result(future: Future[R]) -> R:
    try:
        return future.result()
    except (CancelledError, BrokenExecutor) as error:
        raise OSError(
            "the cluster or pool stopped before the work was done: start it and run again"
        ) from error
