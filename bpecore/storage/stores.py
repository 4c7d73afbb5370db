"""Where files live: on this machine's file system, or in an object store that a URL names.

A path is a string either way, and `store_of(path)` gives the few operations that both can do.
Object stores are reached through fsspec, which is too slow for local files.
"""

from __future__ import annotations

import errno
import filecmp
import io
import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar, cast

from .._util import fork_waits, import_on_use, require

if TYPE_CHECKING:
    import tempfile
    from concurrent import futures
else:
    import_on_use(globals(), "tempfile", "concurrent.futures")

T = TypeVar("T")
R = TypeVar("R")

_URL = r"(\w+::)*[A-Za-z][A-Za-z0-9+.-]+://"  # one letter before a colon is a drive on Windows
_URL_FROM_PATHLIB = r"([a-z][a-z0-9]+:)[/\\](?!/)"  # pathlib makes one slash of two
_PASSWORD = r"(?<=://)[^/\s]*:[^/\s]*@"
_QUERY = r"""(://[^\s?]*)\?[^\s=]*=[^\s'"]*"""  # with no "=", a "?" is part of a glob

_READ_SIZE = 1 << 22  # bytes for each request
_REQUESTS_AT_ONCE = 16
_COPY_SECONDS = 3600
_COPY_POLL_SECONDS = 0.5
# The details of a file that change with its content, as the different stores name them.
_VERSION_KEYS = ("ETag", "etag", "generation", "blob_id", "mtime", "created")


def is_url(path: str) -> bool:
    return re.match(_URL, path) is not None


def is_stream(path: str) -> bool:
    """Tell what can be written to but not replaced: a pipe, a device or an open descriptor."""
    is_special = os.path.exists(path) and not os.path.isfile(path)
    return is_special or path.startswith(("/dev/std", "/dev/fd/", "/proc/"))


def location(name: str | os.PathLike[str]) -> str:
    """Turn what a user named into a path or a URL."""
    path = os.fsdecode(name).removeprefix("file://")
    if is_url(path):
        return path.replace(os.sep, "/")  # which `os.path.join` needs on Windows
    if (match := re.match(_URL_FROM_PATHLIB, path)) and not os.path.lexists(match[1]):
        raise ValueError(
            f"{path!r} looks like a URL that lost a slash in a Path: pass it as a str, "
            f"or write './{path}' for a local folder"
        )
    return path


def redacted(text: str) -> str:
    """Drop the password and the query, which may be a signature, from each URL in `text`."""
    return re.sub(_QUERY, r"\1", re.sub(_PASSWORD, "", text))


def store_of(path: str) -> Disk | ObjectStore:
    return ObjectStore(path) if is_url(path) else Disk()


class Disk:
    """This machine's file system. Its docstrings hold for `ObjectStore` too."""

    def join(self, folder: str, *names: str) -> str:
        return os.path.join(folder, *names)

    def split(self, path: str) -> tuple[str, str]:
        return os.path.split(path)

    def resolve(self, path: str) -> str:
        """Return the file's own path, free of links and of the working folder."""
        return os.path.realpath(path)

    def exists(self, path: str) -> bool:
        try:
            os.stat(path)  # `os.path.exists` would take a failing disk for a missing file
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def names(self, folder: str) -> list[str]:
        """List a folder. One that is missing is empty."""
        return os.listdir(folder) if self.exists(folder) else []

    def size(self, path: str) -> int:
        return os.path.getsize(path)

    def stamp(self, path: str) -> list[int | str]:
        """Return data that changes when the file is written again. It is empty if none does."""
        status = os.stat(path)
        return [status.st_size, status.st_mtime_ns]

    def open(self, path: str) -> io.BufferedReader:
        return open(path, "rb")

    def read(self, path: str) -> bytes:
        with open(path, "rb") as file:
            return file.read()

    @contextmanager
    def create(self, path: str, *, seekable: bool = False) -> Iterator[BinaryIO]:
        """Open a new file, which is safely stored when the block ends without an error."""
        with open(path, "wb") as file:
            yield file
            file.flush()
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                os.fsync(file.fileno())

    def write(self, path: str, data: bytes) -> None:
        """Replace a file's content in one step."""
        with self.replacing(path) as file:
            file.write(data)

    @contextmanager
    def replacing(self, path: str) -> Iterator[BinaryIO]:
        """Yield a file that takes the name `path` only if the block ends without an error."""
        folder, name = os.path.split(path)
        temporary = os.path.join(folder, f".{name[:40]}.{os.urandom(6).hex()}.partial")
        try:
            with self.create(temporary) as file:
                if self.exists(path):
                    shutil.copymode(path, temporary)
                yield file
            os.replace(temporary, path)
        except BaseException as error:
            with suppress(OSError):
                os.unlink(temporary)
            if isinstance(error, OSError) and error.errno and error.filename in (None, temporary):
                raise OSError(error.errno, error.strerror, path) from None
            raise

    def copy(self, source: str, target: str) -> None:
        """Give `target` the content of `source` in one step. The caller is its only writer."""
        source = os.path.realpath(source)
        with suppress(OSError):  # a name that is free needs no temporary file
            os.link(source, target)
            return
        if self.exists(target) and os.path.samefile(source, target):
            return  # which matters on Windows, where a mapped file cannot be replaced
        folder, name = os.path.split(target)
        temporary = os.path.join(folder, f".{name[-80:]}.partial")
        self.remove(temporary)  # a killed run may have left it
        try:
            try:
                os.link(source, temporary)
            except OSError:  # the file system has no hard links, or the names are on two
                with open(source, "rb") as original, self.create(temporary) as copy:
                    shutil.copyfileobj(original, copy)
                with suppress(OSError):
                    shutil.copystat(source, temporary)
            os.replace(temporary, target)
        except OSError as error:
            with suppress(OSError):
                os.unlink(temporary)
            if not (os.path.isfile(target) and filecmp.cmp(source, target, shallow=False)):
                raise OSError(error.errno, error.strerror, target) from None

    def make_folder(self, path: str) -> None:
        """Make a folder and those above it, if the store has folders."""
        os.makedirs(path, exist_ok=True)

    def remove(self, path: str) -> None:
        """Remove a file, or a folder with all that it holds, if it is there."""
        with suppress(FileNotFoundError):
            if stat.S_ISDIR(os.lstat(path).st_mode):
                shutil.rmtree(path)
            else:
                os.unlink(path)

    def each(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Map a function that works on this store. No call is still running when this ends."""
        return list(map(function, items))


class ObjectStore:
    """A store with no folders, links or locks, which writes or copies an object in one step."""

    def __init__(self, url: str) -> None:
        shown = redacted(url)
        if "::" in shown:
            raise ValueError(f"{shown} is a chain of URLs: name the file in its own store")
        fsspec = require("fsspec", "stores", f"the URL {shown}")
        try:
            with fork_waits:  # fsspec imports the store's own package now
                # Other processes write here too, so no listing may be remembered.
                self._system = fsspec.core.url_to_fs(url, use_listings_cache=False)[0]
        except (ValueError, ImportError) as error:
            kind = ImportError if isinstance(error, ImportError) else ValueError
            raise kind(f"{shown}: {redacted(str(error))}") from None

    def _call(self, operation: str, url: str, *args: Any, **options: Any) -> Any:
        with _as_os_error(url):
            return getattr(self._system, operation)(self._key(url), *args, **options)

    def _key(self, url: str) -> str:
        return str(self._system._strip_protocol(url))

    def find(self, url: str) -> dict[str, int]:
        """Return the size of each file that a file's URL, a folder's or a glob names."""
        shown = redacted(url)
        if re.search(r"[*?\[]", shown) and not self.exists(url):
            root = re.split(r"[^/]*[*?\[]", url, maxsplit=1)[0]
            matches = self._call("glob", url, detail=True)
        else:
            root, matches = url, {self._key(url): (details := self._call("info", url))}
            if details["type"] != "directory":
                return {url: _size(url, details)}
        files = {}
        for key, details in matches.items():
            if details["type"] != "directory":
                files[key] = details
            else:
                with _as_os_error(url):
                    files |= self._system.find(key, detail=True)
        # A key may lack the host or the account, so each URL is made from the one that was given.
        prefix, wants_hidden = self._key(root).strip("/"), "/." in f"/{url.removeprefix(root)}"
        sizes = {}
        for key in sorted(files, key=lambda key: key.split("/")):
            name = key.lstrip("/").removeprefix(prefix).lstrip("/")
            is_folder_mark = key.endswith("/")
            if not is_folder_mark and (wants_hidden or "/." not in f"/{name}"):
                sizes[self.join(root, name)] = _size(self.join(root, name), files[key])
        return sizes

    def join(self, folder: str, *names: str) -> str:
        return "/".join([folder.removesuffix("/"), *names])

    def split(self, path: str) -> tuple[str, str]:
        folder, _, name = path.rpartition("/")
        return f"{folder}/", name

    def resolve(self, path: str) -> str:
        return path

    def _type(self, path: str) -> str | None:
        try:  # fsspec's `exists` would take a failed request for a missing file
            return str(self._call("info", path)["type"])
        except FileNotFoundError:
            return None

    def exists(self, path: str) -> bool:
        return self._type(path) is not None

    def is_file(self, path: str) -> bool:
        return self._type(path) == "file"

    def is_folder(self, path: str) -> bool:
        return self._type(path) == "directory"

    def names(self, folder: str) -> list[str]:
        try:
            keys = self._call("ls", folder, detail=False)
        except FileNotFoundError:
            return []
        own = self._key(folder).strip("/")
        return [key.rstrip("/").rpartition("/")[2] for key in keys if key.strip("/") != own]

    def size(self, path: str) -> int:
        return _size(path, self._call("info", path))

    def stamp(self, path: str) -> list[int | str]:
        details = self._call("info", path)
        versions = [str(details[key]) for key in _VERSION_KEYS if details.get(key)]
        return [details["size"], *versions] if versions else []

    def open(self, path: str) -> io.BufferedReader:
        file = self._call("open", path, "rb", cache_type="none")  # or it would read far ahead
        if isinstance(file, io.BytesIO):  # all readers of the memory store get the same object
            file = io.BytesIO(file.getvalue())
        return io.BufferedReader(_RemoteFile(path, file), _READ_SIZE)

    def read(self, path: str) -> bytes:
        return bytes(self._call("cat_file", path))

    @contextmanager
    def create(self, path: str, *, seekable: bool = False) -> Iterator[BinaryIO]:
        if seekable:
            with tempfile.TemporaryFile() as spool:
                yield cast(BinaryIO, spool)
                spool.seek(0)
                with self.create(path) as upload:
                    shutil.copyfileobj(spool, upload, _READ_SIZE)
            return
        file = self._call("open", path, "wb")
        try:
            yield cast(BinaryIO, _RemoteFile(path, file))
            with _as_os_error(path):
                file.close()
        except BaseException:
            with suppress(Exception):  # the parts of an upload are billed until it is given up
                file.discard()
                file.closed = True  # or collecting the file would send it after all
            raise

    def write(self, path: str, data: bytes) -> None:
        self._call("pipe_file", path, data)

    @contextmanager
    def replacing(self, path: str) -> Iterator[BinaryIO]:
        content = io.BytesIO()
        yield content
        self.write(path, content.getvalue())

    def copy(self, source: str, target: str) -> None:
        size, deadline = self.size(source), time.monotonic() + _COPY_SECONDS
        self._call("cp_file", source, self._key(target))
        # Azure only starts a copy. Until it ends, the target is empty and needs its source.
        while self.size(target) != size:
            if time.monotonic() > deadline:
                raise OSError(errno.ETIMEDOUT, "The store did not finish a copy", redacted(target))
            time.sleep(_COPY_POLL_SECONDS)

    def make_folder(self, path: str) -> None:
        """Do nothing. fsspec would make a bucket of a mistyped name."""

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError), _as_os_error(path):
            key = self._key(path)
            keys = self._system.find(key) if self.is_folder(path) else [key]
            self.each(self._system.rm_file, keys)  # `rm` would read a name as a pattern

    def each(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        if not self._system.async_impl:  # the other clients need not be safe across threads
            return list(map(function, items))
        pool = futures.ThreadPoolExecutor(_REQUESTS_AT_ONCE)
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(cancel_futures=True)


def _size(url: str, details: dict[str, Any]) -> int:
    if details["size"] is None:
        raise OSError(f"{redacted(url)}: the store does not tell its size, so download it first")
    return int(details["size"])


@contextmanager
def _as_os_error(url: str) -> Iterator[None]:
    """Turn an error of a store's client into an `OSError` that names the URL and no secret."""
    try:
        yield
    except FileNotFoundError:
        problem = "No such file, folder or bucket"
        raise FileNotFoundError(errno.ENOENT, problem, redacted(url)) from None
    except MemoryError:
        raise
    except Exception as error:
        code = errno.EACCES if isinstance(error, PermissionError) else errno.EIO
        problem = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise OSError(code, redacted(problem), redacted(url)) from None


class _RemoteFile(io.RawIOBase):
    """One of fsspec's files, whose errors go through `_as_os_error`."""

    def __init__(self, url: str, file: Any) -> None:
        self.name, self._file = redacted(url), file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with _as_os_error(self.name):
            self._file.seek(offset, whence)
            return int(self._file.tell())

    def readall(self) -> bytes:
        with _as_os_error(self.name):
            return bytes(self._file.read())

    def readinto(self, buffer: Any) -> int:
        with _as_os_error(self.name):
            count = int(self._file.readinto(buffer))
            if not count and self._file.tell() < (getattr(self._file, "size", None) or 0):
                raise EOFError("The file became shorter while it was read")
            return count

    def write(self, data: Any) -> int:
        with _as_os_error(self.name):
            return int(self._file.write(data))
