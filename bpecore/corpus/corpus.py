"""The one way through a corpus: selecting files, showing progress, and using threads or workers.

    with open_corpus(files, reading, threads=threads, progress=progress) as source:
        for ids, ends in source.map(encoding.block, encoding.boundary):
            ...

A `boundary` says where a long document may be cut across blocks. Without one it comes whole.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, repeat
from typing import Any, TypeVar

from .._native.block import Block
from .._util import progress_bars
from .._util.threads import startable, thread_count
from .._util.warning import warn
from . import file_types, tasks
from .blocks import Boundary, Weighted, from_counts, from_texts
from .files import Files, OnRead, Part, find, names_in, total_size
from .read_options import Reading, Skipped
from .reader import Reader, Work, map_blocks, parsed
from .tasks import Plan

R = TypeVar("R")
_WORKERS_AHEAD = 256  # tasks in flight, which bounds the results that pile up in the driver
_AHEAD_PER_READER = 3
_MOST_READERS = 64  # threads that read at once; each keeps a few files open


def _show_nothing(_bytes_read: int) -> None:
    """Stand for a progress bar."""


@dataclass
class Corpus:
    """Documents, and how to read them. They are in `parts`, or else `in_memory` gives them."""

    parts: list[Part]
    reading: Reading
    threads: int = 1
    executor: Executor | None = None
    on_read: OnRead = _show_nothing
    in_memory: Callable[[Boundary | None], Iterable[Weighted]] | None = None
    named: list[list[Part]] = field(default_factory=list)  # `parts`, by the name that found them
    skipped: Skipped = field(default_factory=Skipped)  # grows as the documents are read
    cleanup: ExitStack = field(default_factory=ExitStack)  # ends the threads that `map` starts

    def __post_init__(self) -> None:
        self.skipped.allowed = self.reading.skip_bad_records

    @property
    def size(self) -> int | None:
        """The bytes that `on_read` will be told of, or None if they can be read only once."""
        return None if self.in_memory else total_size(self.parts)

    def blocks(self, boundary: Boundary | None = None) -> Iterator[Weighted]:
        """Yield each block with its weight, parsing on the calling thread."""
        for work, weight in self._work(boundary):
            if block := parsed(work, self.skipped):
                yield block, weight

    def map(
        self, function: Callable[[Block], R], boundary: Boundary | None
    ) -> Generator[R, None, None]:
        """Yield `function(block)` for each block in order. It is called on several threads."""
        return self.map_ranked(lambda block, _weight, _rank: function(block), boundary)

    def map_ranked(
        self, function: Callable[[Block, int, int], R], boundary: Boundary | None
    ) -> Generator[R, None, None]:
        """Do the same with `function(block, weight, rank)`. Ranks rise from 0 with the blocks."""
        results = map_blocks(function, self._work(boundary), self.threads, self.skipped)
        return self.cleanup.enter_context(closing(results))

    def _work(self, boundary: Boundary | None) -> Iterator[Work]:
        if self.in_memory is None:
            yield from Reader(self.reading, boundary, self.on_read).work(self.parts)
            return
        for block, weight in self.in_memory(boundary):
            self.on_read(len(block.data))
            yield block, weight

    def plan(self, boundary: Boundary | None, size: int | None = None) -> Plan:
        """Divide the files into tasks of about `size` bytes, or of whatever size suits `run`."""
        if size is None and self.executor is None:
            return tasks.plan_for_threads(self.parts, self.reading, self.threads)
        size = size or tasks.size_for_workers(self.parts)
        return tasks.plan(self.parts, size, self.reading, boundary)

    def run(
        self, function: Callable[..., R], plan: Plan, arguments: Iterable[tuple[Any, ...]]
    ) -> Generator[R, None, None]:
        """Yield `function(task, *its_arguments)` in order, where `task` is a `Corpus` of its parts.

        Tasks go to the executor if there is one, and to threads where that pays.
        """
        return self.cleanup.enter_context(closing(self._results(function, plan, arguments)))

    def _results(
        self, function: Callable[..., R], plan: Plan, arguments: Iterable[tuple[Any, ...]]
    ) -> Generator[R, None, None]:
        parts = list(chain(*plan))
        readers = 1
        if not self.executor and len(plan) > 1 and tasks.needs_several_readers(parts, self.threads):
            readers = startable(min(self.threads, _MOST_READERS))
        total = total_size(parts) or 1

        def task(parts: list[Part]) -> Corpus:
            # A task that is much of the corpus gets as much of the threads.
            share = max(self.threads * (total_size(parts) or 0) // total, self.threads // readers)
            on_read = _show_nothing if self.executor else self.on_read
            return Corpus(parts, self.reading, share, on_read=on_read)

        calls = zip(repeat(function), map(task, plan), arguments)
        with ExitStack() as stack:
            if self.executor:
                done = tasks.run(self.executor, _run_task, calls, _WORKERS_AHEAD)
            elif readers > 1:
                pool = stack.enter_context(ThreadPoolExecutor(readers))
                done = tasks.run(pool, _run_task, calls, _AHEAD_PER_READER * readers)
            else:
                done = (_run_task(None, *call) for call in calls)
            stack.enter_context(closing(done))
            for parts, (result, skipped) in zip(plan, done, strict=True):
                self.skipped.add(skipped.count, skipped.first)
                if self.executor:
                    self.on_read(total_size(parts) or 0)
                yield result


def _run_task(
    stop: tasks.Stop | None, function: Callable[..., R], task: Corpus, arguments: tuple[Any, ...]
) -> tuple[R, Skipped]:
    def on_read(size: int) -> None:
        if stop:
            stop.check()
        task.on_read(size)

    with task.cleanup:
        return function(replace(task, on_read=on_read), *arguments), task.skipped


@contextmanager
def open_corpus(
    files: Files | None,
    reading: Reading,
    *,
    texts: Iterable[str | bytes] | None = None,
    counts: Mapping[str, int] | Mapping[bytes, int] | None = None,
    threads: int | None = None,
    executor: Any = None,
    progress: bool = False,
    label: str = "encoding",
    leave_out: Callable[[str], bool] | None = None,
    takes_weights: bool = False,
) -> Iterator[Corpus]:
    """Check whichever is given of `files`, `texts` and `counts`, and show a bar while it is read.

    On leaving, all threads are ended and one warning tells of the records that were skipped.
    """
    if reading.input_format == "tsv" and not takes_weights:
        raise ValueError('input_format="tsv" is for training: ids and analyses have no weights')
    named = []
    for name in names_in(() if files is None else files):
        found = [part for part in find(name) if not (leave_out and leave_out(part.path))]
        named.append(file_types.as_text_or_dataset(found, reading))
    file_types.check_files(named, reading)
    source = Corpus(list(chain(*named)), reading, named=named)

    given = bool(source.parts) + (texts is not None) + (counts is not None)
    if given != 1:
        problem = "more than one corpus is given" if given else "no corpus is given"
        raise ValueError(f"{problem}: pass exactly one, either files or texts")
    if texts is not None:
        source.in_memory = partial(from_texts, texts)
    elif counts is not None:
        source.in_memory = partial(from_counts, counts)
    if source.in_memory:
        reading.refuse_without_files()

    source.executor = None if executor is None else _usable(executor, source)
    source.threads = thread_count(1 if source.executor and threads is None else threads)
    with progress_bars.bar(progress, source.size, "B", label) as bar, source.cleanup:
        source.on_read = bar.update
        yield source
    source.skipped.report()


def _usable(executor: Any, source: Corpus) -> Executor | None:
    """Return the executor to use, or None if only this process can read the corpus."""
    if hasattr(executor, "get_executor"):  # a Dask client
        executor = executor.get_executor()
    if not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    if source.size is None:
        warn("the executor is not used: its workers can read only files")
        return None
    usable: Executor = executor
    return usable


def documents(
    files: Files, reading: Reading | None = None, *, progress: bool = False
) -> Generator[bytes, None, None]:
    """Yield each document of `files`, whole."""
    reading = reading or Reading()
    with open_corpus(
        files, reading, progress=progress, label="reading", takes_weights=True
    ) as source:
        for block, _ in source.blocks():
            yield from block.documents()
