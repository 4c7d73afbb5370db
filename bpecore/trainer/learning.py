"""What training does alike in both modes: take merges until a budget is spent."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from .._native.words import Limits, WordCounter
from .._util import progress_bars
from ..errors import CorpusError
from ..model import Model
from ..steps.compiling import open_core


class Learned(NamedTuple):
    """A merge, by its tokens' text, since their ids may be settled only at the end."""

    left: bytes
    right: bytes
    occurrences: int
    length: int

    @property
    def token(self) -> bytes:
        return self.left + self.right


class UnreachableSizeError(ValueError):
    """The corpus has too few pairs for the vocabulary size."""

    def __init__(self, wanted: int, reachable: int) -> None:
        super().__init__(wanted, reachable)
        self.wanted, self.reachable = wanted, reachable
        self.min_frequency = 0

    def __str__(self) -> str:
        remedy = "lower min_frequency" if self.min_frequency else "add text"
        return (
            f"vocab_size {self.wanted} cannot be reached: this corpus gives at most "
            f"{self.reachable} tokens. Ask for that many, {remedy}, or pass "
            "hard_vocab_limit=False"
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


def learn(
    counter: WordCounter, first: Model, budget: int, limits: Limits, *, threads: int, progress: bool
) -> Sequence[Learned]:
    """Return up to `budget` merges that each make a new token."""
    tokens, made = list(first.tokens), dict[bytes, Learned]()
    if not budget:
        return []
    with (
        progress_bars.bar(progress, budget, " merges", "merging") as bar,
        closing(counter.merges(open_core(first.to_bytes()), budget, limits, threads)) as steps,
    ):
        for left, right, occurrences, length in steps:
            tokens.append(token := tokens[left] + tokens[right])
            if token not in made:  # two pairs spell one token only once neither occurs
                made[token] = Learned(tokens[left], tokens[right], occurrences, length)
                bar.update(1)
                if len(made) == budget:
                    break
    return list(made.values())
