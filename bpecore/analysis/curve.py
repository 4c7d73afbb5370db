"""The corpus's length at every vocabulary size, from one model.

A trained model merges in the order that it learned, so a shorter run's encoding is the full one
with each dropped token split back into its two parts. One count of the tokens then gives every
size. A model that merges in another order, or a Unigram model, is shrunk to each size and run.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any

from .. import corpus
from ..model import Kind
from ..model.shrinking import check_size
from ..tokenizer import Tokenizer
from .merges import Data, Merges
from .survey import Survey, Texts, survey


def length_curve(
    tok: Tokenizer,
    files: corpus.Files = (),
    *,
    texts: Texts = None,
    sizes: Iterable[int] | None = None,
    threads: int | None = None,
    progress: bool = False,
    **reading: Any,
) -> list[Data]:
    """Return `{"vocab_size", "tokens"}` for each of `sizes`, in ascending order.

    `tokens` is the corpus's length under `tok.shrink(vocab_size)`. The default sizes run from no
    merges to all of them. `reading` takes the reading options of `train`.
    """
    curve = Curve(Merges(tok), sizes)
    return curve.points(survey(tok, files, texts, reading, threads, progress, curve.smaller))


def round_sizes(merges: Merges) -> list[int]:
    """The two ends, and between them the powers of two and the sizes halfway."""
    low, high = merges.smallest, merges.tok.vocab_size
    rounds = (base << power for power in range(high.bit_length()) for base in (2, 3))
    return sorted({low, high, *(size for size in rounds if 1.1 * low < size < high / 1.1)})


def dense_sizes(merges: Merges, steps: int = 240) -> list[int]:
    """Each of the first merges, then ever longer strides."""
    counts = {round(len(merges.learned) ** (step / steps)) for step in range(1, steps + 1)}
    return sorted({*round_sizes(merges), *(merges.smallest + count for count in counts)})


class Curve:
    def __init__(self, merges: Merges, sizes: Iterable[int] | None = None) -> None:
        check_size(merges.model, merges.tok.vocab_size)  # refuses a model that cannot shrink
        self._merges = merges
        self.in_order = merges.exist and _merges_in_order(merges)
        if sizes is None:
            sizes = dense_sizes(merges) if self.in_order else round_sizes(merges)
        self._sizes = sorted(set(map(operator.index, sizes)))
        low, high = merges.smallest, merges.tok.vocab_size
        for size in self._sizes:
            if not low <= size <= high:
                raise ValueError(
                    f"sizes must be from {low} (no merges) to {high} (all of them), not {size}"
                )
        self._measured = [] if self.in_order else [size for size in self._sizes if size < high]

    def smaller(self) -> list[Tokenizer]:
        return [self._merges.tok.shrink(size) for size in self._measured]

    def points(self, found: Survey) -> list[Data]:
        lengths = {self._merges.tok.vocab_size: sum(found.counts)}
        lengths.update(zip(self._measured, found.lengths, strict=True))
        if self.in_order:
            lengths |= _unmerge(self._merges, found.counts)
        return [{"vocab_size": size, "tokens": lengths[size]} for size in self._sizes]


def _merges_in_order(merges: Merges) -> bool:
    """Tell whether each token is learned after its parts, and merges after all before it."""
    model, size_with = merges.model, merges.size_with
    last = float("-inf")
    for made in sorted(merges.parts, key=lambda i: size_with.get(i, 0)):
        pair = merges.parts[made]
        priority = merges.priority(made, pair)
        if priority is None or priority <= last or model.kinds[made] != Kind.NORMAL:
            return False
        if any(
            p >= len(model.tokens) or size_with.get(p, 0) >= size_with.get(made, 0) for p in pair
        ):
            return False
        last = priority
    # A whole word that no merge reaches falls into pieces, which `_unmerge` needs the ids of.
    lone = [i for i in merges.learned if model.whole_words and i not in merges.parts]
    return all(
        symbol in merges.ids for symbol in merges.symbols(i for i in lone if model.tokens[i])
    )


def _unmerge(merges: Merges, full_counts: Sequence[int]) -> dict[int, int]:
    counts, length, lengths = list(full_counts), sum(full_counts), {}
    for token in reversed(merges.learned):
        size = merges.size_with[token] - 1
        if count := counts[token]:
            parts = merges.parts.get(token) or _whole_word_parts(merges, token, size)
            for part in parts:
                counts[part] += count
            length += count * (len(parts) - 1)
        lengths[size] = length
    return lengths


def _whole_word_parts(merges: Merges, token: int, size: int) -> Sequence[int]:
    pieces = merges.merged(merges.symbols([token]), size)
    return [merges.ids[piece] if isinstance(piece, bytes) else piece for piece in pieces]
