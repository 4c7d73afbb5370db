"""Object stores, through fsspec. `stores.Store` says what each operation does.

A store has no folders, links or locks. It can write or copy one whole object in one step.
"""

from __future__ import annotations

import errno
import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, BinaryIO, cast

from .._util import fork_waits
from .._util.extras import require
from .lease import lease
from .store import R, T

_READ_AHEAD = 1 << 22  # bytes for each request
_REQUESTS_AT_ONCE = 16


class RemoteStore:
    def __init__(self, url: str) -> None:
        if "::" in url:
            raise ValueError(f"{url} is a chain of URLs: name the file in its own store")
        fsspec = require("fsspec", "stores", f"the URL {url}")
        try:
            with fork_waits:  # fsspec imports the store's own package now
                # Other processes write here too, so no listing may be remembered.
                self._system = fsspec.core.url_to_fs(url, use_listings_cache=False)[0]
        except (ValueError, ImportError) as error:
            raise type(error)(f"{url}: {error}") from None

    def _call(self, operation: str, url: str, *args: Any, **options: Any) -> Any:
        with _as_os_error(url):
            return getattr(self._system, operation)(self._key(url), *args, **options)

    def _key(self, url: str) -> str:
        return str(self._system._strip_protocol(url))

    def _url(self, key: str, like: str) -> str:
        """Spell a key as a URL, with the protocol and the host of the URL `like`."""
        known = self._key(like).strip("/")
        return like.rstrip("/").removesuffix(known) + key.lstrip("/")

    def join(self, folder: str, *names: str) -> str:
        return "/".join([folder.removesuffix("/"), *names])

    def split(self, path: str) -> tuple[str, str]:
        folder, _, name = path.rpartition("/")
        return f"{folder}/", name

    def resolve(self, path: str) -> str:
        return path

    def exists(self, path: str) -> bool:
        try:
            self._call("info", path)  # `exists` would take a failed request for a missing file
        except FileNotFoundError:
            return False
        return True

    def is_folder(self, path: str) -> bool:
        return self.exists(path) and self._call("info", path)["type"] == "directory"

    def names(self, folder: str) -> list[str]:
        try:
            keys = self._call("ls", folder, detail=False)
        except FileNotFoundError:
            return []
        own = self._key(folder).strip("/")
        return [key.rstrip("/").rpartition("/")[2] for key in keys if key.strip("/") != own]

    def files(self, path: str) -> dict[str, int]:
        """Return the size of the file `path`, or of each file below that folder, by its URL."""
        info = self._call("info", path)
        if info["type"] == "directory":
            return self._sizes(self._call("find", path, detail=True), path)
        if info["size"] is None:
            raise OSError(f"{path}: the store does not tell the file's size, so download it first")
        return {path: info["size"]}

    def glob(self, pattern: str) -> list[str]:
        return [self._url(key, pattern) for key in self._call("glob", pattern)]

    def _sizes(self, found: dict[str, Any], like: str) -> dict[str, int]:
        # Some tools mark a folder with an empty object whose name ends in a slash.
        return {
            self._url(key, like): info["size"]
            for key, info in found.items()
            if not key.endswith("/")
        }

    def size(self, path: str) -> int:
        return int(self._call("size", path))

    def stamp(self, path: str) -> list[int | str]:
        return [self._call("ukey", path)]

    def open(self, path: str) -> BinaryIO:
        def fetch(start: int, end: int) -> bytes:
            return cast(bytes, self._call("cat_file", path, start=start, end=end))

        return io.BufferedReader(_Ranges(path, self.size(path), fetch), _READ_AHEAD)

    def read(self, path: str) -> bytes:
        return bytes(self._call("cat_file", path))

    @contextmanager
    def create(self, path: str, *, seekable: bool = False) -> Iterator[BinaryIO]:
        if seekable:
            with tempfile.TemporaryFile() as spool:
                yield cast(BinaryIO, spool)
                spool.seek(0)
                with self.create(path) as upload:
                    shutil.copyfileobj(spool, upload, _READ_AHEAD)
            return
        file = self._call("open", path, "wb")
        try:
            yield cast(BinaryIO, _Upload(path, file))
            with _as_os_error(path):
                file.close()
        except BaseException:
            with suppress(Exception):  # the parts of an upload are billed until it is given up
                file.discard()
                file.closed = True  # or collecting the file would send it after all
            raise

    def write(self, path: str, data: bytes) -> None:
        self._call("pipe_file", path, data)

    def duplicate(self, source: str, target: str) -> None:
        self._call("cp_file", source, self._key(target))

    def place(self, source: str, target: str, work: str) -> None:
        self.duplicate(source, target)

    def make_folder(self, path: str) -> None:
        """Do nothing. fsspec would make a bucket of a mistyped name."""

    def remove(self, path: str) -> None:
        def remove_file(url: str) -> None:
            with suppress(FileNotFoundError):
                self._call("rm_file", url)  # `rm` would read the name as a pattern

        with suppress(FileNotFoundError):
            self.each(remove_file, self.files(path))

    def prune(self, folder: str) -> None:
        """Do nothing, since a folder is gone with its last file."""

    def each(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        if not self._system.async_impl:  # the other clients need not be safe across threads
            return list(map(function, items))
        pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(cancel_futures=True)

    def lock(self, work: str, output: str) -> AbstractContextManager[Callable[[], None]]:
        return lease(self, work, output)


@contextmanager
def _as_os_error(url: str) -> Iterator[None]:
    """Name the URL in a store's error. Each store's client has exception classes of its own."""
    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, "No such file, folder or bucket", url) from None
    except MemoryError:
        raise
    except Exception as error:
        code = errno.EACCES if isinstance(error, PermissionError) else errno.EIO
        raise OSError(code, str(error) or type(error).__name__, url) from error


class _Upload:
    def __init__(self, url: str, file: Any) -> None:
        self._url, self._file = url, file

    def write(self, data: Any) -> int:
        with _as_os_error(self._url):
            return int(self._file.write(data))


class _Ranges(io.RawIOBase):
    """An object, read by ranges. The files of fsspec's memory store would share one position."""

    def __init__(self, url: str, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self.name, self._size, self._fetch = url, size, fetch
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        self._position = origins[whence] + offset
        return self._position

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0)) or b""

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._position)
        if count <= 0:
            return 0
        data = self._fetch(self._position, self._position + count)
        if len(data) != count:
            problem = "The file changed while it was read, or its store cannot send a part of it"
            raise OSError(errno.EIO, problem, self.name)
        buffer[:count] = data
        self._position += count
        return count
