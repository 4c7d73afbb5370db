"""Keeps the disk busy while files are written, so that their last fsync has little to wait for."""

from __future__ import annotations

import os
import threading
from contextlib import suppress
from typing import BinaryIO

_START_EVERY = 1 << 22
_SYNC_EVERY = 1 << 25


class Writeback:
    def __init__(self, *files: BinaryIO) -> None:
        self._descriptors = [file.fileno() for file in files if os.path.isfile(file.name)]
        self._unstarted = self._unsynced = 0
        self._thread: threading.Thread | None = None
        self._error: OSError | None = None

    def __enter__(self) -> Writeback:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self._thread and self._thread.is_alive():
            self._thread.join()
        if self._error and not kind:  # the system reports a failed write to one fsync only
            raise self._error

    def add(self, size: int) -> None:
        """Note that `size` more bytes were written."""
        if self._error:
            raise self._error
        self._unstarted += size
        self._unsynced += size
        # This starts the writing, and frees the pages that are done for the next to reuse.
        if self._unstarted >= _START_EVERY and hasattr(os, "posix_fadvise"):
            self._unstarted = 0
            with suppress(OSError):
                for descriptor in self._descriptors:
                    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        # Only fsync empties the disk's own cache, and a virtual disk's can hold gigabytes.
        if self._unsynced >= _SYNC_EVERY and not (self._thread and self._thread.is_alive()):
            self._unsynced, self._thread = 0, threading.Thread(target=self._sync)
            self._thread.start()

    def _sync(self) -> None:
        try:
            for descriptor in self._descriptors:
                os.fsync(descriptor)
        except OSError as error:
            self._error = error
