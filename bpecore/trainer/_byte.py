"""Training that appends to a model: byte mode, which grows from the 256 bytes, and any `base`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._native import lib
from .._native._words import CountSpec, WordCounter
from ..model import Kind, Model, Prefix
from ..model._draft import resized
from ..model._specials import add_special_tokens, special_tokens
from ..steps._compile import open_core
from ..tokenizer import Tokenizer
from . import _codepoint, _learning
from ._learning import Learned


def bytes_alone(patterns: Sequence[str]) -> Model:
    tokens = [bytes([byte]) for byte in range(256)]
    kinds = bytes([Kind.NORMAL]) * 256
    return Model(mode="byte", tokens=tokens, kinds=kinds, merges=[], patterns=patterns)


class GrowthRecipe:
    """New tokens take the ids after the base's and merge after its own. New specials come last."""

    def __init__(
        self,
        base: Model,
        vocab_size: int,
        specials: Sequence[str],
        hard_vocab_limit: bool,
        options: Mapping[str, Any],
    ) -> None:
        self._base, self._size, self._hard = base, vocab_size, hard_vocab_limit
        self._options = options
        known = special_tokens(base)
        self._specials = [name for name in specials if name not in known]
        first_special = vocab_size - len(self._specials)
        self.special_ids = known | {name: i for i, name in enumerate(self._specials, first_special)}
        marked = add_special_tokens(base, self._specials)
        self._budget = vocab_size - len(marked.tokens)
        most = lib.BPE_MAX_TOKENS if base.mode == "byte" else lib.BPE_MAX_PIECES
        if vocab_size > most:
            raise ValueError(f"vocab_size must be at most {most}, not {vocab_size}")
        what = f"the first {len(base.tokens)} tokens"
        if self._specials:
            what += " and the specials"
        _learning.check_room(vocab_size, len(marked.tokens), what)
        self.count_spec = self._count_spec(marked)
        self.merges: Sequence[Learned] = ()  # once it has learned

    def _count_spec(self, marked: Model) -> CountSpec:
        if marked.mode == "byte":
            return CountSpec(open_core(marked.to_bytes()), {})
        if not marked.option("escape_whitespaces"):
            raise ValueError("a base model must have escape_whitespaces=True")
        _codepoint.check_ranges(self._options)
        dummy = marked.option("add_dummy_prefix") or marked.prefix != Prefix.SPEC
        settings = replace(
            marked,
            trainer_spec={**marked.trainer_spec, **self._options},
            normalizer_spec={**marked.normalizer_spec, "add_dummy_prefix": dummy},
        )
        reserved = (
            token
            for i, (token, kind) in enumerate(zip(marked.tokens, marked.kinds, strict=True))
            if kind not in (Kind.NORMAL, Kind.UNUSED) or i in marked.added
        )
        return _codepoint.count_spec(settings, (t.replace(b" ", "▁".encode()) for t in reserved))

    def learn(self, counter: WordCounter, *, progress: bool = False) -> Model:
        _learning.check_corpus(counter)
        base, characters = self._base, []
        if base.mode == "codepoint":
            coverage, required = (
                self._options["character_coverage"],
                self._options["required_chars"],
            )
            known = set(base.tokens)
            if base.option("byte_fallback"):  # <0x0A> spells a line feed, and is trained to
                known.update(bytes([byte]) for byte in range(128))
            alphabet = _codepoint.covering(
                counter, coverage, required.replace(" ", "▁"), rounded=False
            )
            characters = [c.encode() for c in alphabet if c.encode() not in known]
            needed = self._size - self._budget + len(characters)
            what = f"the base and {len(characters)} new characters"
            _learning.check_room(self._size, needed, what, ", or lower character_coverage")
        budget, self.merges = self._budget - len(characters), []
        while len(self.merges) < budget:
            first = _appended(base, self.merges, characters)
            more = _learning.learn(counter, first, budget - len(self.merges), progress=progress)
            kept = _reachable(base, [*self.merges, *more], characters)
            lost, gained = len(self.merges) + len(more) - len(kept), len(kept) - len(self.merges)
            self.merges = kept
            if not lost or gained <= 0:
                break
        if self._hard and len(self.merges) < budget:
            reachable = self._size - budget + len(self.merges)
            raise _learning.UnreachableSizeError(self._size, reachable)
        return resized(add_special_tokens(_appended(base, self.merges, characters), self._specials))


def _reachable(base: Model, merges: list[Learned], characters: list[bytes]) -> list[Learned]:
    """Keep the tokens that merging builds, each with the pair that it is really built from.

    With ranks or scores, a new token can open the way to an old one that nothing built before, as
    Llama 3 has. The learner does not foresee that merge, which may take a later token's place.
    """
    if base.merges is not None:
        return merges
    model = _appended(base, merges, characters)
    pairs = ((model.tokens[a], model.tokens[b]) for a, b in Tokenizer(model.to_bytes()).merges)
    parts = {left + right: (left, right) for left, right in pairs}
    return [Learned(*parts[m.token], m.occurrences, m.length) for m in merges if m.token in parts]


def _appended(base: Model, merges: Sequence[Learned], characters: list[bytes]) -> Model:
    new = [merge.token for merge in merges] + characters
    model = replace(base, tokens=[*base.tokens, *new], kinds=base.kinds + b"\x01" * len(new))
    if base.merges is not None:
        ids = {t: i for i, t in enumerate(model.tokens) if model.kinds[i] == Kind.NORMAL}
        pairs = [(ids[merge.left], ids[merge.right]) for merge in merges]
        model = replace(model, merges=[*base.merges, *pairs])
    if base.mode == "codepoint":
        # Llama 2's lowest score is -1e9, where 32-bit floats lie 64 apart.
        lowest = min(filter(math.isfinite, base.scores), default=0.0)
        step = 2.0 ** max(0, math.frexp(lowest)[1] - 23)
        scores = [lowest - step * (k + 1) for k in range(len(new))]
        model = replace(model, scores=[*base.scores, *scores])
    return model
