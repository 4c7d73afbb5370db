"""Writing a tokenizer.json: its vocabulary, its added tokens and its steps."""

from __future__ import annotations

import math
import re
from binascii import b2a_base64
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ...errors import ModelError
from ...model import Added, Joining, Kind, Model, Precompiled, Prefix, Replace, Strip
from ...model.alphabet import SPACE
from ...model.known_patterns import patterns_of, scanner_for
from ...model.step_types import LOWERCASE, Normalizer, Pattern, Split, View, as_split, escape
from ...model.tokens import ids_of_kind
from ...steps.translation import to_oniguruma
from ..reading import ADDED_FLAGS
from ..writing import Differences, shown, token_names, unbuilt_tokens
from . import steps
from .parsing import read_score
from .steps import Step

_EXTRA_SPACES = r"\A +| (?= )"
_TRAILING_SPACES = r"(?<!▁)▁+\Z"


def tokenizer_json(model: Model, differences: Differences) -> dict[str, Any]:
    """Return the file's content. What happens after encoding is left to the caller."""
    names, added = token_names(model), _added(model)
    normalizers, patterns = _normalizers(model, differences), list(model.patterns)
    # SentencePiece seeks user-defined symbols in normalized text, so none with a space matches.
    symbols = [i for i in ids_of_kind(model.kinds, Kind.USER_DEFINED) if i not in added]
    symbols = [i for i in symbols if " " not in names[i] and model.algorithm == "bpe"]
    whole_words = model.whole_words
    if steps.looks_up_byte_tokens(model):
        differences.append(
            "where a whole word spells a byte token, such as <0x41>, Hugging Face gives that token "
            "and this model spells the word out"
        )
    if symbols and normalizers in ([], [steps.ESCAPE_SPACES]):
        added |= dict.fromkeys(symbols, Added.NORMALIZED)
    elif symbols:
        patterns += _splits_at_symbols(model, [names[i] for i in symbols], differences)
        whole_words = True
    if model.algorithm == "unigram":
        algorithm = _unigram(model, names, differences)
    elif model.algorithm == "wordpiece":
        algorithm = _wordpiece(model, names)
    else:
        algorithm = _bpe(model, names, differences) | {"ignore_merges": whole_words}
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": i, "content": names[i]}
            | {key: bool(flags & flag) for key, flag in ADDED_FLAGS.items()}
            for i, flags in sorted(added.items())
        ],
        "normalizer": steps.sequence("normalizer", normalizers),
        "pre_tokenizer": steps.sequence("pre_tokenizer", _pre_tokenizers(model, patterns)),
        "post_processor": None,
        "decoder": _decoder(model, differences),
        "model": algorithm,
    }


# ---- The vocabulary ----


def _added(model: Model) -> dict[int, Added]:
    """Return the tokens that are matched in the text before it is split, with their flags."""
    added = dict(model.added)
    for i, kind in enumerate(model.kinds):
        if kind == Kind.CONTROL or (kind == Kind.UNKNOWN and not model.is_from_tokenizer_json()):
            added[i] = Added.SPECIAL | added.get(i, 0)
        elif kind == Kind.USER_DEFINED and (model.mode == "byte" or model.patterns):
            added.setdefault(i, Added(0))
    return added


def _splits_at_symbols(model: Model, symbols: list[str], differences: Differences) -> list[Pattern]:
    """Make a word of each user-defined symbol, which `ignore_merges` then looks up.

    As added tokens they would get the dummy prefix too. The look-up must not find any token that
    merging would not give, so a cut after the `<` keeps text such as `<0x41>` from being a word.
    """
    ordinary = [*model.normal_ids(), *map(str.encode, symbols)]
    can_cut = not any(b"<0" in token for token in ordinary)
    wrongly_found = unbuilt_tokens(model, model.last_merges())
    for kind in (Kind.UNUSED,) if can_cut else (Kind.UNUSED, Kind.BYTE):
        wrongly_found += [model.tokens[i] for i in ids_of_kind(model.kinds, kind)]
    if wrongly_found:
        differences.append(
            "Hugging Face must look up whole words to find the user-defined symbols, so ids "
            f"differ where the text beside one is a token such as {shown(wrongly_found[0])}, which "
            "merging does not build. tok.with_config(add_prefix_space=False) needs no look-up"
        )
    any_symbol = "|".join(map(escape, sorted(symbols, key=len, reverse=True)))
    return [any_symbol, steps.INSIDE_BYTE_TOKENS] if can_cut else [any_symbol]


def _bpe(model: Model, names: list[str], differences: Differences) -> dict[str, Any]:
    bpe: dict[str, Any] = {"type": "BPE"}
    if model.mode == "codepoint" or Kind.UNKNOWN in model.kinds:
        unknown = model.kinds.find(Kind.UNKNOWN)
        bpe["unk_token"] = names[unknown] if unknown >= 0 else None
        bpe["fuse_unk"] = not model.separate_unknowns
        bpe["byte_fallback"] = model.option("byte_fallback")
    if model.subword_prefix:
        bpe["continuing_subword_prefix"] = model.subword_prefix
    if model.word_suffix:
        bpe["end_of_word_suffix"] = model.word_suffix
    pairs = _all_splits(model, names, differences) if model.merges is None else model.merges
    lines = [f"{names[left]} {names[right]}" for left, right in pairs]
    # Before 0.20, tokenizers reads only lines, and it skips one that looks like a header.
    fits_lines = all(line.count(" ") == 1 and not line.startswith("#version") for line in lines)
    merges = lines if fits_lines else [(names[left], names[right]) for left, right in pairs]
    return bpe | {"vocab": _vocab(model, names), "merges": merges}


def _wordpiece(model: Model, names: list[str]) -> dict[str, Any]:
    return {
        "type": "WordPiece",
        "unk_token": names[model.kinds.index(Kind.UNKNOWN)],
        "continuing_subword_prefix": model.subword_prefix,
        "max_input_chars_per_word": model.longest_word,
        "vocab": _vocab(model, names),
    }


def _unigram(model: Model, names: list[str], differences: Differences) -> dict[str, Any]:
    if model.double_scores:
        scores = [_misread_as(score) for score in model.scores[: model.own_token_count()]]
        if any(read_score(repr(a)) != b for a, b in zip(scores, model.scores, strict=False)):
            differences.append("Hugging Face reads a score one bit off, which can decide a tie")
    else:
        scores = list(model.scores)
        differences.append(
            "sentencepiece and Hugging Face break a Unigram model's ties differently, so up to "
            "6% of documents get other ids. To keep the ids, save the .model for sentencepiece"
        )
    return {
        "type": "Unigram",
        "unk_id": model.kinds.index(Kind.UNKNOWN),
        "byte_fallback": model.option("byte_fallback"),
        "vocab": list(zip(names, scores, strict=False)),
    }


def _misread_as(score: float) -> float:
    """Return the number near `score` whose digits Hugging Face reads as `score`, if any."""
    nearby = (score + step * math.ulp(score) for step in (0, 1, -1, 2, -2))
    return next((number for number in nearby if read_score(repr(number)) == score), score)


def _vocab(model: Model, names: list[str]) -> dict[str, int]:
    """Return the ids by name, without the added tokens at the end where those can be left out.

    Hugging Face numbers the added tokens that `vocab` lacks from its size on, whatever they say.
    """
    last_in_vocab = model.export_settings.get("last_in_vocab")
    # Whisper's `vocab` has the empty token, which is an id with no token here, but no gap there.
    has_empty_token = "" in names[: last_in_vocab or 0]
    has_gaps = names.count("") > (1 if has_empty_token else 0)
    if has_gaps:
        return {name: i for i, name in enumerate(names) if name}
    # A SentencePiece model's symbols stay, since they need not be written as added tokens.
    size = len(names) if model.is_sentencepiece() else model.own_token_count()
    return {name: i for i, name in enumerate(names[:size])}


def _all_splits(model: Model, names: list[str], differences: Differences) -> list[tuple[int, int]]:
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
        for i in ids_of_kind(model.kinds, Kind.UNUSED):
            if splits(names[i]) or len(names[i]) == 1:
                raise ModelError(
                    f"the unused piece {names[i]!r} takes part in merging, which a list of merges "
                    "cannot express: save the .model for sentencepiece"
                )
        order.sort(key=lambda name: -model.scores[ids[name]])
        _check_merging_by_score(ids, model.scores, differences)
    return [pair for name in order for pair in splits(name)]


def _check_merging_by_score(
    ids: dict[str, int], scores: Sequence[float], differences: Differences
) -> None:
    """Find what merging by score does that a list of merges cannot."""
    merged = [name for name in ids if len(name) > 1]
    if strays := set("".join(merged)).difference(ids):
        differences.append(
            f"the character {min(strays)!r} is in a token but is not one itself, so Hugging Face "
            f"cannot build that token ({len(strays)} such characters)"
        )
    first: dict[float, str] = {}
    for name in merged:
        rival = first.setdefault(scores[ids[name]], name)
        if rival != name and (rival + name).strip(SPACE):  # runs of spaces end up the same
            differences.append(
                f"{rival!r} and {name!r} have equal scores: where such tokens overlap, bpecore "
                "merges the leftmost and Hugging Face the one with the lower id"
            )
            return


# ---- The steps ----


def _normalizers(model: Model, differences: Differences) -> list[Step]:
    written = _own_normalizers(list(model.normalizers))
    if not _escapes_spaces(model):
        return written
    if charsmap := model.option("precompiled_charsmap"):
        differences.append(
            "Hugging Face applies SentencePiece's normalization rules to a character and its "
            "combining marks at once, so ids differ on such marks, on decomposed Hangul and on "
            "half-width voiced kana"
        )
        written.append(_normalizer(Precompiled(charsmap)))
    trims = model.option("remove_extra_whitespaces")
    if trims:
        written.append(_normalizer(Replace(_EXTRA_SPACES, "")))
    if model.prefix in (Prefix.SPEC, Prefix.EVERY):
        if model.prefix or model.option("add_dummy_prefix"):
            written.append(steps.PREPEND_A_SPACE)
        written.append(steps.ESCAPE_SPACES)
    if trims:
        written.append(_normalizer(Replace(_TRAILING_SPACES, "")))
    return written


def _own_normalizers(rest: list[Normalizer]) -> list[Step]:
    """Write the steps in turn. Those that only BertNormalizer has become one with what follows."""
    written: list[Step] = []
    while rest:
        options, taken = {}, 0
        for option, parts in steps.BERT_OPTIONS.items():
            options[option] = rest[taken : taken + len(parts)] == parts
            if options[option]:
                taken += len(parts)
        if taken and rest[0] != LOWERCASE:
            written.append({"type": "BertNormalizer"} | options)
        else:
            written.append(_normalizer(rest[0]))
            taken = 1
        rest = rest[taken:]
    return written


def _escapes_spaces(model: Model) -> bool:
    """Tell whether the model itself turns spaces into `▁`. Refuse any other use of them."""
    if model.mode == "byte":
        return False
    escapes: bool = model.option("escape_whitespaces")
    names = ("add_dummy_prefix", "remove_extra_whitespaces", "precompiled_charsmap")
    moves_spaces = model.prefix or any(map(model.option, names))
    if model.option("treat_whitespace_as_suffix") or (moves_spaces and not escapes):
        raise ModelError(
            "a tokenizer.json cannot treat spaces as this model does: train with "
            "escape_whitespaces=True and treat_whitespace_as_suffix=False"
        )
    return escapes


def _normalizer(step: Normalizer) -> Step:
    if step == "BertStripAccents":
        raise ModelError("Hugging Face runs BertStripAccents only right after NFD")
    if isinstance(step, str):
        return {"type": step}
    if isinstance(step, Precompiled):
        table = b2a_base64(step.charsmap, newline=False).decode()
        return {"type": "Precompiled", "precompiled_charsmap": table}
    if step.pattern == steps.AT_THE_START:
        return {"type": "Prepend", "prepend": step.content}
    for (left, right), pattern in steps.STRIPPED.items():
        if step == Replace(pattern, ""):
            return {"type": "Strip", "strip_left": left, "strip_right": right}
    return {"type": "Replace", "pattern": _pattern(step.pattern), "content": step.content}


def _pattern(pattern: str) -> dict[str, str]:
    text = re.sub(r"\\(.)", r"\1", pattern)
    if escape(text) == pattern:
        return {"String": text}
    if usual := patterns_of(scanner_for([pattern])):
        # The last repeat of an alternative never gives anything back, possessive or not.
        # The JavaScript runtime would take `$` for the end of any line.
        return {"Regex": usual[0].replace("{1,3}+", "{1,3}").replace("++$", r"++\z")}
    return {"Regex": to_oniguruma(pattern)}


def _pre_tokenizers(model: Model, patterns: Sequence[Pattern]) -> list[Step]:
    in_bytes = model.mode == "byte"
    spelled = [as_split(step, in_bytes) if isinstance(step, str) else step for step in patterns]
    if in_bytes:
        return _around_byte_level(model, spelled)
    if not _escapes_spaces(model):
        return _splits(spelled, View.TEXT)
    written = _splits(spelled, View.ESCAPED)
    if model.prefix in (Prefix.START_IF_MISSING, Prefix.EVERY_IF_MISSING):
        written.insert(0, _metaspace(SPACE, model.prefix))
    return written


def _around_byte_level(model: Model, patterns: list[Split | Replace]) -> list[Step]:
    """Put ByteLevel before the first split that sees bytes, and fold into it what it can do."""
    sees_bytes = [isinstance(step, Split) and step.view == View.BYTES for step in patterns]
    place = sees_bytes.index(True) if any(sees_bytes) else len(patterns)
    before, after = patterns[:place], patterns[place:]
    last = before[-1] if before else None
    use_regex = (
        isinstance(last, Split)
        and last == Split(last.pattern)
        and scanner_for([last.pattern]) == "gpt2"
    )
    if use_regex:
        before.pop()
    add_prefix_space = before[-1:] == [steps.prefix_if_missing(" ")]
    if add_prefix_space:
        before.pop()
    if model.prefix:
        if model.prefix != Prefix.EVERY_IF_MISSING or before:
            raise ModelError(
                "ByteLevel cannot add a space as this model does: export "
                "tok.with_config(add_prefix_space=False)"
            )
        add_prefix_space = True
    level = _byte_level(add_prefix_space=add_prefix_space, use_regex=use_regex)
    return [*_splits(before, View.TEXT), level, *_splits(after, View.BYTES)]


def _byte_level(*, add_prefix_space: bool, use_regex: bool) -> Step:
    return {
        "type": "ByteLevel",
        "add_prefix_space": add_prefix_space,
        "trim_offsets": False,
        "use_regex": use_regex,
    }


def _metaspace(char: str, prefix: Prefix) -> Step:
    scheme = next(name for name, meaning in steps.SCHEMES.items() if meaning == prefix)
    return {"type": "Metaspace", "replacement": char, "prepend_scheme": scheme, "split": False}


def _splits(patterns: list[Split | Replace], view: View) -> list[Step]:
    """Write steps for a place in the sequence where Hugging Face's text is as `view` shows it."""
    written = []
    for previous, step in zip([None, *patterns], patterns, strict=False):
        if isinstance(step, Split) and step.view == view:
            written.append(_split(replace(step, view=View.TEXT)))
        elif isinstance(step, Split) or view != View.TEXT or len(step.content) != 1:
            raise ModelError(f"no pre-tokenizer can stand for {step!r:.200} in its place")
        elif step.pattern == " ":
            written.append(_metaspace(step.content, Prefix.SPEC))
        elif (previous, step) == (
            Replace(" ", step.content),
            steps.prefix_if_missing(step.content),
        ):
            written[-1] = _metaspace(step.content, Prefix.EVERY_IF_MISSING)
        else:
            raise ModelError(f"no pre-tokenizer can stand for {step!r:.200}")
    return written


def _split(split: Split) -> Step:
    if split in steps.NAMED_SPLITS:
        return steps.NAMED_SPLITS[split]
    behavior = next(name for name, meaning in steps.BEHAVIORS.items() if meaning == split.behavior)
    pattern = _pattern(split.pattern)
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": split.invert}


def _decoder(model: Model, differences: Differences) -> Step | None:
    if model.mode == "byte":
        if model.joining != Joining.PLAIN or model.strip == Strip.FIRST_TOKEN:
            raise ModelError("ByteLevel cannot decode as this model does")
        written = [_byte_level(add_prefix_space=False, use_regex=False)]
    elif model.joining == Joining.SPACES:
        return None
    elif model.joining in (Joining.WORDPIECE, Joining.WORDPIECE_CLEANUP):
        cleanup = model.joining == Joining.WORDPIECE_CLEANUP
        return {"type": "WordPiece", "prefix": model.subword_prefix, "cleanup": cleanup}
    else:
        if (model.denormalizer_spec or {}).get("precompiled_charsmap"):
            differences.append("Hugging Face has no denormalizer, so it decodes to other text")
        written = [{"type": "Fuse"}]
        if model.option("byte_fallback"):
            written.insert(0, {"type": "ByteFallback"})
        if model.joining == Joining.SUFFIX:
            written.insert(0, {"type": "BPEDecoder", "suffix": model.word_suffix})
        elif model.strip == Strip.FIRST_TOKEN:
            written.insert(0, _metaspace(SPACE, Prefix.EVERY_IF_MISSING))
        elif model.joining == Joining.PLAIN:
            written.insert(0, steps.RESTORE_SPACES)
    has_dummy = model.option("add_dummy_prefix") or model.option("remove_extra_whitespaces")
    by_spec = model.mode == "codepoint" and model.strip == Strip.SPEC and has_dummy
    if model.strip == Strip.ONE_SPACE or by_spec:
        written.append(steps.STRIP_A_SPACE)
    return steps.sequence("decoder", written)
