"""The calls of csrc/train: counting words, learning tokens, and a Unigram model's other paths."""

from __future__ import annotations

import struct
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _native
from .._util.cached import cached_property
from .._util.threads import interruptibly, map_ahead
from ._core import ffi, lib
from .block import Block

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

PIECE_OPTIONS = tuple(name for name, _ in ffi.typeof("bpe_piece_options").fields)
# A `bpe_merge`: two tokens' ids, the pair's count, and the corpus's length in tokens afterwards.
Step = tuple[int, int, int, int]
# A `bpe_spelling`: the ids, where each ends in the normalized text, and the score.
Path = tuple[list[int], list[int], float]
_STEP_LAYOUT = struct.Struct("IIQQ")  # many times as fast as reading fields through cffi
_STEP = 512
_MOST_COUNT = 2**64 - 1
_SAMPLING = "pass max_bytes=N to count only an even sample of N bytes from each source"
_LIMITS = {
    lib.BPE_ERROR_TOTAL_WEIGHT: "2**64 bytes of text, counted by weight: use smaller weights",
    lib.BPE_ERROR_DISTINCT_WORDS: f"4 GiB of distinct words: {_SAMPLING}",
    lib.BPE_ERROR_LEARNED_TEXT: "128 MiB of learned tokens: ask for fewer tokens, or keep them "
    "short with max_token_length or a pattern that splits the text",
}


def _checked(result: int) -> int:
    if result in _LIMITS:
        raise ValueError(f"training is past its limit of {_LIMITS[result]}")
    if result == lib.BPE_ERROR_MEMORY:
        raise MemoryError(
            f"training is out of memory, which follows the distinct words: {_SAMPLING}"
        )
    return _native.check(result)


class Limits(NamedTuple):
    """Which pairs may merge."""

    least_count: int = 1  # with 0, pairs that no longer occur follow the others
    longest_token: int = 0  # in bytes, and only in byte mode; 0 is no limit


class UnigramOptions(NamedTuple):
    """A `bpe_unigram_options`, which csrc/train/train.h describes."""

    unit: int
    least_count: int
    seed_size: int
    estimates: int
    shrinking_factor: float
    final_size: int


class CountSpec:
    """How one training run turns documents into words. See csrc/train/train.h for its model."""

    def __init__(
        self,
        core: _native.Core,
        options: Mapping[str, int],
        delimiter: bytes = b"",
        for_unigram: bool = False,
    ) -> None:
        self._arguments = core, dict(options), delimiter, for_unigram
        self.core = core

    def __reduce__(self) -> tuple[Any, ...]:
        return CountSpec, self._arguments

    def new_handle(self) -> Any:
        _, options, delimiter, for_unigram = self._arguments
        rules = ffi.new("bpe_piece_options *", options)
        handle = lib.bpe_counter_new(self.core.model, rules, delimiter, len(delimiter))
        handle = _native.owned(handle, lib.bpe_counter_free)
        if for_unigram:
            lib.bpe_counter_note_followers(handle)
        return handle

    def counter(self) -> WordCounter:
        return WordCounter(self)

    def boundary(self, data: ReadableBuffer, start: int) -> int:
        """Return an offset from `start` on where `data` can be cut with the same words, or -1."""
        return _native.boundary(lib.bpe_counter_boundary, self._idle_handle, data, start)

    @cached_property
    def _idle_handle(self) -> Any:
        return self.new_handle()


class WordCounter:
    """Distinct words and their counts. One thread uses it at a time."""

    def __init__(self, spec: CountSpec, content: bytes = b"", size: int = 0) -> None:
        self._spec = spec
        self._handle = spec.new_handle()
        self.size = size  # the bytes given to it
        _checked(lib.bpe_counter_absorb(self._handle, content, len(content)))

    def __reduce__(self) -> tuple[Any, ...]:
        return WordCounter, (self._spec, ffi.unpack(*self._content()), self.size)

    def _content(self) -> tuple[Any, int]:
        size = ffi.new("size_t *")
        return lib.bpe_counter_dump(self._handle, size), size[0]

    def add(self, block: Block, order: int, weight: int = 1) -> None:
        """Count a block, whose rank in the corpus is `order`, `weight` times."""
        if weight > _MOST_COUNT:
            _checked(lib.BPE_ERROR_TOTAL_WEIGHT)
        self.size += len(block.data)
        with (
            ffi.from_buffer(block.data) as text,
            ffi.from_buffer("uint64_t[]", block.ends or b"") as ends,
        ):
            ends_or_null = ffi.NULL if block.ends is None else ends
            fields = [text, len(text), ends_or_null, len(ends), block.flags]
            documents = ffi.new("bpe_documents *", fields)
            _checked(lib.bpe_counter_add(self._handle, documents, order, weight))

    def absorb(self, other: WordCounter) -> None:
        lib.bpe_counter_rest(other._handle)
        _checked(interruptibly(lambda: lib.bpe_counter_absorb(self._handle, *other._content())))
        self.size += other.size

    @property
    def barriers(self) -> int:
        return int(lib.bpe_counter_totals(self._handle).barriers)

    @property
    def is_empty(self) -> bool:
        return not lib.bpe_counter_totals(self._handle).bytes

    def characters(self) -> dict[str, int]:
        """Return each character's count. A space stands for U+2581."""
        counts, found = ffi.new("uint64_t[]", 0x110000), ffi.new("uint32_t[]", 0x110000)
        size = interruptibly(lambda: lib.bpe_counter_chars(self._handle, counts, found))
        return {chr(c): counts[c] for c in ffi.unpack(found, size)}

    def unigram_scores(
        self, alphabet: Sequence[str], options: UnigramOptions, on_round: Callable[[], object]
    ) -> dict[str, float]:
        """Learn at most `options.final_size` pieces and their scores. A space stands for U+2581."""
        lib.bpe_counter_rest(self._handle)
        if options.unit > _MOST_COUNT:
            _checked(lib.BPE_ERROR_TOTAL_WEIGHT)
        options = options._replace(least_count=min(options.least_count, _MOST_COUNT))

        def start() -> Any:
            made = ffi.new("bpe_unigram_learner **")
            characters = ffi.new("uint32_t[]", [ord(character) for character in alphabet])
            settings = ffi.new("bpe_unigram_options *", options._asdict())
            _checked(
                lib.bpe_unigram_learner_new(self._handle, characters, len(alphabet), settings, made)
            )
            return ffi.gc(made[0], lib.bpe_unigram_learner_free)

        learner = interruptibly(start)
        while True:
            left = _checked(interruptibly(lambda: lib.bpe_unigram_learner_step(learner)))
            on_round()
            if left <= options.final_size:
                break
        pieces = ffi.new("bpe_scored_pieces *")
        _checked(lib.bpe_unigram_learner_pieces(learner, pieces))
        if not pieces.count:
            return {}
        texts = ffi.unpack(pieces.text, pieces.text_size - 1).decode().split("\0")
        return dict(zip(texts, ffi.unpack(pieces.scores, pieces.count), strict=True))

    def merges(
        self, core: _native.Core, wanted: int, limits: Limits, threads: int = 1
    ) -> Generator[Step, None, None]:
        """Yield merges in order, starting from the tokens of the model `core`.

        Each new token takes the next id. `wanted` is a hint. With two `threads` or more, the next
        merges are made while the caller deals with these.
        """
        lib.bpe_counter_rest(self._handle)
        totals = lib.bpe_counter_totals(self._handle)
        # Most pairs are too rare ever to merge, and leaving them out saves most of the memory.
        # If the guess proves too high, learning starts over with a lower one.
        guesses = []
        if totals.distinct_bytes > 16 * wanted > 0:
            guess = 2 + totals.bytes // (200 * wanted)  # about a fifth of the last count
            guesses = [guess, guess // 8] if guess >= 16 else [guess]
        least = min(limits.least_count, _MOST_COUNT)
        longest = min(limits.longest_token or lib.BPE_MAX_TOKEN_SIZE, lib.BPE_MAX_TOKEN_SIZE)
        given = 0
        for floor in [*(guess for guess in guesses if guess > least), least]:
            with closing(self._learn(core, floor, longest, threads)) as steps:
                for step in islice(steps, given, None):
                    given += 1
                    yield step

    def _learn(
        self, core: _native.Core, floor: int, longest: int, threads: int
    ) -> Generator[Step, None, None]:
        def start() -> Any:
            made = ffi.new("bpe_learner **")
            _checked(lib.bpe_learner_new(core.model, self._handle, floor, longest, made))
            return ffi.gc(made[0], lib.bpe_learner_free)

        # The learner points into the model and the counter, so its thread holds all three.
        state = repeat((interruptibly(start), core, self))
        batches = (
            map_ahead(_next_merges, state) if threads > 1 else (_next_merges(s) for s in state)
        )
        with closing(batches):
            while batch := next(batches):
                yield from _STEP_LAYOUT.iter_unpack(batch)


def _next_merges(state: tuple[Any, _native.Core, WordCounter]) -> bytes:
    merges = ffi.new("bpe_merge[]", _STEP)
    count = _checked(lib.bpe_learner_step(state[0], merges, _STEP))
    return bytes(ffi.buffer(merges[0:count]))


def best_paths(core: _native.Core, data: bytes, most: int) -> list[Path]:
    text, _ = core.normalize(data)
    found = ffi.new("bpe_spelling[]", most)
    try:
        count = _check_search(lib.bpe_best_spellings(core.model, text, len(text), found, most))
        return [_path_of(spelling) for spelling in found[0:count]]
    finally:
        lib.bpe_spellings_free(found, most)


def random_path(core: _native.Core, data: bytes, alpha: float, seed: int) -> Path:
    text, _ = core.normalize(data)
    found = ffi.new("bpe_spelling *")
    try:
        _check_search(lib.bpe_draw_spelling(core.model, text, len(text), alpha, seed, found))
        return _path_of(found)
    finally:
        lib.bpe_spellings_free(found, 1)


def _check_search(result: int) -> int:
    if result == lib.BPE_ERROR_ARGUMENT:
        raise RuntimeError(
            "n-best and sampled encoding need a SentencePiece model, not one from a tokenizer.json"
        )
    return _native.check(result)


def _path_of(spelling: Any) -> Path:
    count = spelling.count
    return ffi.unpack(spelling.ids, count), ffi.unpack(spelling.ends, count), spelling.score
