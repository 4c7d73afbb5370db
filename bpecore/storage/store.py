"""What a store is: the few operations that both a file system and an object store can do."""

from __future__ import annotations

import errno
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import BinaryIO, Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")
LOCK = "lock"
WORK_SUFFIX = ".bpecore-work"


class Store(Protocol):
    def join(self, folder: str, *names: str) -> str: ...

    def split(self, path: str) -> tuple[str, str]: ...

    def resolve(self, path: str) -> str:
        """Return the file's own path, which does not depend on the working folder."""

    def exists(self, path: str) -> bool: ...

    def is_folder(self, path: str) -> bool: ...

    def names(self, folder: str) -> list[str]:
        """List a folder. One that is missing is empty."""

    def size(self, path: str) -> int: ...

    def stamp(self, path: str) -> list[int | str]:
        """Return plain data that changes when the file is written again."""

    def open(self, path: str) -> BinaryIO: ...

    def read(self, path: str) -> bytes: ...

    def create(self, path: str, *, seekable: bool = False) -> AbstractContextManager[BinaryIO]:
        """Open a new file, which is safely stored when the block ends without an error."""

    def write(self, path: str, data: bytes) -> None:
        """Replace a file's content in one step."""

    def duplicate(self, source: str, target: str) -> None:
        """Give a file's content a second name, which is not yet in use."""

    def place(self, source: str, target: str, work: str) -> None:
        """Make `target` a duplicate of `source` in one step. `work` is a folder for scratch."""

    def make_folder(self, path: str) -> None:
        """Make a folder and those above it, if the store has folders."""

    def remove(self, path: str) -> None:
        """Remove a file, or a folder with all that it holds, if it is there."""

    def prune(self, folder: str) -> None:
        """Remove a folder if it is empty."""

    def each(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Map a function that works on this store. No call is still running when this ends."""

    def lock(self, work: str, output: str) -> AbstractContextManager[Callable[[], None]]:
        """Be the only user of the folder `work`, or raise `busy(output)`.

        The lock's own files have names that begin with `LOCK`. The function that is yielded
        raises an error if the lock has been lost.
        """


def busy(output: str) -> OSError:
    problem = "Another run is writing here: wait for it to end, or name another output"
    return OSError(errno.EBUSY, problem, output)
