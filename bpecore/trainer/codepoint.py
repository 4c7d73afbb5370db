"""Codepoint training, as sentencepiece does it: reserved pieces, an alphabet, then the rest."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._native import lib
from .._native.words import PIECE_OPTIONS, CountSpec, Limits, WordCounter
from ..model import Kind, Model, file_schema
from ..model.alphabet import BYTE_TOKENS, SPACE, SPACE_BYTES
from ..steps.compiling import open_core
from . import learning
from .learning import Effort, Learned

BARRIER = "\x1f"  # no token may span it
_PLACEHOLDER = b"\x1f\x1f<unk>"  # an unknown token for the models that only training uses
# A denormalizer only applies its table.
NO_SPACE_RULES = {
    "add_dummy_prefix": False,
    "remove_extra_whitespaces": False,
    "escape_whitespaces": False,
}
_RANGES = {
    "vocab_size": (1, lib.BPE_MAX_PIECES),
    "character_coverage": (0.98, 1.0),
    "max_sentencepiece_length": (1, 512),
    "num_threads": (1, 1024),
    "max_sentence_length": (10, 1 << 30),
    "num_sub_iterations": (1, 10),
    "shrinking_factor": (0.5, 0.95),
    "seed_sentencepiece_size": (0, 2**31 - 1),
}


def _float32(value: float) -> float:
    return float(struct.unpack("f", struct.pack("f", value))[0])


def check_ranges(options: Mapping[str, Any]) -> None:
    for name, (low, high) in _RANGES.items():
        value = options.get(name, low)
        fits_float32 = abs(value) < 1e30
        if not (fits_float32 and _float32(low) <= _float32(value) <= _float32(high)):
            raise ValueError(f"{name} must be from {low} to {high}, not {value}")


def count_spec(settings: Model, barriers: Iterable[bytes]) -> CountSpec:
    """Count with the normalizer and the split rules of `settings`, cutting out `barriers`."""
    tokens = [_PLACEHOLDER, *dict.fromkeys(barriers)]
    suffix = settings.option("treat_whitespace_as_suffix")
    model = Model(
        mode="codepoint",
        tokens=tokens,
        kinds=bytes([Kind.UNKNOWN]).ljust(len(tokens), bytes([Kind.USER_DEFINED])),
        scores=[0.0] * len(tokens),
        trainer_spec={"treat_whitespace_as_suffix": suffix},
        normalizer_spec=settings.normalizer_spec,
    )
    return count_spec_of(model, settings)


def count_spec_of(model: Model, settings: Model) -> CountSpec:
    """Count the text as `model` prepares it, with the split rules of `settings`."""
    space = space_of(model)
    exchanged = {ord(" "): space, ord(space): " "}  # as the core spells normalized text
    delimiter = settings.option("pretokenization_delimiter").translate(exchanged).encode()
    options = {name: settings.option(name) for name in PIECE_OPTIONS}
    for_unigram = settings.algorithm == "unigram"
    return CountSpec(open_core(model.to_bytes()), options, delimiter, for_unigram)


def space_of(model: Model) -> str:
    """Return how the model's tokens spell a space."""
    return SPACE if model.option("escape_whitespaces") else " "


def character_counts(counter: WordCounter, space: str = SPACE) -> dict[str, int]:
    return {c.replace(" ", space): n for c, n in counter.characters().items() if c != "\0"}


def covering(
    counter: WordCounter, coverage: float, required: str, *, rounded: bool, space: str = SPACE
) -> list[str]:
    """Return the alphabet, commonest first: the characters that cover that share of the corpus.

    With `rounded` it is sentencepiece's. That compares shares as 32-bit floats, so even a coverage
    of 1.0 may leave characters out, and it stops at the coverage even among required characters.
    """
    counts = dict.fromkeys(required.replace("\0", ""), 0) | character_counts(counter, space)
    kept = list(counts)
    if rounded or coverage < 1:
        counts[BARRIER] = counts.get(BARRIER, 0) + counter.barriers
        total, covered = sum(counts.values()) or 1, 0
        kept = []
        for char in sorted(counts, key=lambda c: (c not in required, -counts[c], c)):
            is_covered = _float32(float(covered) / float(total)) >= _float32(coverage)
            if is_covered and (rounded or char not in required):
                break
            covered += counts[char]
            if char != BARRIER:
                kept.append(char)
    return sorted(kept, key=lambda char: (-counts[char], char))


def _best_share(
    merges: Sequence[Learned], counts: Mapping[str, int], budget: int
) -> tuple[int, list[str]]:
    """Share a budget between merges and characters, for `auto_character_coverage`.

    Return how many merges to keep, and the alphabet, so that together they save the most tokens.
    A character saves the byte tokens that would spell it. Each further merge takes a slot, and
    slots for its characters, from the optional characters that save least.
    """
    savings = {c: n * (len(c.encode()) - 1) for c, n in counts.items()}
    ranked = sorted(
        (c for c in counts if not c.isascii()), key=lambda c: (-savings[c], -counts[c], c)
    )
    optional = dict.fromkeys(ranked)  # in rank order, so that `popitem` drops the worst
    needed: set[str] = set()  # by the merges so far
    saved = sum(savings.values())
    best_saved, best_count = -1, 0
    for count in range(len(merges) + 1):
        if count:
            merge = merges[count - 1]
            saved += merge.occurrences
            for char in set(merge.token.decode()) - needed:
                if char in optional:  # what it saves is in the total already
                    del optional[char]
                else:
                    saved += savings[char]
                needed.add(char)
        if count + len(needed) > budget:
            break
        while count + len(needed) + len(optional) > budget:
            worst, _ = optional.popitem()
            saved -= savings[worst]
        if saved >= best_saved:
            best_saved, best_count = saved, count
    needed = set(b"".join(merge.token for merge in merges[:best_count]).decode())
    free_slots = budget - best_count - len(needed)
    return best_count, sorted(needed) + [c for c in ranked if c not in needed][:free_slots]


class CodepointRecipe:
    """One run's options, checked. The specs are stored in the model as they are given.

    `as_sentencepiece` keeps that library's losses: coverage is rounded and may skip required
    characters, and a reserved piece with a space in it is not seen in the corpus.
    """

    def __init__(
        self,
        trainer_spec: Mapping[str, Any],
        normalizer_spec: Mapping[str, Any],
        denormalizer_spec: Mapping[str, Any] | None = None,
        *,
        as_sentencepiece: bool = False,
    ) -> None:
        is_bpe = trainer_spec.get("model_type") == file_schema.MODEL_TYPES["bpe"]
        self._settings = Model(
            mode="codepoint",
            algorithm="bpe" if is_bpe else "unigram",
            tokens=(),
            kinds=b"",
            trainer_spec=trainer_spec,
            normalizer_spec=normalizer_spec,
            denormalizer_spec=denormalizer_spec,
        )
        self._option, self._as_sentencepiece = self._settings.option, as_sentencepiece
        self._check()
        self._reserved = self._reserve()
        self.special_ids = {name.decode(): i for i, (name, _) in self._reserved.items()}
        names = [name for name, _ in self._reserved.values()]
        if not as_sentencepiece:
            names += [name.replace(b" ", SPACE_BYTES) for name in names]
        self.count_spec = count_spec(self._settings, names)
        self.merges: Sequence[Learned] = ()  # those in the model, once it is learned

    def _check(self) -> None:
        option = self._option
        check_ranges(self._settings.trainer_spec)
        if not option("escape_whitespaces"):
            raise ValueError("training needs escape_whitespaces=True")
        if option("use_all_vocab"):
            raise ValueError("use_all_vocab is for word and char models only")
        if option("seed_sentencepieces_file"):
            raise ValueError(
                "seed_sentencepieces_file is not offered: Unigram takes its seeds from the corpus"
            )
        if 0 < option("input_sentence_size") <= 100:
            raise ValueError("input_sentence_size must be 0 or over 100")
        if option("unk_id") < 0 and not option("byte_fallback"):
            raise ValueError("unk_id=-1 needs byte_fallback")
        if option("auto_character_coverage"):
            if self._settings.algorithm != "bpe":
                raise ValueError("auto_character_coverage is for BPE: set character_coverage")
            if option("required_chars") or not option("byte_fallback"):
                raise ValueError(
                    "auto_character_coverage needs byte_fallback and no required_chars"
                )

    def _reserve(self) -> dict[int, tuple[bytes, Kind]]:
        """Place the four roles at their ids, and then each other symbol at the lowest free one."""
        option, size = self._option, self._option("vocab_size")
        reserved: dict[int, tuple[bytes, Kind]] = {}
        for role in ("unk", "bos", "eos", "pad"):
            i, name = option(f"{role}_id"), option(f"{role}_piece").encode()
            if not name:
                raise ValueError(f"{role}_piece must not be empty")
            if i >= size or i in reserved:
                cause = (
                    "is taken" if i < size else f"is too high for a vocab_size as small as {size}"
                )
                raise ValueError(f"{role}_id {i} {cause}")
            if i >= 0:
                reserved[i] = name, Kind.UNKNOWN if role == "unk" else Kind.CONTROL
        placed = {name: i for i, (name, _) in reserved.items()}
        if len(placed) < len(reserved):
            raise ValueError("unk_piece, bos_piece, eos_piece and pad_piece must differ")
        symbols = [
            *((name.encode(), Kind.CONTROL) for name in option("control_symbols")),
            *((name.encode(), Kind.USER_DEFINED) for name in option("user_defined_symbols")),
        ]
        if option("byte_fallback"):
            symbols += [(name, Kind.BYTE) for name in BYTE_TOKENS]
        seen, free = {option("unk_piece").encode()}, 0
        for name, kind in symbols:
            if not name or name in seen:
                cause = "is given twice, or is the unknown token" if name else "is empty"
                raise ValueError(f"the reserved token {name.decode()!r} {cause}")
            seen.add(name)
            while free in reserved:
                free += 1
            reserved[placed.get(name, free)] = name, kind  # a role's name only changes its kind
        learning.check_room(size, len(reserved), "the reserved tokens")
        return reserved

    def _first_model(self, alphabet: Sequence[str]) -> Model:
        fallback = self._option("byte_fallback")
        reserved = list(BYTE_TOKENS) if fallback else [_PLACEHOLDER]
        kinds = [Kind.BYTE if fallback else Kind.UNKNOWN] * len(reserved)
        return Model(
            mode="codepoint",
            tokens=reserved + [char.encode() for char in alphabet],
            kinds=bytes(kinds + [Kind.NORMAL] * len(alphabet)),
            scores=[0.0] * (len(reserved) + len(alphabet)),
            trainer_spec={"byte_fallback": fallback},
        )

    def learn(self, counter: WordCounter, effort: Effort) -> Model:
        # sentencepiece makes a BPE model even from a corpus of nothing but reserved pieces.
        is_bpe = self._settings.algorithm == "bpe"
        if not (self._as_sentencepiece and is_bpe and counter.barriers):
            learning.check_corpus(counter)
        budget = self._option("vocab_size") - len(self._reserved)
        if is_bpe:
            pieces = self._learn_merges(counter, budget, effort)
            scores = [-float(rank) for rank in range(len(pieces))]
        else:
            learned = learning.learn_pieces(
                counter, self._settings, self._alphabet(counter), budget, effort
            )
            pieces, scores = list(learned), list(learned.values())
        return self._assemble(pieces, scores, effort)

    def _alphabet(self, counter: WordCounter) -> list[str]:
        required, rounded = self._option("required_chars"), self._as_sentencepiece
        if not self._as_sentencepiece:
            required = required.replace(" ", SPACE)
        alphabet = covering(counter, self._option("character_coverage"), required, rounded=rounded)
        if self._as_sentencepiece and (banned := {" ", "▅"}.intersection(alphabet, required)):
            raise ValueError(f"required_chars must not hold {min(banned)!r}")
        learning.check_room(
            self._option("vocab_size"),
            len(self._reserved) + len(alphabet),
            f"{len(self._reserved)} reserved tokens and {len(alphabet)} characters",
            ", or lower character_coverage",
        )
        return alphabet

    def _learn_merges(self, counter: WordCounter, budget: int, effort: Effort) -> list[bytes]:
        """Return the tokens that merges make, in order, and then the alphabet."""
        limits = Limits(effort.least_count)
        if self._option("auto_character_coverage"):
            counts = character_counts(counter)
            counts.pop(BARRIER, None)
            first = self._first_model(list(counts))
            merges = learning.learn_merges(counter, first, budget, limits, effort)
            kept, alphabet = _best_share(merges, counts, budget)
            self.merges = merges[:kept]
        else:
            alphabet = self._alphabet(counter)
            first, wanted = self._first_model(alphabet), budget - len(alphabet)
            self.merges = learning.learn_merges(counter, first, wanted, limits, effort)
        return [merge.token for merge in self.merges] + [char.encode() for char in alphabet]

    def _assemble(self, pieces: list[bytes], scores: list[float], effort: Effort) -> Model:
        """Put the reserved tokens at their ids, and the learned pieces at the others."""
        size, spec = len(pieces) + len(self._reserved), dict(self._settings.trainer_spec)
        if not self._option("hard_vocab_limit"):
            spec["vocab_size"] = size
        elif size < self._option("vocab_size"):
            raise learning.unreachable_size(self._option("vocab_size"), size, effort)
        if max(self._reserved) >= size:
            raise ValueError(f"id {max(self._reserved)} is reserved, but there are {size} tokens")
        if both := {name for name, _ in self._reserved.values()}.intersection(pieces):
            name = min(both).decode()
            raise ValueError(f"{name!r} is both a reserved token and a required character")
        kinds = bytearray([Kind.NORMAL]) * len(pieces)
        for i, (token, kind) in sorted(self._reserved.items()):
            pieces.insert(i, token)
            kinds.insert(i, kind)
            scores.insert(i, 0.0)
        return replace(
            self._settings, tokens=pieces, kinds=bytes(kinds), scores=scores, trainer_spec=spec
        )
