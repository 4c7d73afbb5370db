"""Learning from the counted words: merges for BPE, or scored pieces for Unigram."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from .._native.words import Limits, UnigramOptions, WordCounter
from .._util import progress_bars
from ..errors import CorpusError
from ..model import Model
from ..model.alphabet import SPACE
from ..steps.compiling import open_core

_SPARE_PIECES = 1.1  # pruning ends at this many times the vocabulary size
_RESTORED_STEP = 0.0001  # between the scores of characters that are put back, so that none tie
# With seed_sentencepiece_size=0, sentencepiece takes the larger of these two numbers of seeds.
_LEAST_SEEDS, _SEEDS_PER_TOKEN = 100_000, 8


class Effort(NamedTuple):
    """How a recipe is to learn from the counted words."""

    min_frequency: int = 0
    unit: int = 1  # the count of a word that occurs once, in a source of weight 1
    threads: int = 1
    progress: bool = False

    @property
    def least_count(self) -> int:
        return self.min_frequency * self.unit


class Learned(NamedTuple):
    """A merge, by its tokens' text, since their ids may be settled only at the end."""

    left: bytes
    right: bytes
    occurrences: int
    length: int

    @property
    def token(self) -> bytes:
        return self.left + self.right


def unreachable_size(wanted: int, reachable: int, effort: Effort) -> ValueError:
    remedy = "lower min_frequency" if effort.min_frequency else "add text"
    return ValueError(
        f"vocab_size {wanted} cannot be reached: this corpus gives at most {reachable} tokens. "
        f"Ask for that many, {remedy}, or pass hard_vocab_limit=False"
    )


def check_corpus(counter: WordCounter) -> None:
    if counter.is_empty:
        raise CorpusError("the corpus is empty: it holds no text but special tokens and line ends")


def check_room(vocab_size: int, needed: int, what: str, advice: str = "") -> None:
    if vocab_size < needed:
        raise ValueError(
            f"vocab_size {vocab_size} is too small: {what} take {needed}. "
            f"Ask for at least that many{advice}"
        )


def learn_merges(
    counter: WordCounter, first: Model, budget: int, limits: Limits, effort: Effort
) -> Sequence[Learned]:
    """Return up to `budget` merges that each make a new token, starting from those of `first`."""
    if not budget:
        return []
    tokens = list(first.tokens)
    made: dict[bytes, Learned] = {}
    steps = counter.merges(open_core(first.to_bytes()), budget, limits, effort.threads)
    with progress_bars.bar(effort.progress, budget, " merges", "merging") as bar, closing(steps):
        for left, right, occurrences, length in steps:
            token = tokens[left] + tokens[right]
            tokens.append(token)
            if token not in made:  # two pairs spell one token only once neither occurs
                made[token] = Learned(tokens[left], tokens[right], occurrences, length)
                bar.update(1)
                if len(made) == budget:
                    break
    return list(made.values())


def learn_pieces(
    counter: WordCounter, settings: Model, alphabet: Sequence[str], budget: int, effort: Effort
) -> dict[bytes, float]:
    """Return up to `budget` pieces and their scores, best first. The alphabet is among them.

    The core leaves about a tenth more pieces than are wanted, and drops the characters that it
    never uses alone. Those come back with the lowest scores, and then the surplus goes.
    """
    option, size = settings.option, settings.option("vocab_size")
    options = UnigramOptions(
        unit=effort.unit,
        least_count=effort.least_count,
        seed_size=option("seed_sentencepiece_size") or max(_LEAST_SEEDS, _SEEDS_PER_TOKEN * size),
        estimates=option("num_sub_iterations"),
        shrinking_factor=option("shrinking_factor"),
        final_size=int(size * _SPARE_PIECES),
    )
    as_counted = [character.replace(SPACE, " ") for character in alphabet]
    with progress_bars.bar(effort.progress, None, " rounds", "pruning") as bar:
        learned = counter.unigram_scores(as_counted, options, lambda: bar.update(1))
    scores = {piece.replace(" ", SPACE): score for piece, score in learned.items()}

    lowest = min(scores.values(), default=0.0)
    dropped = [character for character in alphabet if character not in scores]
    scores |= {character: lowest + _RESTORED_STEP * i for i, character in enumerate(dropped)}

    best_first = sorted(scores, key=lambda piece: (-scores[piece], piece))
    longer = [piece for piece in best_first if len(piece) > 1]
    surplus = set(longer[budget - len(alphabet) :])
    return {piece.encode(): scores[piece] for piece in best_first if piece not in surplus}
