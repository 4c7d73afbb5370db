"""Changing a vocabulary, always in a copy. Internal: use the methods of `Tokenizer`."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..formats._specials import add_special_tokens, resized
from ..tokenizer import Tokenizer
from . import Kind, Model


def with_special_tokens(tok: Tokenizer, names: Iterable[str] | Mapping[str, int]) -> Tokenizer:
    """Add special tokens after the last id, or at the free ids that a mapping gives.

    Every old id stays, and a name that is special already keeps its id.
    """
    return Tokenizer(add_special_tokens(tok._model, names).to_bytes())


def shrink(tok: Tokenizer, vocab_size: int) -> Tokenizer:
    """Drop the merges that were learned last, as if training had stopped at `vocab_size`.

    Bytes, characters, and special and added tokens all stay. `id_map` tells where they move.
    """
    model, vocab_size = tok._model, operator.index(vocab_size)
    spare, size = spare_ids(model), len(model.tokens)
    if not size - len(spare) <= vocab_size <= size:
        raise ValueError(
            f"vocab_size must be from {size - len(spare)} (no merges left) to {size} (all of "
            f"them), not {vocab_size}" + "; to grow, use train(..., base=tok)" * (vocab_size > size)
        )
    dropped = set(spare[: size - vocab_size])
    kept = [i for i in range(size) if i not in dropped]
    # SentencePiece's trainer puts these tokens at the ids that it was given, and the rest around.
    roles = _placed_ids(model)
    pinned = sorted(i for i in set(roles.values()) if i < vocab_size)
    kept = [i for i in kept if i not in pinned]
    for i in pinned:
        kept.insert(i, i)
    moved = {old: new for new, old in enumerate(kept)}
    smaller = replace(
        model,
        tokens=[model.tokens[i] for i in kept],
        kinds=bytes(model.kinds[i] for i in kept),
        scores=_scores(model, kept, dropped) if model.mode == "codepoint" else (),
        merges=_merges(model, moved),
        added={moved[i]: flags for i, flags in model.added.items()},
        bos_id=None if model.bos_id is None else moved[model.bos_id],
        eos_id=None if model.eos_id is None else moved[model.eos_id],
        trainer_spec={
            **model.trainer_spec,
            **{k: moved[i] for k, i in roles.items() if moved[i] != i},
        },
    )
    return Tokenizer(resized(smaller).to_bytes())


def id_map(old: Tokenizer, new: Tokenizer) -> dict[int, int]:
    """Map each id of `old` to the same token's id in `new`. A token that `new` lacks is absent."""
    if old.mode != new.mode:
        raise ValueError(f"a {old.mode} model and a {new.mode} model have no tokens in common")
    new_ids = _ids(new._model)
    return {i: new_ids[key] for key, i in _ids(old._model).items() if key in new_ids}


def _ids(model: Model) -> dict[tuple[bytes, bool], int]:
    """In byte mode an added token may have the bytes of an ordinary one, and is another token."""
    return {
        (token, model.mode == "byte" and kind != Kind.NORMAL): i
        for i, (token, kind) in enumerate(zip(model.tokens, model.kinds, strict=True))
        if token
    }


def _is_symbol(model: Model, i: int) -> bool:
    """Tell the tokens that merging starts from."""
    token = model.tokens[i]
    return len(token if model.mode == "byte" else token.decode()) == 1


def _results(model: Model) -> list[int]:
    """Return the id that each listed merge makes."""
    ids = {token: i for i, token in enumerate(model.tokens) if model.kinds[i] == Kind.NORMAL}
    pairs = model.merges or ()
    return [ids.get(model.tokens[left] + model.tokens[right], -1) for left, right in pairs]


def spare_ids(model: Model) -> list[int]:
    """List the ids that can go, in the order that they do: gaps, then the last learned."""
    needed = {*model.added, model.bos_id, model.eos_id}
    free = [i for i in reversed(range(len(model.tokens))) if i not in needed]
    gaps = [i for i in free if not model.tokens[i]]
    merged = [
        i
        for i in free
        if model.kinds[i] in (Kind.NORMAL, Kind.UNUSED)
        and model.tokens[i]
        and not _is_symbol(model, i)
    ]
    if model.merges is not None and not model.whole_words:  # RoBERTa's ids follow frequency
        place = {i: n for n, i in reversed(list(enumerate(_results(model))))}
        merged.sort(key=lambda i: -place.get(i, len(model.merges or ())))
    return gaps + merged


def _placed_ids(model: Model) -> dict[str, int]:
    roles = {f"{name}_id": model.option(f"{name}_id") for name in ("unk", "bos", "eos", "pad")}
    reserved = (Kind.UNKNOWN, Kind.CONTROL, Kind.USER_DEFINED) if model.mode == "codepoint" else ()
    return {
        k: i for k, i in roles.items() if 0 <= i < len(model.kinds) and model.kinds[i] in reserved
    }


def _scores(model: Model, kept: list[int], dropped: set[int]) -> list[float]:
    """Move the characters' scores, which order no merge, up into the places of dropped merges."""
    scores, freed = list(model.scores), [model.scores[i] for i in dropped]
    top = max(freed, default=-math.inf)
    below = (i for i in kept if scores[i] < top and model.kinds[i] == Kind.NORMAL)
    characters = sorted((i for i in below if _is_symbol(model, i)), key=lambda i: -scores[i])
    places = sorted(freed + [scores[i] for i in characters], reverse=True)
    for i, score in zip(characters, places, strict=False):
        scores[i] = score
    return [scores[i] for i in kept]


def _merges(model: Model, moved: dict[int, int]) -> list[tuple[int, int]] | None:
    if model.merges is None:
        return None
    return [
        (moved[left], moved[right])
        for (left, right), made in zip(model.merges, _results(model), strict=True)
        if left in moved and right in moved and made in moved
    ]
