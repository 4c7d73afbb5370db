"""Finding a model's special tokens, and adding more."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..model import Added, Kind, Model, usual_markers
from ._reading import check_id, encode


def special_tokens(model: Model) -> dict[str, int]:
    ids = {i for i, flags in model.added.items() if flags & Added.SPECIAL}
    at = -1
    while (at := model.kinds.find(Kind.CONTROL, at + 1)) >= 0:
        ids.add(at)
    return {model.tokens[i].decode(errors="replace"): i for i in sorted(ids)}


def markers(model: Model) -> tuple[int | None, int | None]:
    """Return the BOS and EOS ids, as the core finds them."""
    named = special_tokens(model) if model.mode == "codepoint" else {}
    return (
        named.get(model.option("bos_piece")) if model.bos_id is None else model.bos_id,
        named.get(model.option("eos_piece")) if model.eos_id is None else model.eos_id,
    )


def add_special_tokens(model: Model, names: Mapping[str, int] | Iterable[str]) -> Model:
    """Add special tokens at the given ids, or after the last id. Every old id stays."""
    if isinstance(names, str | bytes):
        raise ValueError(f"special tokens come as a list or a mapping: write [{names!r}]")
    tokens, kinds = list(model.tokens), bytearray(model.kinds)
    known, taken, new = special_tokens(model), set(tokens), {}
    for name in names:
        if not isinstance(name, str) or not name:
            raise ValueError(f"a special token must be a str that is not empty, not {name!r}")
        i = check_id(names[name] if isinstance(names, Mapping) else known.get(name, len(tokens)))
        if name in known:
            if known[name] != i:
                raise ValueError(f"the special token {name!r} has id {known[name]}, not {i}")
            continue
        token = encode(name)
        if token in taken:
            raise ValueError(f"{name!r} is already token {tokens.index(token)}: pick another name")
        if i < len(tokens) and tokens[i]:
            raise ValueError(f"id {i} for {name!r} is taken: the next free one is {len(tokens)}")
        if model.mode == "codepoint" and i != len(tokens):
            raise ValueError(f"a codepoint model has no gaps: {name!r} must get id {len(tokens)}")
        tokens += [b""] * (i + 1 - len(tokens))
        kinds += bytes([Kind.UNUSED]) * (i + 1 - len(kinds))
        tokens[i], kinds[i], known[name], new[name] = token, Kind.CONTROL, i, i
    model = replace(model, tokens=tokens, kinds=bytes(kinds))
    if model.mode == "codepoint":
        return resized(replace(model, scores=[*model.scores, *[0.0] * len(new)]))
    bos, eos = usual_markers(new)
    return replace(
        model,
        bos_id=bos if model.bos_id is None else model.bos_id,
        eos_id=eos if model.eos_id is None else model.eos_id,
    )


def resized(model: Model) -> Model:
    """Bring the trainer spec's record of the size up to date."""
    if "vocab_size" not in model.trainer_spec:
        return model
    return replace(model, trainer_spec={**model.trainer_spec, "vocab_size": len(model.tokens)})
