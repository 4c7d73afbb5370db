"""Reading several files at once, on threads of this process.

One thread can read plain files for many workers, but decompresses for only about two. So where
there are more, a corpus of compressed or remote files, or of Parquet, is divided into tasks that
each have a reader of their own.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

from .._util.threads import ordered_map
from ..storage.stores import is_url
from .file_types import promised
from .files import Part, total_size
from .planning import plan
from .read_options import Reading

R = TypeVar("R")
OnRead = Callable[[int], object]

_LEAST_THREADS = 4
_MOST_AT_ONCE = 64  # each task keeps a few files open
_TASKS_PER_THREAD = 4  # so that no thread waits long for the last task
_SMALLEST_TASK = 1 << 18  # bytes on disk
_LARGEST_TASK = 1 << 25
_STOP_SECONDS = 5.0  # a task stops at its next read, unless it is deep in one huge word


class _Stopped(Exception):
    """Ends a task whose result is no longer wanted."""


def _one_reader_will_do(parts: Sequence[Part], threads: int) -> bool:
    total = total_size(parts)
    if threads < _LEAST_THREADS or total is None:
        return True
    slow = total_size([part for part in parts if _is_slow_to_read(part.path)]) or 0
    return 2 * slow <= total


def _is_slow_to_read(path: str) -> bool:
    format, compression = promised(path)
    return compression is not None or format == "parquet" or is_url(path)


def local_tasks(parts: Sequence[Part], reading: Reading, threads: int) -> list[list[Part]]:
    """Divide `parts` for `run_tasks`. If one reader can keep `threads` busy, there is one task."""
    if _one_reader_will_do(parts, threads):
        return [list(parts)]
    size = (total_size(parts) or 0) // (_TASKS_PER_THREAD * threads)
    size = min(max(size, _SMALLEST_TASK), _LARGEST_TASK)
    tasks: list[list[Part]] = []
    filled = 0
    for whole in parts:
        for part in _row_group_ranges(whole, size, reading):
            if not tasks or filled + (part.size or 0) > size:
                tasks.append([])
                filled = 0
            tasks[-1].append(part)
            filled += part.size or 0
    return tasks


def _row_group_ranges(part: Part, size: int, reading: Reading) -> list[Part]:
    """Only Parquet is split: an error in a range of lines could not give the line's number."""
    if part.span or promised(part.path)[0] != "parquet":
        return [part]
    tasks = plan([part], size, reading, lambda _text, _start: -1)
    return [piece._replace(path=part.path) for task in tasks for piece in task]


def run_tasks(
    function: Callable[[int, int, OnRead], R],
    tasks: Sequence[Sequence[Part]],
    threads: int,
    on_read: OnRead,
) -> Generator[R, None, None]:
    """Yield `function(index, its share of the threads, on_read)` for each task, in order.

    Tasks run side by side where that pays. Closing the generator stops them at their next read.
    """
    parts = [part for task in tasks for part in task]
    if len(tasks) == 1 or _one_reader_will_do(parts, threads):
        yield from (function(index, threads, on_read) for index in range(len(tasks)))
        return
    total = total_size(parts) or 1
    at_once = min(threads, _MOST_AT_ONCE)
    state = threading.Condition()
    running = 0
    stopped = False

    def report(size: int) -> None:
        with state:
            if stopped:
                raise _Stopped
            on_read(size)

    def run(index: int) -> R:
        nonlocal running
        share = max(threads * (total_size(tasks[index]) or 0) // total, threads // at_once)
        with state:
            running += 1
        try:
            report(0)
            return function(index, share, report)
        finally:
            with state:
                running -= 1
                state.notify()

    results = ordered_map(run, range(len(tasks)), at_once)
    try:
        for result in results:  # noqa: UP028 (`yield from` would join the threads before they stop)
            yield result
    finally:
        with state:
            stopped = True
            state.wait_for(lambda: not running, _STOP_SECONDS)
        results.close()
