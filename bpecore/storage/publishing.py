"""Publishing several files at once, so that a reader finds all the old ones or all the new.

A run writes only into a hidden work folder beside its output, which it locks. To publish, it
gives each old file a second name in `old/`, lists the names that will change in a journal, and
switches them. While the journal exists, the next run can finish the switch or undo it.

No system call renames two files, so the switch has three steps. Each name becomes a symbolic link
through `current`, which leads to `old/`. One rename turns `current` to `new/`. Then each link
becomes a plain file again. Only that one rename changes what any name holds.

Windows and object stores have no such links, so there the files are replaced one by one.
Meanwhile the *guards*, such as an index, are absent or hold a stand-in, so that no program takes
the mix for a dataset, and `published` leads bpecore's readers to `old/`.
"""

from __future__ import annotations

import errno
import json
import os
import shutil
import stat
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial

from .local import LocalStore
from .store import LOCK, WORK_SUFFIX
from .stores import location, store_of

_OLD, _NEW, _STAND_INS, _STAGED, _KEPT = "old", "new", "stand-ins", "staged", "kept"
_CURRENT, _JOURNAL = "current", "journal"
_LONGEST_NAME = 40  # characters of the output's name in that of its work folder
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
HAS_LINKS = sys.platform != "win32"


class Output:
    """The files that change together with the file `main`, named relative to its folder."""

    def __init__(self, main: str) -> None:
        self.store = store = store_of(main)
        self.folder = store.resolve(store.join(store.split(main)[0], ""))
        home, name = store.split(store.resolve(main))
        if len(name) > _LONGEST_NAME:
            name = f"{name[:_LONGEST_NAME]}-{zlib.crc32(os.fsencode(name)):08x}"
        self.work = store.join(home, f".{name}{WORK_SUFFIX}")
        self.kept = self._in_work(_KEPT)  # a folder for finished work, which outlasts a failure
        self.check_lock: Callable[[], None] = lambda: None

    def path(self, name: str) -> str:
        return self.store.join(self.folder, name)

    def old_name(self, name: str) -> str:
        """Say where a stand-in finds an old file, relative to the output's folder."""
        return f"{self.store.split(self.work)[1]}/{_OLD}/{name}"

    def scratch(self, name: str) -> str:
        """Return a path that is removed when the run ends."""
        return self._new_path(_STAGED, name)

    def stage(self, name: str) -> str:
        """Return where to write the new content of `name`."""
        path = self.path(name)
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe cannot be replaced
            return path
        return self.scratch(name)

    def publish(self, files: Mapping[str, str | None], guards: Mapping[str, bytes | None]) -> None:
        """Give each name the file at the path beside it, or remove it if that is None.

        `guards` are among those names, each with its stand-in or None.
        """
        self.check_lock()
        new = {name: path for name, path in files.items() if path != self.path(name)}
        names = list(new)
        guarded = [name for name in guards if name in new]
        self.store.each(lambda name: self._keep_old(name, new[name]), names)
        if self._start_links():
            for name, path in new.items():
                if path is not None:
                    self.store.duplicate(path, self._new_path(_NEW, name))
        else:
            for name in guarded:
                if (stand_in := guards[name]) is not None:
                    self.store.write(self._new_path(_STAND_INS, name), stand_in)
        self.check_lock()
        try:
            self.store.write(self._in_work(_JOURNAL), json.dumps([names, guarded]).encode())
            self._switch(_NEW, new, guarded)
        except BaseException:
            with suppress(OSError):  # the journal then stays, for the next run
                self.settle(_OLD)
            raise

    def settle(self, side: str | None = None) -> None:
        """End a switch that was begun, by default on the side that readers see now."""
        if journal := self._journal():
            self.check_lock()
            names, guards = journal
            side = side or self._current() or _OLD
            saved = self.store.each(partial(self._saved, side), names)
            self._switch(side, dict(zip(names, saved, strict=True)), guards)

    def clear(self, *, all_work: bool) -> None:
        """Empty the work folder, unless a switch still needs it."""
        self.check_lock()
        if self._journal():
            return
        for name in self.store.names(self.work):
            if not name.startswith(LOCK) and (all_work or name != _KEPT):
                self.store.remove(self._in_work(name))
        self.store.prune(self.kept)

    def readable(self) -> Callable[[str], str]:
        journal = self._journal()
        moved = set(journal[0]) if journal and not self._current() else set()
        return lambda name: self._in_work(_OLD, name) if name in moved else self.path(name)

    def _in_work(self, *names: str) -> str:
        return self.store.join(self.work, *names)

    def _new_path(self, side: str, name: str) -> str:
        path = self._in_work(side, name)
        self.store.make_folder(self.store.split(path)[0])
        return path

    def _saved(self, side: str, name: str) -> str | None:
        path = self._in_work(side, name)
        return path if self.store.exists(path) else None

    def _journal(self) -> tuple[list[str], list[str]] | None:
        path = self._in_work(_JOURNAL)
        if not self.store.exists(path):
            return None
        with suppress(ValueError, TypeError, RecursionError):
            names, guards = json.loads(self.store.read(path))
            if all(map(_stays_inside, [*names, *guards])):
                return names, guards
        raise ValueError(f"{path} is damaged: take the files that you need from its folder")

    def _keep_old(self, name: str, new: str | None) -> None:
        path = self.path(name)
        if not self.store.exists(path):
            self.store.make_folder(self.store.split(path)[0])
            return
        self.store.duplicate(path, self._new_path(_OLD, name))
        if new is not None and isinstance(self.store, LocalStore):
            shutil.copymode(path, new)

    def _start_links(self) -> bool:
        if not HAS_LINKS or not isinstance(self.store, LocalStore):
            return False
        try:
            os.symlink(_OLD, self._in_work(_CURRENT))
        except OSError:
            return False
        return True

    def _current(self) -> str | None:
        """Return the side that the links lead to, or None if this switch has no links."""
        if isinstance(self.store, LocalStore) and _CURRENT in self.store.names(self.work):
            return _NEW if os.readlink(self._in_work(_CURRENT)) == _NEW else _OLD
        return None

    def _switch(self, side: str, files: dict[str, str | None], guards: list[str]) -> None:
        """Make each name hold its file. This may be stopped and done again, to either side."""
        store = self.store
        targets = {name: store.resolve(self.path(name)) for name in files}
        if isinstance(store, LocalStore) and (current := self._current()):
            if current != side:
                for name, target in targets.items():
                    store.place_link(self._in_work(_CURRENT, name), target, self.work)
                store.place_link(self._in_work(side), self._in_work(_CURRENT), self.work)
            files = {name: path for name, path in files.items() if _is_link(targets[name])}
        else:
            for name in guards:
                self._put(self._saved(_STAND_INS, name), targets[name])
        for names in files.keys() - guards, files.keys() & guards:
            store.each(lambda name: self._put(files[name], targets[name]), sorted(names))
        store.remove(self._in_work(_JOURNAL))

    def _put(self, source: str | None, target: str) -> None:
        if source is not None:
            self.store.place(source, target, self.work)
        elif not self.store.is_folder(target):
            self.store.remove(target)


def _is_link(path: str) -> bool:
    try:
        return stat.S_ISLNK(os.lstat(path).st_mode)
    except FileNotFoundError:
        return False


def _stays_inside(name: str) -> bool:
    return not (os.path.isabs(name) or ".." in name.replace("\\", "/").split("/"))


@contextmanager
def open_output(main: str, *, whole_folder: bool = False) -> Iterator[Output]:
    """Become the one writer of `main` and the files that go with it.

    With `whole_folder`, the output is the folder of `main`, which is made if it is missing.
    """
    output = Output(main)
    store = output.store
    shown = (store.split(main)[0] or ".") if whole_folder else main
    new_folder = whole_folder and not store.is_folder(output.folder)
    succeeded = False
    try:
        if new_folder:
            store.make_folder(output.folder)
        with store.lock(output.work, shown) as output.check_lock:
            output.settle()
            output.clear(all_work=False)
            try:
                yield output
                succeeded = True
            finally:
                with suppress(OSError):  # what is left does no harm, and the next run clears it
                    output.clear(all_work=succeeded)
    except OSError as error:
        if error.filename is None and error.errno in _DISK_ERRORS:
            raise OSError(error.errno, error.strerror, shown) from None
        if error.errno and WORK_SUFFIX in str(error.filename):
            raise OSError(error.errno, error.strerror, shown) from None
        raise
    finally:
        if new_folder and not succeeded:
            store.prune(output.folder)


def published(main: str) -> Callable[[str], str]:
    """Return a function from the name of a file that goes with `main` to the path to read."""
    return Output(main).readable()


def write_files(files: Mapping[str, bytes | None]) -> None:
    """Write files together, and remove those whose content is None.

    The first is the main one, without which no reader uses the rest. They are in its folder or
    below, and that folder is made if it is missing.
    """
    main, *others = map(location, files)
    store = store_of(main)
    folder, main_name = store.split(main)
    names = [main_name, *(path.removeprefix(folder).lstrip("/\\") for path in others)]
    with open_output(main, whole_folder=True) as output:
        staged: dict[str, str | None] = dict.fromkeys(names)
        for name, data in zip(names, files.values(), strict=True):
            if data is not None:
                staged[name] = path = output.stage(name)
                with store.create(path) as file:
                    file.write(data)
        output.publish(staged, guards={main_name: None})
