"""A file that appears whole or not at all. `_publish` does the same for several at once."""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from ._stores import is_url, location, store_of


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that takes the name `path` only if the block ends without an error."""
    name = location(path)
    if is_url(name):
        store, content = store_of(name), io.BytesIO()
        yield content
        store.write(name, content.getvalue())
        return
    try:
        mode = os.stat(name).st_mode
    except FileNotFoundError:
        mode = None
    if mode is not None and not stat.S_ISREG(mode):  # a pipe or a device cannot be replaced
        with open(name, "wb") as file:
            yield file
        return
    target = store_of(name).resolve(name)
    folder, base = os.path.split(target)
    partial = os.path.join(folder, f".{base[:40]}.{os.urandom(6).hex()}.partial")
    try:
        with open(partial, "xb") as file:
            if mode is not None:
                os.chmod(partial, stat.S_IMODE(mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(partial)
        if isinstance(error, OSError) and error.errno and error.filename in (None, partial):
            raise OSError(error.errno, error.strerror, name) from None
        raise


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    with atomic_file(path) as file:
        file.write(data)
