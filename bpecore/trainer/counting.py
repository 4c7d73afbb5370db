"""Counting the words of a corpus, which may be a mix of several sources.

A mix is read twice. The first reading only measures each source. That settles the weights and the
samples before any word is counted, so that all sources can share one table of words.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple

from .. import corpus
from .._native.block import Block
from .._util import import_on_use, progress_bars
from .._util.threads import thread_count
from ..errors import CorpusError
from .sampling import Sample, Sizes
from .sources import RANKS, Files, Run, Stream, share_of

if TYPE_CHECKING:
    import tempfile
    from concurrent.futures import Executor

    from .._native.words import CountSpec, WordCounter
    from ..corpus import executors
    from . import weighting
else:
    import_on_use(globals(), "tempfile", "..corpus.executors", ".weighting")

Name = str | os.PathLike[str]
WeightedFiles = Mapping[Name | tuple[Name, ...], float]
_EXCERPT_SIZE = 1 << 20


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
    blocks: Files | Stream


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
    selected = corpus.select_each([names for names, _ in weights], reading)
    parts = [part for some in selected for part in some]
    if (given := bool(parts) + (texts is not None) + (counts is not None)) != 1:
        problem = "more than one corpus is given" if given else "no corpus is given"
        raise ValueError(f"{problem}: pass exactly one of files, texts and counts")
    if not parts:
        reading.refuse_without_files()
        if mix.balance:
            raise ValueError("balance is for several sources of files, not for texts or counts")
    if executor is not None:
        executor = executors.usable(executor, parts)
    run = Run(spec, reading, thread_count(1 if executor and threads is None else threads), executor)

    if texts is not None:
        sources = [
            _Source("texts", 1, Stream(run, lambda _: corpus.from_texts(texts, spec.boundary)))
        ]
    elif counts is not None:
        sources = [
            _Source("counts", 1, Stream(run, lambda _: corpus.from_counts(counts, spec.boundary)))
        ]
    elif is_mix:
        sources = [
            _Source(", ".join(names) or "()", weight, _rereadable(run, some))
            for (names, weight), some in zip(weights, selected, strict=True)
        ]
    else:
        sources = [_Source("files", 1, Files(run, parts))]
    if not is_mix:
        return _count_one(spec, sources[0].blocks, progress)
    with ExitStack() as cleanup:
        for source in sources:
            if isinstance(source.blocks, Stream):
                source.blocks.keep(cleanup.enter_context(tempfile.TemporaryFile()))
        return _count_mix(spec, sources, mix, is_weighted, progress)


def _named_sources(
    files: corpus.Files | WeightedFiles, *, each_alone: bool
) -> list[tuple[list[str], float]]:
    if isinstance(files, Mapping):
        return [(corpus.names_in(key), weight) for key, weight in files.items()]
    names = corpus.names_in(files)
    return [([name], 1) for name in names] if each_alone else [(names, 1)]


def _rereadable(run: Run, parts: list[corpus.Part]) -> Files | Stream:
    if corpus.total_size(parts) is None:  # there is a pipe among them
        return Stream(run, lambda reader: reader.weighted(parts))
    return Files(run, parts)


def _count_one(spec: CountSpec, source: Files | Stream, progress: bool) -> Counted:
    counters = _Counters(spec)
    with progress_bars.bar(progress, source.size, "B", "counting") as bar:
        skipped = source.read(_Count(counters), RANKS, bar.update)
    words = counters.total()
    if not words.size:
        raise skipped.empty_corpus()
    skipped.report()
    return Counted(words)


def _count_mix(
    spec: CountSpec, sources: list[_Source], mix: Mix, is_weighted: bool, progress: bool
) -> Counted:
    weights = [weighting.checked(source.name, source.weight) for source in sources]
    if not any(weights):
        raise ValueError("every weight is 0: give some source a weight")
    sources = [source for source, weight in zip(sources, weights, strict=True) if weight]
    weights = [weight for weight in weights if weight]
    ranks = [share_of(RANKS, i, len(sources)) for i in range(len(sources))]
    known = [source.blocks.size for source in sources if source.blocks.size is not None]
    to_read = sum(known) if len(known) == len(sources) else None

    with progress_bars.bar(progress, to_read, "B", "measuring") as bar:
        sizes = _measure(sources, ranks, is_weighted, bar)
    samples = [Sample.of(size, mix.max_bytes or size.total) for size in sizes]
    amounts = [sample.weighted_size(size) for sample, size in zip(samples, sizes, strict=True)]
    if mix.balance:
        weights = weighting.balanced(weights, amounts)
    factors, unit = weighting.in_whole_numbers(weights)
    whole = sum(amount * factor for amount, factor in zip(amounts, factors, strict=True))

    counters, ingredients = _Counters(spec), []
    with progress_bars.bar(progress, to_read, "B", "counting") as bar:
        for i, source in enumerate(sources):
            size = sizes[i].total
            sampled = min(size, mix.max_bytes or size)
            excerpt = Sample.of(sizes[i], _EXCERPT_SIZE) if mix.wants_excerpts else None
            job = _Count(counters, factors[i], samples[i] if sampled < size else None, excerpt)
            source.blocks.read(job, ranks[i], bar.update)
            share = amounts[i] * factors[i] / whole
            ingredients.append(Ingredient(source.name, size, sampled, share, job.excerpt))
    return Counted(counters.total(), unit, tuple(ingredients))


def _measure(
    sources: list[_Source], ranks: list[range], is_weighted: bool, bar: progress_bars.Bar
) -> list[Sizes]:
    sizes = [Sizes() for _ in sources]
    all_skipped = corpus.Skipped()
    for source, size, some in zip(sources, sizes, ranks, strict=True):
        skipped = source.blocks.read(size, some, bar.update)
        all_skipped.add(skipped.count, skipped.first)
        if is_weighted and not size.total:
            cause = f" ({skipped})" if skipped.count else ""
            raise CorpusError(f"{source.name} has a weight but no text{cause}: leave it out")
    if not any(size.total for size in sizes):
        raise all_skipped.empty_corpus()
    all_skipped.report()
    return sizes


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
