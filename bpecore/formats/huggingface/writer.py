"""Writing a tokenizer.json: its vocabulary, merges, added tokens and steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ..._util.warning import warn
from ...errors import ModelError
from ...model import Added, Kind, Model, Prefix
from ...model.alphabet import spell
from ...model.step_types import escape
from ..reading import decode
from . import step_writer, steps
from .steps import SPACE


def token_names(model: Model) -> list[str]:
    """Spell each token as Hugging Face's files do; an id with no token gets ""."""
    names = [
        spell(token) if model.mode == "byte" and kind == Kind.NORMAL else decode(token)
        for token, kind in zip(model.tokens, model.kinds, strict=True)
    ]
    if model.prefix == Prefix.EVERY:
        for i, flags in model.added.items():
            if flags & Added.NORMALIZED and model.kinds[i] == Kind.USER_DEFINED:
                names[i] = names[i].removeprefix(SPACE)  # the normalizer puts it back
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise ModelError(f"two tokens would both be spelled {name!r}")
    return names


def tokenizer_json(model: Model) -> dict[str, Any]:
    """Return the file's content. What happens after encoding is left to the caller."""
    names = token_names(model)
    added = _added(model)
    bpe: dict[str, Any] = {"type": "BPE", "ignore_merges": model.whole_words}
    normalizers, patterns = step_writer.normalizers(model), list(model.patterns)
    if symbols := _user_defined_symbols(model, names):
        patterns.append(symbols)
        bpe["ignore_merges"] = True
    if model.mode == "codepoint" or Kind.UNKNOWN in model.kinds:
        unknown = model.kinds.find(Kind.UNKNOWN)
        bpe["unk_token"] = names[unknown] if unknown >= 0 else None
        bpe["fuse_unk"] = not model.separate_unknowns
        bpe["byte_fallback"] = model.option("byte_fallback")
    if model.word_suffix:
        bpe["end_of_word_suffix"] = model.word_suffix
    # Hugging Face numbers the added tokens that `vocab` lacks from its size on, whatever they say.
    size, last_in_vocab = len(names), model.export_settings.get("last_in_vocab")
    while size - 1 != last_in_vocab and size - 1 in added and _only_added(model, size - 1):
        size -= 1
    # Whisper's `vocab` has the empty token, which is an id with no token here, but no gap there.
    is_dense = names.count("") == int("" in names[: last_in_vocab or 0])
    size = size if is_dense else len(names)
    merges = _all_splits(model, names) if model.merges is None else model.merges
    bpe["vocab"] = {name: i for i, name in enumerate(names[:size]) if name or is_dense}
    bpe["merges"] = [(names[left], names[right]) for left, right in merges]
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": i, "content": names[i]} | {str(f.name).lower(): f in flags for f in Added}
            for i, flags in sorted(added.items())
        ],
        "normalizer": steps.sequence("normalizer", normalizers),
        "pre_tokenizer": steps.sequence(
            "pre_tokenizer", step_writer.pre_tokenizers(model, patterns)
        ),
        "post_processor": None,
        "decoder": step_writer.decoder(model),
        "model": bpe,
    }


def _only_added(model: Model, i: int) -> bool:
    return model.kinds[i] in (Kind.CONTROL, Kind.USER_DEFINED)


def _added(model: Model) -> dict[int, Added]:
    added = {}
    for i, kind in enumerate(model.kinds):
        if kind == Kind.CONTROL or (kind == Kind.UNKNOWN and model.merges is None):
            added[i] = Added.SPECIAL | model.added.get(i, Added(0))
        elif kind == Kind.USER_DEFINED and model.mode == "byte":
            added[i] = Added(0)
    return {**added, **{i: added.get(i, Added(0)) | flags for i, flags in model.added.items()}}


def _user_defined_symbols(model: Model, names: list[str]) -> str:
    """Return a regex that makes a word of each of SentencePiece's user-defined symbols.

    As added tokens, they would give the text after them a `▁` of its own.
    """
    symbols = [
        name
        for i, name in enumerate(names)
        if model.kinds[i] == Kind.USER_DEFINED and i not in model.added
    ]
    if model.mode == "byte" or not symbols:
        return ""
    warn(
        "user-defined symbols need ignore_merges, so ids differ where all the text between "
        "two of them, or between one and an end, spells a token that merging does not build"
    )
    return "|".join(map(escape, sorted(symbols, key=len, reverse=True)))


def _all_splits(model: Model, names: list[str]) -> list[tuple[int, int]]:
    """List every way to build each token from two others, by the priority of the result."""
    ids = {name: i for i, name in enumerate(names) if model.kinds[i] == Kind.NORMAL}
    sizes = sorted(set(map(len, ids)))

    def splits(name: str) -> Iterable[tuple[int, int]]:
        cuts = range(1, len(name)) if len(name) < len(sizes) else sizes
        return sorted(
            (ids[name[:n]], ids[name[n:]]) for n in cuts if name[:n] in ids and name[n:] in ids
        )

    order = list(ids)
    if model.mode == "codepoint":
        for i, name in enumerate(names):
            if model.kinds[i] == Kind.UNUSED and (splits(name) or len(name) == 1):
                raise ModelError(f"the unused piece {name!r} takes part in merging")
        order.sort(key=lambda name: -model.scores[ids[name]])
        _warn_of_corners(ids, model.scores)
    return [pair for name in order for pair in splits(name)]


def _warn_of_corners(ids: dict[str, int], scores: Sequence[float]) -> None:
    merged = [name for name in ids if len(name) > 1]
    if strays := set("".join(merged)).difference(ids):
        warn(
            f"the character {min(strays)!r} is in a token but is not one itself, so Hugging Face "
            f"cannot build that token ({len(strays)} such characters)"
        )
    first: dict[float, str] = {}
    for name in merged:
        rival = first.setdefault(scores[ids[name]], name)
        if rival != name and (rival + name).strip(SPACE):  # runs of spaces end up the same
            warn(
                f"{rival!r} and {name!r} have equal scores: where such tokens overlap, bpecore "
                "merges the leftmost and Hugging Face the one with the lower id"
            )
            return
