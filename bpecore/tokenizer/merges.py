"""Which pair makes each token, whether a model lists its merges or has only ranks or scores."""

from __future__ import annotations

from .._native import Core, lib
from ..model import Model, file_schema, pack_array, protobuf
from ..model.last_merge import last_merges


def by_priority(core: Core, model: Model) -> list[tuple[int, int]]:
    model.require_merges("`merges`")
    if model.merges is not None:
        return list(model.merges)
    parts = last_merges(model, core)
    made = [i for i, pair in parts.items() if max(pair) < core.vocab_size]
    if model.scores:
        made.sort(key=lambda i: -model.scores[i])
    return [parts[i] for i in made]


def with_last_merges(core: Core, data: bytes) -> bytes:
    """Add to a rank model's file what the core had to work out, so that it loads faster."""
    message = {
        "version": file_schema.version_of({"last_merges": b""}),
        "last_merges": pack_array(core.last_merges()),
    }
    longer = protobuf.serialize(message, file_schema.MODEL) + data
    return longer if len(longer) <= lib.BPE_MAX_MODEL_SIZE else data
