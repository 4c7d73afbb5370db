"""Progress bars on standard error, with rate and time left."""

from __future__ import annotations

import os
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar, Protocol

from . import import_module
from .arguments import switch


class Bar(Protocol):
    def update(self, n: int, /) -> object: ...


class _Hidden:
    def update(self, n: int, /) -> None:
        """Show nothing."""


@contextmanager
def bar(enabled: bool, total: int | None, unit: str, label: str) -> Iterator[Bar]:
    """Yield a bar that counts up to `total`, which is None if unknown. Bytes have the unit "B"."""
    if not switch("progress", enabled):
        yield _Hidden()
        return

    # tqdm's bars share one lock, which a child that is forked while we draw would find taken for
    # ever. So this bar has a lock of its own, and a list of bars of its own for that to guard.
    class Shown(import_module("tqdm").tqdm):  # type: ignore[misc]
        monitor_interval = 0  # the monitor is a thread that would outlive the call
        _lock = threading.RLock()
        _instances: ClassVar[weakref.WeakSet[object]] = weakref.WeakSet()

    # In a terminal that gives its size as 0, as in many containers, tqdm would show nothing.
    columns = 80
    with suppress(OSError, ValueError, AttributeError):
        columns = os.get_terminal_size(sys.stderr.fileno()).columns or columns
    shape: dict[str, Any] = {"ncols": columns - 1, "nrows": 24}
    with Shown(total=total, unit=unit, desc=label, unit_scale=True, miniters=1, **shape) as shown:
        yield shown
