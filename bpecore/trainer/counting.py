"""Counting the words of a corpus, which may be a mix of several sources.

A mix is read twice. The first reading only measures each source. That settles the weights and the
samples before any word is counted, so that all sources can share one table of words.

Each reading is a *job* that takes the corpus's blocks, on threads or on an executor's workers.
Every block comes with its *rank*, which rises with its place in the corpus and is the same in both
readings. A job that goes by the ranks has the same result however the blocks are dealt out.
"""

from __future__ import annotations

import os
import pickle
import tempfile
from array import array
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from itertools import chain, islice
from typing import IO, Any, NamedTuple, Protocol

from .. import corpus
from .._native.block import Block
from .._native.words import CountSpec, WordCounter
from .._util import progress_bars
from ..errors import CorpusError
from . import mixing
from .mixing import Sample, Sizes

Name = str | os.PathLike[str]
WeightedFiles = Mapping[Name | tuple[Name, ...], float]
_EXCERPT_SIZE = 1 << 20
_RANKS = range(1 << 40)


class Mix(NamedTuple):
    """The options that concern each source."""

    balance: bool = False
    max_bytes: int | None = None
    wants_excerpts: bool = False


class Ingredient(NamedTuple):
    """What went into the counts from one source."""

    name: str
    size: int
    sampled: int
    share: float
    excerpt: list[bytes]  # documents and parts of them, from all over the source


class Counted(NamedTuple):
    words: WordCounter
    unit: int = 1  # the count of a word that occurs once, in a source of weight 1
    ingredients: tuple[Ingredient, ...] = ()


class _Source(NamedTuple):
    name: str
    weight: float
    documents: corpus.Corpus


def count_words(
    spec: CountSpec,
    *,
    files: corpus.Files | WeightedFiles | None,
    texts: Iterable[str | bytes] | None,
    counts: Mapping[str, int] | Mapping[bytes, int] | None,
    mix: Mix,
    reading: corpus.Reading,
    threads: int | None,
    executor: Executor | None,
    progress: bool,
) -> Counted:
    """Count the words of whichever is given of `files`, `texts` and `counts`."""
    is_weighted = isinstance(files, Mapping) or mix.balance
    is_mix = is_weighted or mix != Mix()
    weights = _named_sources(() if files is None else files, each_alone=is_mix)
    with corpus.open_corpus(
        [name for names, _ in weights for name in names],
        reading,
        texts=texts,
        counts=counts,
        threads=threads,
        executor=executor,
        progress=progress and not is_mix,  # a mix has a bar for each reading
        label="counting",
        takes_weights=True,
    ) as whole:
        if not is_mix:
            return _count_one(spec, whole)
        if whole.in_memory and mix.balance:
            raise ValueError("balance is for several sources of files, not for texts or counts")
        if whole.in_memory:
            sources = [_source("counts" if texts is None else "texts", 1, whole)]
        else:
            sources, found = [], iter(whole.named)
            for names, weight in weights:
                parts = list(chain(*islice(found, len(names))))
                sources.append(
                    _source(", ".join(names) or "()", weight, replace(whole, parts=parts))
                )
        return _count_mix(spec, sources, mix, is_weighted, progress)


def _named_sources(
    files: corpus.Files | WeightedFiles, *, each_alone: bool
) -> list[tuple[list[str], float]]:
    if isinstance(files, Mapping):
        return [(corpus.names_in(key), weight) for key, weight in files.items()]
    names = corpus.names_in(files)
    return [([name], 1) for name in names] if each_alone else [(names, 1)]


def _source(name: str, weight: float, documents: corpus.Corpus) -> _Source:
    if documents.size is None:
        copy = documents.cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        documents = _rereadable(documents, copy)
    return _Source(name, weight, documents)


def _count_one(spec: CountSpec, source: corpus.Corpus) -> Counted:
    counters = _Counters(spec)
    _run_job(source, _Count(counters), _RANKS, spec.boundary)
    words = counters.total()
    if not words.size:
        raise source.skipped.empty_corpus()
    return Counted(words)


def _count_mix(
    spec: CountSpec, sources: list[_Source], mix: Mix, is_weighted: bool, progress: bool
) -> Counted:
    weights = [mixing.checked_weight(source.name, source.weight) for source in sources]
    if not any(weights):
        raise ValueError("every weight is 0: give some source a weight")
    sources = [source for source, weight in zip(sources, weights, strict=True) if weight]
    weights = [weight for weight in weights if weight]
    ranks = [_share_of(_RANKS, i, len(sources)) for i in range(len(sources))]
    known = [source.documents.size for source in sources if source.documents.size is not None]
    to_read = sum(known) if len(known) == len(sources) else None

    with progress_bars.bar(progress, to_read, "B", "measuring") as bar:
        sizes = _measure(spec, sources, ranks, is_weighted, bar)
    samples = [Sample.of(size, mix.max_bytes or size.total) for size in sizes]
    amounts = [sample.weighted_size(size) for sample, size in zip(samples, sizes, strict=True)]
    if mix.balance:
        weights = mixing.balanced(weights, amounts)
    factors, unit = mixing.in_whole_numbers(weights)
    whole = sum(amount * factor for amount, factor in zip(amounts, factors, strict=True))

    counters, ingredients = _Counters(spec), []
    with progress_bars.bar(progress, to_read, "B", "counting") as bar:
        for i, source in enumerate(sources):
            size = sizes[i].total
            sampled = min(size, mix.max_bytes or size)
            excerpt = Sample.of(sizes[i], _EXCERPT_SIZE) if mix.wants_excerpts else None
            job = _Count(counters, factors[i], samples[i] if sampled < size else None, excerpt)
            # The first reading has counted the bad records.
            again = replace(source.documents, on_read=bar.update, skipped=corpus.Skipped())
            _run_job(again, job, ranks[i], spec.boundary)
            share = amounts[i] * factors[i] / whole
            ingredients.append(Ingredient(source.name, size, sampled, share, job.excerpt))
    return Counted(counters.total(), unit, tuple(ingredients))


def _measure(
    spec: CountSpec,
    sources: list[_Source],
    ranks: list[range],
    is_weighted: bool,
    bar: progress_bars.Bar,
) -> list[Sizes]:
    sizes = [Sizes() for _ in sources]
    skipped = sources[0].documents.skipped  # which all sources share
    for source, size, some in zip(sources, sizes, ranks, strict=True):
        skipped_before = skipped.count
        _run_job(replace(source.documents, on_read=bar.update), size, some, spec.boundary)
        if is_weighted and not size.total:
            cause = f" ({skipped})" if skipped.count > skipped_before else ""
            raise CorpusError(f"{source.name} has a weight but no text{cause}: leave it out")
    if not any(size.total for size in sizes):
        raise skipped.empty_corpus()
    return sizes


# ---- Jobs ----


class _Job(Protocol):
    def add(self, block: Block, weight: int, rank: int, /) -> None:
        """Take a block. Several threads call this at once."""

    def for_worker(self, ranks: range, /) -> _Job:
        """Return a job like this one, with nothing done, for the blocks of these ranks."""

    def result(self) -> Any: ...

    def absorb(self, result: Any, /) -> None:
        """Take what a worker's job found."""


def _share_of(ranks: range, index: int, count: int) -> range:
    """Return one of `count` equal ranges of `ranks`."""
    size = (ranks.stop - ranks.start) // count
    return range(ranks.start + index * size, ranks.start + (index + 1) * size)


def _run_job(source: corpus.Corpus, job: _Job, ranks: range, boundary: corpus.Boundary) -> None:
    """Give `job` every block of `source`, each with a rank from `ranks`."""
    if source.in_memory:
        _add_blocks(source, job, ranks, boundary)
        return
    plan = source.plan(boundary)
    shares = [_share_of(ranks, index, len(plan)) for index in range(len(plan))]
    if source.executor:
        arguments = ((job.for_worker(share), share, boundary) for share in shares)
        for result in source.run(_on_worker, plan, arguments):
            job.absorb(result)
    else:
        for _ in source.run(_add_blocks, plan, ((job, share, boundary) for share in shares)):
            pass


def _add_blocks(source: corpus.Corpus, job: _Job, ranks: range, boundary: corpus.Boundary) -> None:
    def add(block: Block, weight: int, rank: int) -> None:
        job.add(block, weight, ranks.start + rank)

    for _ in source.map_ranked(add, boundary):
        pass


def _on_worker(task: corpus.Corpus, job: _Job, ranks: range, boundary: corpus.Boundary) -> Any:
    _add_blocks(task, job, ranks, boundary)
    return job.result()


def _rereadable(source: corpus.Corpus, copy: IO[bytes]) -> corpus.Corpus:
    """Keep the blocks of `texts`, of `counts` or of a pipe in a file as they are first read."""

    def blocks(boundary: corpus.Boundary | None) -> Iterator[corpus.Weighted]:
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


class _Counters:
    """A counter for each thread that counts at the same time."""

    def __init__(self, spec: CountSpec) -> None:
        self.spec = spec
        self._idle: list[WordCounter] = []

    def add(self, blocks: Iterable[Block], weight: int, rank: int) -> None:
        """Count blocks of one rank. They go to one counter, which keeps their words in order."""
        try:
            counter = self._idle.pop()
        except IndexError:
            counter = self.spec.counter()
        try:
            for block in blocks:
                counter.add(block, rank, weight)
        finally:
            self._idle.append(counter)

    def total(self) -> WordCounter:
        idle = self._idle
        if not idle:
            idle.append(self.spec.counter())
        idle.sort(key=lambda counter: -counter.size)
        while len(idle) > 1:
            idle[0].absorb(idle.pop())
        return idle[0]


class _Count:
    """The job that counts a source or a sample of it, and may keep another sample as an excerpt."""

    def __init__(
        self,
        counters: _Counters,
        factor: int = 1,
        to_count: Sample | None = None,
        to_keep: Sample | None = None,
    ) -> None:
        self._counters, self._factor = counters, factor
        self._to_count, self._to_keep = to_count, to_keep
        self.excerpt: list[bytes] = []

    def add(self, block: Block, weight: int, rank: int) -> None:
        blocks = self._to_count.take(block, rank) if self._to_count else [block]
        self._counters.add(blocks, weight * self._factor, rank)
        for part in self._to_keep.take(block, rank) if self._to_keep else ():
            self.excerpt.extend(part.documents())

    def for_worker(self, ranks: range) -> _Count:
        to_count = self._to_count.within(ranks) if self._to_count else None
        to_keep = self._to_keep.within(ranks) if self._to_keep else None
        return _Count(_Counters(self._counters.spec), self._factor, to_count, to_keep)

    def result(self) -> tuple[WordCounter, list[bytes]]:
        return self._counters.total(), self.excerpt

    def absorb(self, result: tuple[WordCounter, list[bytes]]) -> None:
        words, excerpt = result
        self._counters.total().absorb(words)
        self.excerpt += excerpt
