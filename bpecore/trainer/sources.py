"""Taking a job through a corpus's blocks, on threads or on an executor's workers.

Every block comes with its *rank*, which rises with its place in the corpus. A job that goes by the
ranks has the same result however the blocks are dealt out. A source that is read twice gives the
same blocks, with the same ranks.
"""

from __future__ import annotations

import pickle
from array import array
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any, Protocol

from .._native.block import Block
from ..corpus import Boundary, Corpus, Weighted

RANKS = range(1 << 40)


class Job(Protocol):
    def add(self, block: Block, weight: int, rank: int, /) -> None:
        """Take a block. Several threads call this at once."""

    def for_worker(self, ranks: range, /) -> Job:
        """Return a job like this one, with nothing done, for the blocks of these ranks."""

    def result(self) -> Any: ...

    def absorb(self, result: Any, /) -> None:
        """Take what a worker's job found."""


def share_of(ranks: range, index: int, count: int) -> range:
    """Return one of `count` equal ranges of `ranks`."""
    size = (ranks.stop - ranks.start) // count
    return range(ranks.start + index * size, ranks.start + (index + 1) * size)


def run_job(source: Corpus, job: Job, ranks: range, boundary: Boundary) -> None:
    """Give `job` every block of `source`, each with a rank from `ranks`."""
    if source.in_memory:
        _add_blocks(source, job, ranks, boundary)
        return
    plan = source.plan(boundary)
    shares = [share_of(ranks, index, len(plan)) for index in range(len(plan))]
    if source.executor:
        arguments = ((job.for_worker(share), share, boundary) for share in shares)
        for result in source.run(_on_worker, plan, arguments):
            job.absorb(result)
    else:
        for _ in source.run(_add_blocks, plan, ((job, share, boundary) for share in shares)):
            pass


def _add_blocks(source: Corpus, job: Job, ranks: range, boundary: Boundary) -> None:
    def add(block: Block, weight: int, rank: int) -> None:
        job.add(block, weight, ranks.start + rank)

    for _ in source.map_ranked(add, boundary):
        pass


def _on_worker(task: Corpus, job: Job, ranks: range, boundary: Boundary) -> Any:
    _add_blocks(task, job, ranks, boundary)
    return job.result()


def rereadable(source: Corpus, copy: IO[bytes]) -> Corpus:
    """Keep the blocks of `texts`, of `counts` or of a pipe in a file as they are first read."""

    def blocks(boundary: Boundary | None) -> Iterator[Weighted]:
        if end := copy.tell():
            copy.seek(0)
            while copy.tell() < end:
                yield pickle.load(copy)
            return
        for block, weight in source.blocks(boundary):
            ends = None if block.ends is None else array("Q", block.ends)
            pickle.dump((block._replace(data=bytes(block.data), ends=ends), weight), copy)
            yield block, weight

    return replace(source, in_memory=blocks)
