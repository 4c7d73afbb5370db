"""Counting a corpus's words, on threads or on an executor's workers.

Every block carries its rank in corpus order, and counters keep each word's earliest, so the
result is the same however the blocks are dealt out.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import TYPE_CHECKING

from .. import corpus
from .._native._block import Block
from .._util import _progress
from .._util._imports import import_on_use
from ..tokenizer import _batch

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from .._native._words import CountSpec, WordCounter
    from ..corpus import _executors
else:
    import_on_use(globals(), "..corpus._executors")

_ORDERS = 1 << 40


def count_words(
    spec: CountSpec,
    *,
    files: corpus.Files | None = (),
    texts: Iterable[str | bytes] | None = None,
    counts: Mapping[str, int] | Mapping[bytes, int] | None = None,
    reading: corpus.Reading | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> WordCounter:
    """Count the words of the one source that is given."""
    reading = reading or corpus.Reading()
    parts = corpus.select(() if files is None else files, reading)
    if (sources := bool(parts) + (texts is not None) + (counts is not None)) != 1:
        problem = "more than one corpus is given" if sources else "no corpus is given"
        raise ValueError(f"{problem}: pass exactly one of files, texts and counts")
    if not parts:
        reading.refuse_without_files()
    if executor is not None:
        executor = _executors.usable(executor, parts)
    threads = _batch.thread_count(1 if executor and threads is None else threads)

    total = corpus.total_size(parts) if parts else None
    with _progress.bar(progress, total, "B", "counting") as bar:
        reader = corpus.Reader(reading, spec.boundary, bar.update)
        if executor:
            counter = _count_remotely(executor, spec, parts, reader, threads)
        elif texts is not None:
            blocks = _shown(corpus.from_texts(texts, spec.boundary), bar)
            counter = _count_blocks(spec, reader, blocks, threads)
        elif counts is not None:
            blocks = _shown(corpus.from_counts(counts, spec.boundary), bar)
            counter = _count_blocks(spec, reader, blocks, threads)
        else:
            counter = _count_parts(spec, reader, parts, threads, range(_ORDERS))
    if not counter.size:
        raise reader.skipped.empty_corpus()
    reader.skipped.report()
    return counter


def _shown(blocks: Iterable[tuple[Block, int]], bar: _progress.Bar) -> Iterator[tuple[Block, int]]:
    for item in blocks:
        bar.update(len(item[0].data))
        yield item


class _Counters:
    """A counter for each thread that counts at the same time."""

    def __init__(self, spec: CountSpec) -> None:
        self._spec = spec
        self._idle = [spec.counter()]

    def add(self, block: Block, weight: int, order: int) -> None:
        try:
            counter = self._idle.pop()
        except IndexError:
            counter = self._spec.counter()
        try:
            counter.add(block, order, weight)
        finally:
            self._idle.append(counter)

    def total(self) -> WordCounter:
        idle = self._idle
        idle.sort(key=lambda counter: -counter.size)
        while len(idle) > 1:
            idle[0].absorb(idle.pop())
        return idle[0]


def _count_blocks(
    spec: CountSpec, reader: corpus.Reader, blocks: Iterable[corpus.Work], threads: int
) -> WordCounter:
    counters = _Counters(spec)
    with closing(reader.map(counters.add, blocks, threads)) as added:
        for _ in added:
            pass
    return counters.total()


def _count_parts(
    spec: CountSpec, reader: corpus.Reader, parts: list[corpus.Part], threads: int, orders: range
) -> WordCounter:
    counters = _Counters(spec)
    reader.for_each(counters.add, parts, threads, orders)
    return counters.total()


def _count_remotely(
    executor: Executor,
    spec: CountSpec,
    parts: list[corpus.Part],
    reader: corpus.Reader,
    threads: int,
) -> WordCounter:
    plan = corpus.plan(parts, _executors.task_size(parts), reader.reading, spec.boundary)
    stride = _ORDERS // len(plan)
    tasks = (
        (spec, task, reader.reading, threads, range(i * stride, (i + 1) * stride))
        for i, task in enumerate(plan)
    )
    total = spec.counter()
    skips = {}
    with closing(_executors.run(executor, _count_task, tasks)) as results:
        for index, (counter, skips[index]) in results:
            total.absorb(counter)
            reader.on_read(corpus.total_size(plan[index]) or 0)
    for _, skipped in sorted(skips.items()):
        reader.skipped.add(skipped.count, skipped.first)
    return total


def _count_task(
    stop: _executors.Stop,
    spec: CountSpec,
    parts: list[corpus.Part],
    reading: corpus.Reading,
    threads: int,
    orders: range,
) -> tuple[WordCounter, corpus.Skipped]:
    reader = corpus.Reader(reading, spec.boundary, stop.check)
    return _count_parts(spec, reader, parts, threads, orders), reader.skipped
