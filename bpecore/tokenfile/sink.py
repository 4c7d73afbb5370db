"""A file that several threads fill at once, each at a position of its own.

It also keeps the disk busy meanwhile, so that the last fsync has little to wait for.
"""

from __future__ import annotations

import os
import threading
from contextlib import suppress
from typing import Any, BinaryIO

from .._util.threads import start_thread

_START_EVERY = 1 << 22
_SYNC_EVERY = 1 << 25


class Sink:
    """If `parallel` is false, as for a pipe or an upload, the writes must come in order."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self._file = file
        self._on_disk = os.path.isfile(path)
        self.parallel = self._on_disk and hasattr(os, "pwrite")
        self._state = threading.Condition()
        self._writers = 0
        self._closed = False
        self._unstarted = self._unsynced = 0
        self._syncer: threading.Thread | None = None
        self._error: OSError | None = None

    def __enter__(self) -> Sink:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        # A late write would go to whichever file gets this one's descriptor next.
        with self._state:
            self._closed = True
            self._state.wait_for(lambda: not self._writers)
        if self._syncer:
            self._syncer.join()
        if self._error and not kind:  # the system reports a failed write to one fsync only
            raise self._error

    def write(self, data: Any, position: int) -> None:
        with self._state:
            if self._closed:
                raise ValueError("the token file is closed")
            self._writers += 1
        try:
            rest = memoryview(data).cast("B")
            size = len(rest)
            if self.parallel:
                while rest:
                    written = os.pwrite(self._file.fileno(), rest, position)
                    rest, position = rest[written:], position + written
            else:
                self._file.write(rest)
            if self._on_disk:
                self._write_back(size)
        finally:
            with self._state:
                self._writers -= 1
                self._state.notify()

    def _write_back(self, size: int) -> None:
        if self._error:
            raise self._error
        with self._state:
            self._unstarted += size
            self._unsynced += size
            start = self._unstarted >= _START_EVERY
            if start:
                self._unstarted = 0
            # Only fsync empties the disk's own cache, and a virtual disk's can hold gigabytes.
            if self._unsynced >= _SYNC_EVERY and not (self._syncer and self._syncer.is_alive()):
                self._unsynced = 0
                self._syncer = start_thread(self._sync)
        # This starts the writing, and frees the pages that are done for the next to reuse.
        if start and hasattr(os, "posix_fadvise"):
            with suppress(OSError):
                os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def _sync(self) -> None:
        try:
            os.fsync(self._file.fileno())
        except OSError as error:
            self._error = error
