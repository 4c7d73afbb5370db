"""Taking a job through a corpus's blocks, on threads or on an executor's workers.

Every block comes with its *rank*, which rises with its place in the corpus. A job that goes by the
ranks has the same result however the blocks are dealt out. A source that is read twice gives the
same blocks, with the same ranks.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol

from .. import corpus
from .._native.block import Block
from .._util import import_on_use

if TYPE_CHECKING:
    import pickle
    from concurrent.futures import Executor

    from .._native.words import CountSpec
    from ..corpus import executors
else:
    import_on_use(globals(), "pickle", "..corpus.executors")

RANKS = range(1 << 40)
OnRead = Callable[[int], object]


class Job(Protocol):
    def add(self, block: Block, weight: int, rank: int, /) -> None:
        """Take a block. Several threads call this at once."""

    def for_worker(self, ranks: range, /) -> Job:
        """Return a job like this one, with nothing done, for the blocks of these ranks."""

    def result(self) -> Any: ...

    def absorb(self, result: Any, /) -> None:
        """Take what a worker's job found."""


class Run(NamedTuple):
    """How one training run reads."""

    spec: CountSpec
    reading: corpus.Reading
    threads: int
    executor: Executor | None

    def reader(self, on_read: OnRead) -> corpus.Reader:
        return corpus.Reader(self.reading, self.spec.boundary, on_read)


def share_of(ranks: range, index: int, count: int) -> range:
    """Return one of `count` equal ranges of `ranks`."""
    size = (ranks.stop - ranks.start) // count
    return range(ranks.start + index * size, ranks.start + (index + 1) * size)


class Files:
    def __init__(self, run: Run, parts: list[corpus.Part]) -> None:
        self._run, self._parts = run, parts
        self.size = corpus.total_size(parts)  # as `on_read` counts

    def read(self, job: Job, ranks: range, on_read: OnRead) -> corpus.Skipped:
        run = self._run
        reader = run.reader(on_read)
        if run.executor is None:
            reader.for_each(job.add, self._parts, run.threads, ranks)
            return reader.skipped
        size = executors.task_size(self._parts)
        plan = corpus.plan(self._parts, size, run.reading, run.spec.boundary)
        shares = [share_of(ranks, index, len(plan)) for index in range(len(plan))]
        tasks = (
            (run._replace(executor=None), parts, job.for_worker(share), share)
            for parts, share in zip(plan, shares, strict=True)
        )
        skips = {}
        with closing(executors.run(run.executor, _work, tasks)) as results:
            for index, (result, skips[index]) in results:
                job.absorb(result)
                on_read(corpus.total_size(plan[index]) or 0)
        for _, skipped in sorted(skips.items()):
            reader.skipped.add(skipped.count, skipped.first)
        return reader.skipped


def _work(
    stop: executors.Stop, run: Run, parts: list[corpus.Part], job: Job, ranks: range
) -> tuple[Any, corpus.Skipped]:
    skipped = Files(run, parts).read(job, ranks, stop.check)
    return job.result(), skipped


class Stream:
    """Blocks that come only once: from `texts`, from `counts` or from a pipe."""

    size = None

    def __init__(
        self, run: Run, blocks: Callable[[corpus.Reader], Iterable[tuple[Block, int]]]
    ) -> None:
        self._run, self._blocks = run, blocks

    def keep(self, file: IO[bytes]) -> None:
        """Copy the blocks to a file as they come, so that they can be read again."""
        original = self._blocks

        def copying(reader: corpus.Reader) -> Iterator[tuple[Block, int]]:
            for block, weight in original(reader):
                ends = None if block.ends is None else array("Q", block.ends)
                pickle.dump((block._replace(data=bytes(block.data), ends=ends), weight), file)
                yield block, weight
            self._blocks = lambda _: _copied(file)

        self._blocks = copying

    def read(self, job: Job, ranks: range, on_read: OnRead) -> corpus.Skipped:
        reader = self._run.reader(lambda _: None)

        def shown() -> Iterator[tuple[Block, int]]:
            for block, weight in self._blocks(reader):
                on_read(len(block.data))
                yield block, weight

        def add(block: Block, weight: int, rank: int) -> None:
            job.add(block, weight, ranks.start + rank)

        with closing(reader.map(add, shown(), self._run.threads)) as added:
            for _ in added:
                pass
        return reader.skipped


def _copied(file: IO[bytes]) -> Iterator[tuple[Block, int]]:
    end = file.seek(0, 2)
    file.seek(0)
    while file.tell() < end:
        yield pickle.load(file)
