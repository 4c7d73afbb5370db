"""A file that appears whole or not at all. `publishing` does the same for several at once."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from .local import LocalStore
from .stores import is_url, location, store_of


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that takes the name `path` only if the block ends without an error."""
    name = location(path)
    if is_url(name):
        store, content = store_of(name), io.BytesIO()
        yield content
        store.write(name, content.getvalue())
        return
    with LocalStore().replacing(name) as file:
        yield file


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    with atomic_file(path) as file:
        file.write(data)
