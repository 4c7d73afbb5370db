"""Where files live: on this machine's file system, or in an object store that a URL names.

A path is a string either way. `store_of(path)` gives the few operations that both can do.
"""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from .._util import import_on_use
from .store import Store

if TYPE_CHECKING:
    from . import local, remote
else:
    import_on_use(globals(), ".local", ".remote")

_URL = r"(\w+::)*[A-Za-z][A-Za-z0-9+.-]+://"  # one letter before a colon is a drive on Windows
_URL_FROM_PATHLIB = r"([a-z][a-z0-9]+:)[/\\](?!/)"  # pathlib makes one slash of two


def is_url(path: str) -> bool:
    return re.match(_URL, path) is not None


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


def store_of(path: str) -> Store:
    return remote.RemoteStore(path) if is_url(path) else local.LocalStore()
