"""Threads that end with the call that started them, and that a call can do without."""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from queue import SimpleQueue
from typing import Any, TypeVar

from .arguments import whole_number
from .warning import warn

T = TypeVar("T")
R = TypeVar("R")
_AHEAD = 3  # items in flight per thread, so that none waits for the reader
_JOIN_SECONDS = 0.5  # a thread deep in one huge word must not hold up Ctrl-C


def thread_count(threads: int | None) -> int:
    """Check a `threads` argument. None means every core that this process may use."""
    if threads is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    return whole_number("threads", threads, 1)


def start_thread(work: Callable[[], object]) -> threading.Thread | None:
    """Start a thread, or return None if the system has no room for another."""
    thread = threading.Thread(target=work, daemon=True)
    try:
        thread.start()
    except RuntimeError:
        return None
    return thread


def startable(threads: int) -> int:
    """Return `threads`, or fewer if the system refuses that many. A pool cannot recover later."""
    done = threading.Event()
    try:
        started = list(filter(None, (start_thread(done.wait) for _ in range(threads))))
    finally:
        done.set()
    for thread in started:
        thread.join()
    return threads if len(started) == threads else _fewer(threads, len(started))


def _fewer(wanted: int, started: int) -> int:
    fewer = max(started // 2, 1)  # the stacks may have taken the memory that the work itself needs
    warn(f"the system could not start {wanted} threads: going on with {fewer}")
    return fewer


def _answer(reply: SimpleQueue[Any], function: Callable[..., object], *arguments: object) -> None:
    try:
        reply.put((function(*arguments), None))
    except BaseException as error:
        reply.put((None, error))


def _result(reply: SimpleQueue[Any]) -> Any:
    result, error = reply.get()
    if error is None:
        return result
    try:
        raise error
    finally:
        del error  # its traceback holds this frame, and the cycle would keep the work's memory


def interruptibly(work: Callable[[], R]) -> R:
    """Run one long call into C on a thread, so that Ctrl-C need not wait for it."""
    reply: SimpleQueue[Any] = SimpleQueue()
    thread = start_thread(lambda: _answer(reply, work))
    if thread is None:
        return work()
    thread.join()
    result: R = _result(reply)
    return result


def ordered_map(
    function: Callable[[T], R], items: Iterable[T], threads: int
) -> Generator[R, None, None]:
    """Yield `function(item)` for each item in order. Close the generator to end its threads.

    Only the caller's thread advances `items`, so it may be a database cursor, and Ctrl-C reaches
    a read that blocks. If the system refuses a thread, the work goes on with fewer.
    """
    items = iter(items)
    while threads > 1:
        started = yield from _map_on_threads(function, items, threads)
        if started is None:
            return
        threads = _fewer(threads, started)
    yield from map(function, items)


def map_ahead(function: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """Do as `ordered_map` does with one other thread, which works while the caller is busy."""
    items = iter(items)
    yield from _map_on_threads(function, items, 1)
    yield from map(function, items)  # some are left only if the system refused the thread


def _map_on_threads(
    function: Callable[[T], R], items: Iterable[T], threads: int
) -> Generator[R, None, int | None]:
    """Map all items, or stop early and return how many threads had started when one was refused."""
    jobs: SimpleQueue[tuple[SimpleQueue[Any], T] | None] = SimpleQueue()
    replies: deque[SimpleQueue[Any]] = deque()
    workers: list[threading.Thread] = []
    stopped = False

    def work() -> None:
        while (job := jobs.get()) and not stopped:
            reply, item = job
            _answer(reply, function, item)

    try:
        unsent = []
        for item in items:
            if len(workers) < threads:
                worker = start_thread(work)
                if worker is None:
                    unsent.append(item)
                    break
                workers.append(worker)
            replies.append(SimpleQueue())
            jobs.put((replies[-1], item))
            if len(replies) > _AHEAD * threads:
                yield _result(replies.popleft())
        while replies:
            yield _result(replies.popleft())
    finally:
        stopped = True
        for _ in range(len(workers) + 1):  # an interrupt may fall between `start` and `append`
            jobs.put(None)
        deadline = time.monotonic() + _JOIN_SECONDS
        for worker in workers:
            worker.join(max(0, deadline - time.monotonic()))
    if not unsent:
        return None
    yield function(unsent[0])
    return len(workers)
