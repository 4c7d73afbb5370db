"""How merging builds each token.

A token that merging builds inside a text is built exactly as it is on its own, since no merge has
crossed its ends by then. So each token has one real last merge, and no other split of it ever
stands side by side.
"""

from __future__ import annotations

from dataclasses import replace

from .._native import Core
from .model import Model

_NO_PART = 0xFFFFFFFF


def last_merges(model: Model, core: Core | None = None) -> dict[int, tuple[int, int]]:
    """Map each token that merging can reach to the pair that makes it, in order of id.

    A part past the vocabulary is a character that has no id. The core works the pairs out, so
    pass `core` if the model is loaded already.
    """
    model.require_merges("this")
    if core is None:
        core = Core(replace(model, normalizers=(), patterns=(), added={}).to_bytes())
    flat = core.last_merges()
    pairs = zip(flat[::2], flat[1::2], strict=True)
    return {i: pair for i, pair in enumerate(pairs) if pair[0] != _NO_PART}


def merges_by_priority(model: Model, core: Core) -> list[tuple[int, int]]:
    """Return a model's list of merges, or under ranks and scores the last merge of each token."""
    model.require_merges("`merges`")
    if model.merges is not None:
        return list(model.merges)
    parts = last_merges(model, core)
    made = [i for i, pair in parts.items() if max(pair) < core.vocab_size]
    if model.scores:
        made.sort(key=lambda i: -model.scores[i])
    return [parts[i] for i in made]
