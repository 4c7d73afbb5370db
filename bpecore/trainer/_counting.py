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
            work = _shown(corpus.from_texts(texts, spec.boundary), bar)
            counter = _count(spec, reader, work, threads)
        elif counts is not None:
            work = _shown(corpus.from_counts(counts, spec.boundary), bar)
            counter = _count(spec, reader, work, threads)
        else:
            counter = _count(spec, reader, reader.work(parts), threads)
    if not counter.size:
        raise reader.skipped.empty_corpus()
    reader.skipped.report()
    return counter


def _shown(blocks: Iterable[tuple[Block, int]], bar: _progress.Bar) -> Iterator[tuple[Block, int]]:
    for item in blocks:
        bar.update(len(item[0].data))
        yield item


def _count(
    spec: CountSpec,
    reader: corpus.Reader,
    work: Iterable[corpus.Work],
    threads: int,
    order: int = 0,
) -> WordCounter:
    idle = [spec.counter()]

    def add(block: Block, weight: int, rank: int) -> None:
        try:
            counter = idle.pop()
        except IndexError:
            counter = spec.counter()
        try:
            counter.add(block, order + rank, weight)
        finally:
            idle.append(counter)

    with closing(reader.map(add, work, threads)) as added:
        for _ in added:
            pass
    idle.sort(key=lambda counter: -counter.size)
    while len(idle) > 1:
        idle[0].absorb(idle.pop())
    return idle[0]


def _count_remotely(
    executor: Executor,
    spec: CountSpec,
    parts: list[corpus.Part],
    reader: corpus.Reader,
    threads: int,
) -> WordCounter:
    plan = corpus.plan(parts, _executors.task_size(parts), reader.reading, spec.boundary)
    stride = _ORDERS // len(plan)
    tasks = ((spec, task, reader.reading, threads, i * stride) for i, task in enumerate(plan))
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
    order: int,
) -> tuple[WordCounter, corpus.Skipped]:
    reader = corpus.Reader(reading, spec.boundary, stop.check)
    return _count(spec, reader, reader.work(parts), threads, order), reader.skipped
