"""Finding a model's special tokens, and adding more."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from .draft import Draft, check_name, ids_of_kind, in_fixed_order
from .model import Added, Kind, Model, usual_markers

Names = Mapping[str, int] | Iterable[str]


def special_tokens(model: Model) -> dict[str, int]:
    ids = {i for i, flags in model.added.items() if flags & Added.SPECIAL}
    ids.update(ids_of_kind(model.kinds, Kind.CONTROL))
    return {model.tokens[i].decode(errors="replace"): i for i in sorted(ids)}


def markers(model: Model) -> tuple[int | None, int | None]:
    """Return the BOS and EOS ids, as the core finds them."""
    named = special_tokens(model) if model.mode == "codepoint" else {}
    return (
        named.get(model.option("bos_piece")) if model.bos_id is None else model.bos_id,
        named.get(model.option("eos_piece")) if model.eos_id is None else model.eos_id,
    )


def add_special_tokens(model: Model, names: Names) -> Model:
    """Add special tokens at the given ids, or after the last id. Every old id stays.

    An added token that has one of the names becomes special.
    """
    if isinstance(names, str | bytes):
        raise ValueError(f"special tokens come as a list or a mapping: write [{names!r}]")
    draft, known, new = Draft(model), special_tokens(model), {}
    for name in in_fixed_order(names):
        token = check_name(name)
        own = known.get(name, draft.matched.get(name, len(draft.tokens)))
        i = names[name] if isinstance(names, Mapping) else own
        if name in known:
            if known[name] != i:
                raise ValueError(f"the special token {name!r} has id {known[name]}, not {i}")
            continue
        taken = draft.matched.get(name, draft.ordinary.get(token))
        if taken is None:
            draft.put(i, name, Added.SPECIAL)
        elif taken == i and name in draft.matched and draft.kinds[i] != Kind.UNKNOWN:
            draft.match(i, Added.SPECIAL | (draft.flags(i) or 0))
        else:
            raise ValueError(f"{name!r} is already token {taken}: pick another name")
        known[name] = new[name] = i
    model = draft.finish()
    if model.mode == "codepoint":
        return model
    bos, eos = usual_markers(new)
    if model.bos_id is None and "bos_token" not in model.config:
        model = replace(model, bos_id=bos)
    if model.eos_id is None and "eos_token" not in model.config:
        model = replace(model, eos_id=eos)
    return model
