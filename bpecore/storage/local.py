"""The store of this machine's own file system. `stores.Store` says what each operation does."""

from __future__ import annotations

import errno
import filecmp
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from .._util.warning import warn
from .store import LOCK, WORK_SUFFIX, R, T, busy

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

# The system's locks belong to a process, so its threads are told apart here. A key holds the
# process id, since a forked child inherits this table but none of the locks.
_holders: dict[tuple[int, str], object] = {}
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


class LocalStore:
    def join(self, folder: str, *names: str) -> str:
        return os.path.join(folder, *names)

    def split(self, path: str) -> tuple[str, str]:
        return os.path.split(path)

    def resolve(self, path: str) -> str:
        """Follow the user's links, but none that stands in for a file while it is published."""
        with suppress(FileNotFoundError):
            os.stat(path)  # refuses a loop of links
        while os.path.islink(path) and WORK_SUFFIX not in (link := os.readlink(path)):
            path = os.path.join(os.path.dirname(path), link)
        folder, name = os.path.split(path)
        return os.path.join(os.path.realpath(folder), name)

    def exists(self, path: str) -> bool:
        try:
            os.stat(path)  # `os.path.exists` would take a failing disk for a missing file
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def names(self, folder: str) -> list[str]:
        try:
            return os.listdir(folder)
        except FileNotFoundError:
            return []

    def size(self, path: str) -> int:
        return os.path.getsize(path)

    def stamp(self, path: str) -> list[int | str]:
        status = os.stat(path)
        return [status.st_size, status.st_mtime_ns]

    def open(self, path: str) -> BinaryIO:
        return open(path, "rb")

    def read(self, path: str) -> bytes:
        with open(path, "rb") as file:
            return file.read()

    @contextmanager
    def create(self, path: str, *, seekable: bool = False) -> Iterator[BinaryIO]:
        with open(path, "wb") as file:
            yield file
            file.flush()
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                os.fsync(file.fileno())

    def write(self, path: str, data: bytes) -> None:
        with self.replacing(path) as file:
            file.write(data)

    @contextmanager
    def replacing(self, name: str) -> Iterator[BinaryIO]:
        """Yield a file that takes this name only if the block ends without an error."""
        try:
            mode = os.stat(name).st_mode
        except FileNotFoundError:
            mode = None
        if mode is not None and not stat.S_ISREG(mode):  # a pipe or a device cannot be replaced
            with open(name, "wb") as file:
                yield file
            return
        target = self.resolve(name)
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

    def duplicate(self, source: str, target: str) -> None:
        try:
            os.link(os.path.realpath(source), target)
        except FileExistsError:
            raise
        except OSError:  # the file system has no hard links, or the names are on different ones
            with open(source, "rb") as original, self.create(target) as copy:
                shutil.copyfileobj(original, copy)
            with suppress(OSError):
                shutil.copystat(source, target)

    def place(self, source: str, target: str, work: str) -> None:
        spare = self._spare_name(target, work)
        self.duplicate(source, spare)
        try:
            os.replace(spare, target)
        except OSError:
            # Windows cannot replace a mapped file, which is no matter if it is right already.
            if not _is_copy(target, source):
                raise

    def place_link(self, source: str, target: str, work: str) -> None:
        """Make `target` a symbolic link to `source` in one step."""
        spare = self._spare_name(target, work)
        os.symlink(os.path.relpath(source, os.path.dirname(target)), spare)
        os.replace(spare, target)

    def _spare_name(self, target: str, work: str) -> str:
        """Return an unused name from which a file can be renamed to `target`."""
        folder = os.path.dirname(target)
        if os.stat(folder).st_dev == os.stat(work).st_dev:
            folder = work
        return os.path.join(folder, f".{os.urandom(6).hex()}.partial")

    def make_folder(self, path: str) -> None:
        if os.path.isdir(path):
            return
        os.makedirs(path, exist_ok=True)
        if WORK_SUFFIX in path:
            _share_like_parent(path)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            if stat.S_ISDIR(os.lstat(path).st_mode):
                shutil.rmtree(path)
            else:
                os.unlink(path)

    def prune(self, folder: str) -> None:
        with suppress(OSError):
            os.rmdir(folder)

    def each(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return list(map(function, items))

    @contextmanager
    def lock(self, work: str, output: str) -> Iterator[Callable[[], None]]:
        """Take a lock that the system gives back when the process ends, however it ends."""
        key, claim = (os.getpid(), work), object()
        if _holders.setdefault(key, claim) is not claim:
            raise busy(output)
        try:
            with _locked_file(work, output):
                yield lambda: None
        finally:
            self.prune(work)
            del _holders[key]


def _is_copy(path: str, original: str) -> bool:
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    return os.path.samefile(path, original) or filecmp.cmp(path, original, shallow=False)


def _share_like_parent(folder: str) -> None:
    """Let whoever may write the output write here too, as workers may run as another user."""
    with suppress(OSError):
        shutil.copymode(os.path.dirname(folder), folder)


@contextmanager
def _locked_file(work: str, output: str) -> Iterator[None]:
    path = os.path.join(work, LOCK)
    while (file := _try_to_lock(path, output)) is None:
        pass
    try:
        yield
    finally:
        # Windows cannot remove an open file. Elsewhere the name must go while the lock is held.
        if sys.platform == "win32":
            file.close()
        with suppress(OSError):
            os.unlink(path)
        file.close()


def _try_to_lock(path: str, output: str) -> BinaryIO | None:
    """Return the locked file, or None if its last holder removed it meanwhile."""
    work = os.path.dirname(path)
    with suppress(FileExistsError):
        os.mkdir(work)
        _share_like_parent(work)
    try:
        file = open(path, "ab")  # noqa: SIM115 - it stays open as long as the lock is held
    except FileNotFoundError:
        if os.path.islink(work):  # which leads nowhere, and would do so on every try
            raise
        return None
    try:
        _lock(file, output)
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                return file
    except BaseException:
        file.close()
        raise
    file.close()
    return None


def _lock(file: BinaryIO, output: str) -> None:
    try:
        if sys.platform == "win32":
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            # Unlike `flock`, this is not inherited by forked workers, which may outlive a kill.
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        raise busy(output) from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        warn(f"the file system of {output} has no locks: make sure that no other run writes there")
