"""Writing several files so that a failure or a kill loses nothing, and no mix passes for whole.

A run writes into a hidden work folder beside its output, which it locks. Then it publishes:

1. Each old file is copied to `old/`. On a disk a copy is a hard link.
2. A journal lists the names that will change.
3. The main file, without which no program uses the others, is removed. The others are replaced.
4. The new main file is put in place, and the journal is removed.

After an error, and in the next run after a kill, steps 3 and 4 are done with the files of `old/`.
"""

from __future__ import annotations

import errno
import json
import os
import shutil
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

import filelock

from .._util.threads import start_thread
from .model_files import WORK_SUFFIX
from .overwriting import refuse_weights
from .stores import ObjectStore, is_stream, is_url, location, redacted, store_of

RENEW_SECONDS = 2.0
DEAD_SECONDS = 20.0
_OLD, _STAGED, _KEPT, _JOURNAL, _LOCK = "old", "staged", "kept", "journal", "lock"
_LONGEST_NAME = 40  # characters of the output's name in that of its work folder
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def write_files(files: Mapping[str, bytes | None]) -> None:
    """Write files together, and remove those whose content is None. Links are replaced.

    The first is the main file. The rest are in its folder or below, which is made if need be.
    """
    paths = list(map(location, files))
    store = store_of(paths[0])
    folder = store.split(paths[0])[0]
    names = [path.removeprefix(folder).lstrip("/\\") for path in paths]
    store.each(refuse_weights, paths)
    with open_output(paths[0], whole_folder=True, follow_links=False) as output:
        staged: dict[str, str | None] = dict.fromkeys(names)
        for name, data in zip(names, files.values(), strict=True):
            if data is not None:
                staged[name] = path = output.stage(name)
                with store.create(path) as file:
                    file.write(data)
        output.publish(staged)


def recover(folder: str | os.PathLike[str]) -> None:
    """Put back the old files of a folder, if a run was killed while it published an export."""
    path = location(folder)
    store = store_of(path)
    for name in store.names(path) if store.is_folder(path) else ():
        if name.endswith(WORK_SUFFIX) and store.exists(store.join(path, name, _JOURNAL)):
            main = store.join(path, name[1:].removesuffix(WORK_SUFFIX))
            with open_output(main, follow_links=False):
                pass


@contextmanager
def open_output(
    main: str, *, whole_folder: bool = False, follow_links: bool = True
) -> Iterator[Output]:
    """Become the one writer of `main` and the files that go with it.

    With `whole_folder`, the output is the folder of `main`, which is made if it is missing.
    """
    output = Output(main, follow_links)
    store = output.store
    shown = redacted((store.split(main)[0] or ".") if whole_folder else main)
    is_new_folder = whole_folder and not store.is_folder(output.folder)
    succeeded = False
    try:
        if is_new_folder:
            store.make_folder(output.folder)
        lock = _lease if isinstance(store, ObjectStore) else _file_lock
        with lock(output.work, shown) as output.check_lock:
            output.restore()
            output.clear(keep_finished=True)
            try:
                yield output
                succeeded = True
            finally:
                with suppress(OSError):  # what is left does no harm, and the next run clears it
                    output.clear(keep_finished=not succeeded)
    except OSError as error:
        is_unnamed = error.filename is None and error.errno in _DISK_ERRORS
        if is_unnamed or (error.errno and WORK_SUFFIX in str(error.filename)):
            raise OSError(error.errno, error.strerror, shown) from None
        raise
    finally:
        _remove_if_empty(output.kept)
        _remove_if_empty(output.work)
        if is_new_folder:
            _remove_if_empty(output.folder)


class Output:
    """The files that change together with the file `main`, named relative to its folder."""

    def __init__(self, main: str, follow_links: bool) -> None:
        self.store = store = store_of(main)
        folder, self._main = store.split(main)
        self.folder = store.resolve(folder)
        self._follow_links = follow_links
        home, name = store.split(self._target(self._main))
        if len(name) > _LONGEST_NAME:
            name = f"{name[:_LONGEST_NAME]}-{zlib.crc32(os.fsencode(name)):08x}"
        self.work = store.join(home, f".{name}{WORK_SUFFIX}")
        self.kept = store.join(self.work, _KEPT)  # for finished work, which outlasts a failure
        self._journal = store.join(self.work, _JOURNAL)
        self.check_lock: Callable[[], None] = lambda: None

    def path(self, name: str) -> str:
        return self.store.join(self.folder, name)

    def scratch(self, name: str) -> str:
        """Return a path that is removed when the run ends."""
        make_shared_folder(staged := self.store.join(self.work, _STAGED))
        return self._with_folder(self.store.join(staged, name))

    def stage(self, name: str) -> str:
        """Return where to write the new content of `name`."""
        return self.path(name) if is_stream(self.path(name)) else self.scratch(name)

    def publish(self, files: Mapping[str, str | None]) -> None:
        """Give each name the content of the path beside it, or remove it if that is None."""
        new = {name: path for name, path in files.items() if path != self.path(name)}
        self.check_lock()
        self.store.each(lambda name: self._keep_old(name, new[name]), new)
        self.check_lock()
        try:
            self.store.write(self._journal, json.dumps(list(new)).encode())
            self._switch(new)
        except BaseException:
            with suppress(OSError):  # the journal then stays, for the next run
                self.restore()
            raise

    def restore(self) -> None:
        """Put the old files back, if publishing was begun and did not end."""
        if self.store.exists(self._journal):
            self.check_lock()
            old = {name: self.store.join(self.work, _OLD, name) for name in self._read_journal()}
            self._switch({name: p if self.store.exists(p) else None for name, p in old.items()})

    def clear(self, *, keep_finished: bool) -> None:
        """Empty the work folder, unless it holds old files that have yet to be put back."""
        self.check_lock()
        if not self.store.exists(self._journal):
            for name in self.store.names(self.work):
                if not name.startswith(_LOCK) and not (keep_finished and name == _KEPT):
                    self.store.remove(self.store.join(self.work, name))

    def _target(self, name: str) -> str:
        return self.store.resolve(self.path(name)) if self._follow_links else self.path(name)

    def _with_folder(self, path: str) -> str:
        self.store.make_folder(self.store.split(path)[0])
        return path

    def _keep_old(self, name: str, new: str | None) -> None:
        path = self.path(name)
        if self.store.exists(path):
            self.store.copy(path, self._with_folder(self.store.join(self.work, _OLD, name)))
            if new is not None and not is_url(path):
                shutil.copymode(path, new)

    def _read_journal(self) -> list[str]:
        with suppress(ValueError, TypeError, RecursionError):
            names = list(json.loads(self.store.read(self._journal)))
            if all(map(_stays_inside, names)):
                return names
        raise ValueError(
            f"{redacted(self._journal)} is damaged: take the files that you need from its "
            "folder, and delete that"
        )

    def _switch(self, files: Mapping[str, str | None]) -> None:
        """Make each name hold its file. This may be stopped at any point, and done again."""

        def put(name: str) -> None:
            if (source := files[name]) is None:
                self.store.remove(self._target(name))
            else:
                self.store.copy(source, self._with_folder(self._target(name)))

        # This order is the guarantee: while the other files are a mix, there is no main file.
        others = sorted(files.keys() - {self._main})
        if others and self._main in files:
            self.store.remove(self._target(self._main))
        self.store.each(put, others)
        if self._main in files:
            put(self._main)
        self.store.remove(self._journal)


def make_shared_folder(path: str) -> None:
    """Make a folder with its parent's permissions, since workers may run as another user."""
    if not is_url(path) and not os.path.isdir(path):
        os.makedirs(path, exist_ok=True)
        with suppress(OSError):
            shutil.copymode(os.path.dirname(path), path)


def _stays_inside(name: str) -> bool:
    parts = os.fspath(name).replace("\\", "/").split("/")
    return not os.path.isabs(name) and not {"", ".", ".."} & set(parts)


def _remove_if_empty(folder: str) -> None:
    if not is_url(folder):  # in an object store, a folder is gone with its last file
        with suppress(OSError):
            os.rmdir(folder)


# ---- One writer at a time ----
#
# Both locks yield a function that raises an error if the lock has been lost.


def _busy(output: str) -> OSError:
    problem = "Another run is writing here: wait for it to end, or name another output"
    return OSError(errno.EBUSY, problem, output)


@contextmanager
def _file_lock(work: str, output: str) -> Iterator[Callable[[], None]]:
    """Take a lock that the system gives back when the process ends, however it ends."""
    os.stat(os.path.dirname(work))  # a mistyped folder is an error, and is not made
    make_shared_folder(work)
    path = os.path.join(work, _LOCK)
    try:
        held = filelock.FileLock(path).acquire(blocking=False)
    except filelock.Timeout:
        raise _busy(output) from None
    with held:
        try:
            yield lambda: None
        finally:
            if os.name == "posix":  # on Windows, filelock removes the file
                with suppress(OSError):
                    os.unlink(path)


@contextmanager
def _lease(work: str, output: str) -> Iterator[Callable[[], None]]:
    """Keep rewriting a small object, the lease, since an object store has no locks.

    A newcomer watches any lease that it finds: if it changes the writer is alive, and if not the
    writer was killed. No clocks are compared, so machines need not agree on the time.
    """
    store = ObjectStore(work)
    own = store.join(work, f"{_LOCK}-{os.urandom(8).hex()}")
    ended = threading.Event()

    def leases() -> list[str]:
        return [store.join(work, name) for name in store.names(work) if name.startswith(_LOCK)]

    def renew() -> None:
        while not ended.wait(RENEW_SECONDS):
            with suppress(OSError):
                if store.exists(own):  # otherwise a newcomer took this run for dead
                    store.write(own, os.urandom(8))

    def check() -> None:
        if leases() != [own]:
            raise OSError(errno.EBUSY, "Another run took over this output", output)

    for other in leases():
        with suppress(FileNotFoundError):  # its writer has ended
            first, deadline = store.read(other), time.monotonic() + DEAD_SECONDS
            while time.monotonic() < deadline:
                time.sleep(RENEW_SECONDS / 2)
                if store.read(other) != first:
                    raise _busy(output)
            store.remove(other)
    renewer = None
    try:
        store.write(own, os.urandom(8))
        if leases() != [own]:  # two runs began at the same moment
            raise _busy(output)
        if (renewer := start_thread(renew)) is None:
            raise OSError(errno.EAGAIN, "Cannot start the thread that keeps the lock", output)
        yield check
    finally:
        ended.set()
        if renewer:
            renewer.join()
        with suppress(OSError):
            store.remove(own)
