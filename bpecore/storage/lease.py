"""One writer at a time in an object store, which has no locks.

A writer keeps rewriting a small object, its lease. A newcomer watches any lease that it finds:
if it changes the writer is alive, and if it stays the same the writer was killed. No clocks are
compared, so machines need not agree on the time.
"""

from __future__ import annotations

import errno
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from .._util.threads import start_thread
from .store import LOCK, Store, busy

RENEW_SECONDS = 2.0
DEAD_SECONDS = 20.0


@contextmanager
def lease(store: Store, work: str, output: str) -> Iterator[Callable[[], None]]:
    _outwait_others(store, work, output)
    own = store.join(work, f"{LOCK}-{os.urandom(8).hex()}")
    ended = threading.Event()

    def renew() -> None:
        while not ended.wait(RENEW_SECONDS):
            with suppress(OSError):
                if store.exists(own):  # otherwise a newcomer took this run for dead
                    store.write(own, os.urandom(8))

    def check() -> None:
        if _leases(store, work) != [own]:
            raise OSError(errno.EBUSY, "Another run took over this output", output)

    renewer = None
    try:
        store.write(own, os.urandom(8))
        if _leases(store, work) != [own]:  # two runs began at the same moment
            raise busy(output)
        if (renewer := start_thread(renew)) is None:
            raise OSError(errno.EAGAIN, "There is no room for a thread to keep the lock", output)
        yield check
    finally:
        ended.set()
        if renewer:
            renewer.join()
        with suppress(OSError):
            store.remove(own)


def _leases(store: Store, work: str) -> list[str]:
    return [store.join(work, name) for name in store.names(work) if name.startswith(LOCK)]


def _outwait_others(store: Store, work: str, output: str) -> None:
    for other in _leases(store, work):
        with suppress(FileNotFoundError):  # its writer has ended
            first = store.read(other)
            deadline = time.monotonic() + DEAD_SECONDS
            while time.monotonic() < deadline:
                time.sleep(RENEW_SECONDS / 2)
                if store.read(other) != first:
                    raise busy(output)
            store.remove(other)
