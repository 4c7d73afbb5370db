"""A file that appears whole or not at all. `publishing` does the same for several at once."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from .overwriting import refuse_weights
from .stores import is_stream, location, store_of


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that takes the name `path` only if the block ends without an error.

    A link is replaced, since others may share the file that it leads to, as in the hub's cache.
    """
    name = location(path)
    refuse_weights(name)
    store = store_of(name)
    with store.create(name) if is_stream(name) else store.replacing(name) as file:
        yield file


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    with atomic_file(path) as file:
        file.write(data)
