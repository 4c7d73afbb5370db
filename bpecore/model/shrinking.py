"""Shrinking a vocabulary: choosing the tokens that go, and closing up the ids of the rest."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .model import Kind, Model
from .tokens import resized

# The keys under which `Model.export_settings` holds ids, at any depth.
_KEYS_OF_IDS = ("ids", "cls", "sep", "pad_id", "id_before", "id_after")


def shrink(model: Model, vocab_size: int) -> Model:
    """Drop the merges that were learned last, as if training had stopped at `vocab_size`.

    A Unigram model loses the tokens with the lowest scores.
    """
    spare = check_size(model, vocab_size)
    return _without(model, set(spare[: len(model.tokens) - vocab_size]))


def shrink_by_use(
    model: Model, vocab_size: int, counts: Sequence[int], parts: Mapping[int, tuple[int, int]]
) -> Model:
    """Drop the tokens that a corpus uses least. `parts` has the pair that makes each token.

    A token goes only once no token that stays is made from it. Merging builds a token from its
    parts alone, so every token that it built before and that stays is still built. The uses of a
    token that goes pass to its parts, where the text now stops merging. Among tokens that are used
    equally often, the one that was learned last goes first. A Unigram token has no parts.
    """
    lateness = {i: place for place, i in enumerate(check_size(model, vocab_size))}
    uses = Counter({i: counts[i] for i in lateness})
    dependents = Counter(part for i in lateness for part in parts.get(i, ()))

    def entry(i: int) -> tuple[int, bool, int, int]:
        is_built = i in parts
        return uses[i], is_built, lateness[i], i

    heap = sorted(entry(i) for i in lateness if not dependents[i])
    dropped = set()
    for _ in range(len(model.tokens) - vocab_size):
        i = heapq.heappop(heap)[-1]
        dropped.add(i)
        for part in parts.get(i, ()):
            uses[part] += uses[i]
            dependents[part] -= 1
            if part in lateness and not dependents[part]:
                heapq.heappush(heap, entry(part))
    return _without(model, dropped)


def check_size(model: Model, vocab_size: int) -> list[int]:
    """Refuse a size that shrinking cannot reach, and return the `spare_ids`."""
    if model.algorithm == "wordpiece":
        raise ValueError("shrinking needs merges or scores, and a WordPiece model has neither")
    spare, size = spare_ids(model), len(model.tokens)
    if not size - len(spare) <= vocab_size <= size:
        advice = "; to grow, use train(..., base=tok)" if vocab_size > size else ""
        raise ValueError(
            f"vocab_size must be from {size - len(spare)} (single characters only) to {size} "
            f"(every token), not {vocab_size}{advice}"
        )
    return spare


def _without(model: Model, dropped: set[int]) -> Model:
    size = len(model.tokens)
    vocab_size = size - len(dropped)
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
    settings = _with_ids_mapped(model.export_settings, lambda i: moved.get(i, i))
    if (last := settings.get("last_in_vocab")) is not None:
        settings["last_in_vocab"] = sum(i <= last for i in kept) - 1
    config = dict(model.config)
    if "vocab_size" in config:
        config["vocab_size"] = vocab_size
    return resized(replace(smaller, config=config, export_settings=settings))


def _with_ids_mapped(value: Any, move: Callable[[int], object], key: str = "") -> Any:
    """Copy JSON of `Model.export_settings`, with each id in it passed through `move`."""
    if isinstance(value, Mapping):
        return {name: _with_ids_mapped(item, move, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_ids_mapped(item, move, key) for item in value]
    return move(value) if key in _KEYS_OF_IDS and type(value) is int else value


def _is_symbol(model: Model, i: int) -> bool:
    """Tell the tokens that merging starts from."""
    token = model.tokens[i]
    token = token.removeprefix(model.subword_prefix.encode()) or token
    token = token.removesuffix(model.word_suffix.encode())
    return len(token if model.mode == "byte" else token.decode()) == 1


def _results(model: Model) -> list[int]:
    """Return the id that each listed merge makes."""
    ids = model.normal_ids()
    tokens, prefix = model.tokens, model.subword_prefix.encode()
    return [
        ids.get(tokens[left] + tokens[right].removeprefix(prefix), -1)
        for left, right in model.merges or ()
    ]


def spare_ids(model: Model) -> list[int]:
    """List the ids that can go, in the order that they do: gaps, then the last learned."""
    needed = {*model.added, model.bos_id, model.eos_id}
    _with_ids_mapped(model.export_settings, needed.add)
    free = [i for i in reversed(range(len(model.tokens))) if i not in needed]
    gaps = [i for i in free if not model.tokens[i]]
    merged = [
        i
        for i in free
        if model.kinds[i] in (Kind.NORMAL, Kind.UNUSED)
        and model.tokens[i]
        and not _is_symbol(model, i)
    ]
    if model.algorithm == "unigram":
        merged.sort(key=model.scores.__getitem__)
    elif model.merges is not None and not model.whole_words:  # RoBERTa's ids follow frequency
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
    if model.algorithm == "unigram":  # where every score counts
        return [model.scores[i] for i in kept]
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
