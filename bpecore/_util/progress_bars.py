"""Progress bars on standard error, with rate and time left."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Protocol

from . import fork_waits, import_on_use
from .arguments import switch

if TYPE_CHECKING:
    import tqdm
else:
    import_on_use(globals(), "tqdm")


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

    # All of tqdm's bars share one lock, which a forked child must not find taken.
    class Shown(tqdm.tqdm):  # type: ignore[type-arg]
        monitor_interval = 0  # the monitor is a thread that would outlive the call

        def update(self, n: float = 1) -> bool | None:
            with fork_waits:
                return super().update(n)

        def close(self) -> None:
            with fork_waits:
                super().close()

    # In a terminal that gives its size as 0, as in many containers, tqdm would show nothing.
    columns = 80
    with suppress(OSError, ValueError, AttributeError):
        columns = os.get_terminal_size(sys.stderr.fileno()).columns or columns
    shape: dict[str, Any] = {"ncols": columns - 1, "nrows": 24}
    with fork_waits:
        shown = Shown(total=total, unit=unit, desc=label, unit_scale=True, miniters=1, **shape)
    with shown:
        yield shown
