"""Progress bars on standard error, with rate and time left."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class Bar(Protocol):
    def update(self, n: int, /) -> object: ...


class _Hidden:
    def update(self, n: int, /) -> None:
        """Show nothing."""


@contextmanager
def bar(enabled: bool, total: int | None, unit: str, label: str) -> Iterator[Bar]:
    """Yield a bar that counts up to `total`, which is None if unknown. Bytes have the unit "B"."""
    if not enabled:
        yield _Hidden()
        return
    from tqdm import tqdm

    class Shown(tqdm):  # type: ignore[type-arg]
        monitor_interval = 0  # the monitor is a thread that would outlive the call

    with Shown(total=total, unit=unit, desc=label, unit_scale=True, miniters=1) as shown:
        yield shown
