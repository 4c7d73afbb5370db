"""Writing a tokenizer.json: its vocabulary, merges, added tokens and steps."""

from __future__ import annotations

from binascii import b2a_base64
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ..._util._warn import warn
from ...errors import ModelError
from ...model import Added, Kind, Model, Prefix, Strip, plain_patterns
from ...model._alphabet import spell
from ...model._scanners import EACH_DIGIT, patterns_of, scanner_for
from ...steps._oniguruma import escape, to_oniguruma
from .._reading import decode
from . import steps
from .steps import SPACE

_Steps = list[dict[str, Any]]
_EXTRA_SPACES = r"\A +| (?= )"
_TRAILING_SPACES = r"(?<!▁)▁+\z"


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
    has_plain_steps = plain_patterns([*model.normalizers, *model.patterns]) is not None  # type: ignore[list-item]
    if not has_plain_steps or model.word_suffix or model.joining:
        raise ModelError("the export cannot write one of this model's steps")
    normalizers: _Steps = [{"type": name} for name in model.normalizers]
    bpe: dict[str, Any] = {"type": "BPE", "ignore_merges": model.whole_words}
    if model.mode == "byte":
        splits, decoders = _byte_steps(model)
    else:
        splits, decoders = _codepoint_steps(model, names, normalizers, bpe)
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
        "pre_tokenizer": steps.sequence("pre_tokenizer", splits),
        "post_processor": None,
        "decoder": steps.sequence("decoder", decoders),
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


def _split(pattern: str) -> dict[str, Any]:
    if usual := patterns_of(scanner_for([pattern])):
        # The last repeat of an alternative never gives anything back, possessive or not.
        pattern = usual[0].replace("{1,3}+", "{1,3}")
    else:
        pattern = to_oniguruma(pattern)
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def _byte_steps(model: Model) -> tuple[_Steps, _Steps]:
    patterns = list(plain_patterns(model.patterns) or ())
    use_regex = scanner_for(patterns[-1:]) == "gpt2"
    if use_regex:
        patterns.pop()
    prefixed = model.prefix == Prefix.EVERY_IF_MISSING and not patterns
    if (model.prefix and not prefixed) or model.strip not in (Strip.SPEC, Strip.NONE):
        raise ModelError("ByteLevel cannot add or remove a space as this model does")
    level = {
        "type": "ByteLevel",
        "add_prefix_space": prefixed,
        "trim_offsets": False,
        "use_regex": use_regex,
    }
    digits = {"type": "Digits", "individual_digits": True}
    return [*(digits if p == EACH_DIGIT else _split(p) for p in patterns), level], [level]


def _codepoint_steps(
    model: Model, names: list[str], normalizers: _Steps, bpe: dict[str, Any]
) -> tuple[_Steps, _Steps]:
    """Return the pre-tokenizers and decoders, and fill in `normalizers` and `bpe`."""
    if model.option("treat_whitespace_as_suffix") or not model.option("escape_whitespaces"):
        raise ModelError("it needs escape_whitespaces, and no treat_whitespace_as_suffix")
    if charsmap := model.option("precompiled_charsmap"):
        warn(
            "Hugging Face normalizes a character with its combining marks as one unit, so ids "
            "can differ on text with such marks, decomposed Hangul or half-width voiced kana"
        )
        table = b2a_base64(charsmap, newline=False).decode()
        normalizers.append({"type": "Precompiled", "precompiled_charsmap": table})
    if (model.denormalizer_spec or {}).get("precompiled_charsmap"):
        warn("Hugging Face has no denormalizer: ids are the same, but decoded text is not")
    trim, dummy = model.option("remove_extra_whitespaces"), model.option("add_dummy_prefix")
    if trim:
        normalizers.append({"type": "Replace", "pattern": {"Regex": _EXTRA_SPACES}, "content": ""})
    splits = list(map(_split, plain_patterns(model.patterns) or ()))
    metaspace = {"type": "Metaspace", "replacement": SPACE, "split": False}
    if model.prefix in (Prefix.START_IF_MISSING, Prefix.EVERY_IF_MISSING):
        scheme = next(name for name, prefix in steps.SCHEMES.items() if prefix == model.prefix)
        splits.insert(0, metaspace | {"prepend_scheme": scheme})
    else:
        normalizers += [{"type": "Prepend", "prepend": SPACE}] * bool(dummy or model.prefix)
        normalizers.append(steps.ESCAPE_SPACES)
    if trim:
        normalizers.append(
            {"type": "Replace", "pattern": {"Regex": _TRAILING_SPACES}, "content": ""}
        )
    symbols = [
        n
        for i, n in enumerate(names)
        if model.kinds[i] == Kind.USER_DEFINED and i not in model.added
    ]
    if symbols:
        # As added tokens, they would give the text after them a `▁` of its own.
        splits.append(_split("|".join(map(escape, sorted(symbols, key=len, reverse=True)))))
        bpe["ignore_merges"] = True
        warn(
            "user-defined symbols need ignore_merges, so ids differ where all the text between "
            "two of them, or between one and an end, spells a token that merging does not build"
        )
    unknown = model.kinds.find(Kind.UNKNOWN)
    bpe["unk_token"] = names[unknown] if unknown >= 0 else None
    bpe |= {"fuse_unk": True, "byte_fallback": model.option("byte_fallback")}
    decoders: _Steps = [steps.RESTORE_SPACES, {"type": "ByteFallback"}, {"type": "Fuse"}]
    if model.strip == Strip.FIRST_TOKEN:
        decoders[0] = metaspace | {"prepend_scheme": "always"}
    elif model.strip == Strip.ONE_SPACE or (model.strip == Strip.SPEC and (dummy or trim)):
        decoders.append(steps.STRIP_A_SPACE)
    return splits, decoders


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
