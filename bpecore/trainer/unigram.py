"""Unigram training, from the counted words to a full vocabulary of scored pieces.

csrc/train/unigram_learn.c does the learning. It leaves about a tenth more pieces than are wanted,
and may have dropped characters that it never used alone.
"""

from __future__ import annotations

from collections.abc import Sequence

from .._native.words import UnigramOptions, WordCounter
from .._util import progress_bars
from ..model import Model
from .learning import Effort

OPTIONS = ("seed_sentencepiece_size", "num_sub_iterations", "shrinking_factor")

_SPARE_PIECES = 1.1  # pruning ends at this many times the vocabulary size
_RESTORED_STEP = 0.0001  # between the scores of characters that are put back, so that none tie
# With seed_sentencepiece_size=0, sentencepiece takes the larger of these two numbers of seeds.
_LEAST_SEEDS, _SEEDS_PER_TOKEN = 100_000, 8


def learn(
    counter: WordCounter, settings: Model, alphabet: Sequence[str], budget: int, effort: Effort
) -> dict[bytes, float]:
    """Return up to `budget` pieces and their scores, best first. The alphabet is among them."""
    option, size = settings.option, settings.option("vocab_size")
    options = UnigramOptions(
        unit=effort.unit,
        least_count=effort.least_count,
        seed_size=option("seed_sentencepiece_size") or max(_LEAST_SEEDS, _SEEDS_PER_TOKEN * size),
        estimates=option("num_sub_iterations"),
        shrinking_factor=option("shrinking_factor"),
        final_size=int(size * _SPARE_PIECES),
    )
    as_counted = [character.replace("▁", " ") for character in alphabet]
    with progress_bars.bar(effort.progress, None, " rounds", "pruning") as bar:
        learned = counter.unigram_scores(as_counted, options, lambda: bar.update(1))
    scores = {piece.replace(" ", "▁"): score for piece, score in learned.items()}

    lowest = min(scores.values(), default=0.0)
    dropped = [character for character in alphabet if character not in scores]
    scores |= {character: lowest + _RESTORED_STEP * i for i, character in enumerate(dropped)}

    best_first = sorted(scores, key=lambda piece: (-scores[piece], piece))
    longer = [piece for piece in best_first if len(piece) > 1]
    surplus = set(longer[budget - len(alphabet) :])
    return {piece.encode(): scores[piece] for piece in best_first if piece not in surplus}
