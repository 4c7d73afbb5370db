"""Training that appends to a model: byte mode, which grows from the 256 bytes, and any `base`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._native import lib
from .._native.words import CountSpec, Limits, WordCounter
from ..model import Kind, Model, Prefix
from ..model.editing import add_tokens
from ..model.tokens import add_special_tokens, resized, special_tokens
from ..steps.compiling import open_core
from ..tokenizer import Tokenizer
from . import codepoint, learning
from .learning import Effort, Learned


def bytes_alone(patterns: Sequence[str]) -> Model:
    tokens = [bytes([byte]) for byte in range(256)]
    kinds = bytes([Kind.NORMAL]) * 256
    return Model(mode="byte", tokens=tokens, kinds=kinds, merges=[], patterns=patterns)


class GrowthRecipe:
    """New tokens take the ids after the base's, and merge after its own.

    They are followed by the new user-defined `symbols`, and then by the new `specials`.
    """

    def __init__(
        self,
        base: Model,
        vocab_size: int,
        specials: Sequence[str],
        symbols: Sequence[str],
        hard_vocab_limit: bool,
        options: Mapping[str, Any],
    ) -> None:
        self._base, self._size, self._hard = base, vocab_size, hard_vocab_limit
        self._options, self._symbols = options, symbols
        known = special_tokens(base)
        self._specials = [name for name in specials if name not in known]
        first_special = vocab_size - len(self._specials)
        self.special_ids = known | {name: i for i, name in enumerate(self._specials, first_special)}
        marked = self._marked = self._with_reserved(base)
        self._budget = vocab_size - len(marked.tokens)
        most = lib.BPE_MAX_TOKENS if base.mode == "byte" else lib.BPE_MAX_PIECES
        if vocab_size > most:
            raise ValueError(f"vocab_size must be at most {most}, not {vocab_size}")
        what = f"the first {len(base.tokens)} tokens"
        if symbols:
            what += ", the user_defined_symbols"
        if self._specials:
            what += " and the special tokens"
        learning.check_room(vocab_size, len(marked.tokens), what)
        self.count_spec = self._count_spec(marked)
        self.merges: Sequence[Learned] = ()  # once it has learned

    def _with_reserved(self, model: Model) -> Model:
        if self._symbols:
            model = add_tokens(model, self._symbols)
        return add_special_tokens(model, self._specials)

    def _count_spec(self, marked: Model) -> CountSpec:
        if marked.subword_prefix:
            raise ValueError(
                f"base starts its subwords with {marked.subword_prefix!r}, which training cannot "
                "learn: add tokens to it with with_tokens"
            )
        if marked.mode == "byte":
            return CountSpec(open_core(marked.to_bytes()), {})
        if marked.word_suffix:
            raise ValueError(
                f"base ends its words with the suffix {marked.word_suffix!r}, which codepoint "
                "training cannot learn: add tokens to it with with_tokens"
            )
        codepoint.check_ranges(self._options)
        dummy = marked.option("add_dummy_prefix") or marked.prefix != Prefix.SPEC
        settings = replace(
            marked,
            trainer_spec={**marked.trainer_spec, **self._options},
            normalizer_spec={**marked.normalizer_spec, "add_dummy_prefix": dummy},
        )
        if marked.normalizers or marked.patterns:
            return codepoint.count_spec_of(marked, settings)
        space = codepoint.space_of(marked).encode()
        reserved = (
            token.replace(b" ", space)
            for i, (token, kind) in enumerate(zip(marked.tokens, marked.kinds, strict=True))
            if kind not in (Kind.NORMAL, Kind.UNUSED) or i in marked.added
        )
        return codepoint.count_spec(settings, reserved)

    def _new_characters(self, counter: WordCounter) -> list[bytes]:
        known = set(self._marked.tokens)
        if self._base.option("byte_fallback"):  # <0x0A> spells a line feed, and is trained to
            known.update(bytes([byte]) for byte in range(128))
        space = codepoint.space_of(self._base)
        required = self._options["required_chars"].replace(" ", space)
        coverage = self._options["character_coverage"]
        alphabet = codepoint.covering(counter, coverage, required, rounded=False, space=space)
        characters = [c.encode() for c in alphabet if c.encode() not in known]
        needed = len(self._marked.tokens) + len(characters)
        what = f"the base and {len(characters)} new characters"
        learning.check_room(self._size, needed, what, ", or lower character_coverage")
        return characters

    def learn(self, counter: WordCounter, effort: Effort) -> Model:
        learning.check_corpus(counter)
        base = self._base
        characters = self._new_characters(counter) if base.mode == "codepoint" else []
        limits = Limits(max(effort.least_count, 1), self._options.get("max_token_length", 0))
        budget, self.merges = self._budget - len(characters), []
        while len(self.merges) < budget:
            # With the reserved tokens in it, none is learned from what a normalizer makes.
            first = _appended(self._marked, self.merges, characters)
            wanted = budget - len(self.merges)
            more = learning.learn_merges(counter, first, wanted, limits, effort)
            kept = _reachable(base, [*self.merges, *more], characters)
            all_kept = len(kept) == len(self.merges) + len(more)
            has_grown = len(kept) > len(self.merges)
            self.merges = kept
            if all_kept or not has_grown:  # another pass would find nothing new
                break
        if self._hard and len(self.merges) < budget:
            reachable = self._size - budget + len(self.merges)
            raise learning.unreachable_size(self._size, reachable, effort)
        return resized(self._with_reserved(_appended(base, self.merges, characters)))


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
    kinds = base.kinds + bytes([Kind.NORMAL]) * len(new)
    model = replace(base, tokens=[*base.tokens, *new], kinds=kinds)
    if base.merges is not None:
        ids = model.normal_ids()
        pairs = [(ids[merge.left], ids[merge.right]) for merge in merges]
        model = replace(model, merges=[*base.merges, *pairs])
    if base.mode == "codepoint":
        # Llama 2's lowest score is -1e9, where 32-bit floats lie 64 apart.
        lowest = min(filter(math.isfinite, base.scores), default=0.0)
        step = 2.0 ** max(0, math.frexp(lowest)[1] - 23)
        scores = [lowest - step * (k + 1) for k in range(len(new))]
        model = replace(model, scores=[*base.scores, *scores])
    return model
