"""Which pair makes each token, whether a model lists its merges or has only ranks or scores."""

from __future__ import annotations

from .._native import Core, lib
from ..model import Kind, Model, file_schema, pack_array, protobuf
from ..model.last_merge import Symbols, last_cut

_NO_PART = 0xFFFFFFFF


def by_priority(core: Core, model: Model) -> list[tuple[int, int]]:
    if model.merges is not None:
        return list(model.merges)
    parts = last_merges(core, model)
    made = [i for i, pair in parts.items() if max(pair) < core.vocab_size]
    if model.scores:
        made.sort(key=lambda i: -model.scores[i])
    return [parts[i] for i in made]


def last_merges(core: Core, model: Model) -> dict[int, tuple[int, int]]:
    """Map each token that merging can reach to the pair that makes it, in order of id.

    A part past the vocabulary is a character that has no id.
    """
    if model.merges is not None:
        return _last_listed_merges(model)
    flat = core.last_merges()
    pairs = zip(flat[::2], flat[1::2], strict=True)
    return {i: pair for i, pair in enumerate(pairs) if pair[0] != _NO_PART}


def with_last_merges(core: Core, data: bytes) -> bytes:
    """Add to a rank model's file what the core had to work out, so that it loads faster."""
    message = {
        "version": file_schema.version_of({"last_merges": b""}),
        "last_merges": pack_array(core.last_merges()),
    }
    longer = protobuf.serialize(message, file_schema.MODEL) + data
    return longer if len(longer) <= lib.BPE_MAX_MODEL_SIZE else data


def _last_listed_merges(model: Model) -> dict[int, tuple[int, int]]:
    if model.word_suffix:
        return _last_cuts(model, [tuple(model.symbols_of(token)) for token in model.tokens])
    symbols = "latin-1" if model.mode == "byte" else "utf-8"  # a character for each start symbol
    return _last_cuts(model, [token.decode(symbols) for token in model.tokens])


def _last_cuts(model: Model, texts: list[Symbols]) -> dict[int, tuple[int, int]]:
    ids = {text: i for i, text in enumerate(texts) if model.kinds[i] == Kind.NORMAL}
    listed = reversed(list(enumerate(model.merges or ())))  # a pair keeps its first place
    places = {(texts[left], texts[right]): n for n, (left, right) in listed}
    cuts = {text: last_cut(text, lambda *pair: places.get(pair)) for text in ids}
    return {ids[text]: (ids[text[:at]], ids[text[at:]]) for text, at in cuts.items() if at}
