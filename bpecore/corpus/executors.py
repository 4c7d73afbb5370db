"""Running tasks on someone else's executor: a process pool, or a cluster."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from .._util.warning import warn
from . import Part

R = TypeVar("R")
_IN_FLIGHT = 256  # bounds the results that can pile up in the driver


class Stop(NamedTuple):
    """Ends running tasks on the driver's machine, which `Future.cancel` cannot do.

    Without it, Ctrl-C would wait in the pool's `shutdown` for each task to read to its end.
    """

    path: str

    def check(self, _bytes_read: int = 0) -> None:
        if os.path.exists(self.path):
            raise CancelledError


def usable(executor: Any, parts: Sequence[Part]) -> Executor | None:
    """Return the executor to use for `parts`, or None if only this process can read them."""
    if hasattr(executor, "get_executor"):  # a Dask client
        executor = executor.get_executor()
    if not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    if parts and all(part.size is not None for part in parts):
        return executor  # type: ignore[no-any-return]
    warn("the executor is not used: its workers can read only files")
    return None


def task_size(parts: Sequence[Part]) -> int:
    """Bytes per task: a small corpus still spreads, and a large one repays each task's set-up."""
    return min(max(sum(part.size or 0 for part in parts) // 16, 1 << 16), 1 << 28)


def run(
    executor: Executor, function: Callable[..., R], tasks: Iterable[tuple[Any, ...]]
) -> Generator[tuple[int, R], None, None]:
    """Yield each task's index and `function(stop, *task)` as it ends. Closing cancels the rest."""
    stop = Stop(os.path.join(tempfile.gettempdir(), f"bpecore-{os.urandom(8).hex()}.stop"))
    waiting = enumerate(tasks)
    running: dict[Future[R], int] = {}
    try:
        while True:
            for index, task in islice(waiting, _IN_FLIGHT - len(running)):
                running[executor.submit(function, stop, *task)] = index
            if not running:
                return
            done = wait(running, return_when=FIRST_COMPLETED).done
            while done:
                future = done.pop()
                yield running.pop(future), future.result()
    finally:
        if started := [future for future in running if not future.cancel()]:
            with suppress(OSError):
                open(stop.path, "x").close()
                try:
                    wait(started, timeout=0.5)
                finally:
                    os.unlink(stop.path)
