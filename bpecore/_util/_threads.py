"""A thread map for streams: ordered, bounded in memory, and quick to interrupt."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
_AHEAD = 3  # items in flight per thread, so that none waits for the reader


def ordered_map(
    function: Callable[[T], R], items: Iterable[T], threads: int
) -> Generator[R, None, None]:
    """Yield `function(item)` for each item in order. Close the generator to end its threads.

    Only the caller's thread advances `items`, so it may be a database cursor, and Ctrl-C reaches
    a read that blocks.
    """
    if threads == 1:
        yield from map(function, items)
        return
    jobs: SimpleQueue[tuple[T, SimpleQueue[Any]] | None] = SimpleQueue()
    replies: deque[SimpleQueue[Any]] = deque()
    workers: list[threading.Thread] = []
    stopped = False

    def work() -> None:
        while (job := jobs.get()) and not stopped:
            try:
                job[1].put((function(job[0]), None))
            except BaseException as error:
                job[1].put((None, error))

    def oldest() -> Any:
        result, error = replies.popleft().get()
        if error:
            raise error
        return result

    try:
        for item in items:
            replies.append(SimpleQueue())
            jobs.put((item, replies[-1]))
            if len(workers) < threads:
                worker = threading.Thread(target=work, daemon=True)
                worker.start()
                workers.append(worker)
            if len(replies) > _AHEAD * threads:
                yield oldest()
        while replies:
            yield oldest()
    finally:
        stopped = True
        for _ in range(len(workers) + 1):  # an interrupt may fall between `start` and `append`
            jobs.put(None)
        deadline = time.monotonic() + 0.5  # a thread deep in one huge word must not hold up Ctrl-C
        for worker in workers:
            worker.join(max(0, deadline - time.monotonic()))
