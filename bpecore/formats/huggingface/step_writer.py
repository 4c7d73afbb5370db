"""Writing a model's steps as a tokenizer.json's normalizers, pre-tokenizers and decoders."""

from __future__ import annotations

import re
from binascii import b2a_base64
from collections.abc import Sequence
from dataclasses import replace

from ..._util.warning import warn
from ...errors import ModelError
from ...model import Joining, Model, Precompiled, Prefix, Replace, Split, Strip, View
from ...model.known_patterns import patterns_of, scanner_for
from ...model.step_types import LOWERCASE, Normalizer, Pattern, as_split, escape
from ...steps.translation import to_oniguruma
from . import steps
from .steps import SPACE, Step

_EXTRA_SPACES = r"\A +| (?= )"
_TRAILING_SPACES = r"(?<!▁)▁+\Z"


def normalizers(model: Model) -> list[Step]:
    written = _own_normalizers(list(model.normalizers))
    if not escapes_spaces(model):
        return written
    if charsmap := model.option("precompiled_charsmap"):
        warn(
            "Hugging Face normalizes a character with its combining marks as one unit, so ids "
            "can differ on text with such marks, decomposed Hangul or half-width voiced kana"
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


def escapes_spaces(model: Model) -> bool:
    """Tell whether the model itself turns spaces into `▁`. Refuse what comes between."""
    if model.mode == "byte":
        return False
    escapes: bool = model.option("escape_whitespaces")
    names = ("add_dummy_prefix", "remove_extra_whitespaces", "precompiled_charsmap")
    moves_spaces = model.prefix or any(map(model.option, names))
    if model.option("treat_whitespace_as_suffix") or (moves_spaces and not escapes):
        raise ModelError("it needs escape_whitespaces, and no treat_whitespace_as_suffix")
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
        return {"Regex": usual[0].replace("{1,3}+", "{1,3}")}
    return {"Regex": to_oniguruma(pattern)}


def pre_tokenizers(model: Model, patterns: Sequence[Pattern]) -> list[Step]:
    in_bytes = model.mode == "byte"
    spelled = [as_split(step, in_bytes) if isinstance(step, str) else step for step in patterns]
    if in_bytes:
        return _around_byte_level(model, spelled)
    if not escapes_spaces(model):
        return _splits(spelled, View.TEXT)
    written = _splits(spelled, View.ESCAPED)
    if model.prefix in (Prefix.START_IF_MISSING, Prefix.EVERY_IF_MISSING):
        written.insert(0, _metaspace(SPACE, model.prefix))
    return written


def _around_byte_level(model: Model, patterns: list[Split | Replace]) -> list[Step]:
    sees_bytes = [isinstance(step, Split) and step.view == View.BYTES for step in patterns]
    place = [*sees_bytes, True].index(True)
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
            raise ModelError("ByteLevel cannot add a space as this model does")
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


def decoder(model: Model) -> Step | None:
    if model.mode == "byte":
        if model.joining != Joining.PLAIN or model.strip == Strip.FIRST_TOKEN:
            raise ModelError("ByteLevel cannot decode as this model does")
        written = [_byte_level(add_prefix_space=False, use_regex=False)]
    elif model.joining == Joining.SPACES:
        return None
    else:
        if (model.denormalizer_spec or {}).get("precompiled_charsmap"):
            warn("Hugging Face has no denormalizer: ids are the same, but decoded text is not")
        written = [{"type": "ByteFallback"}, {"type": "Fuse"}]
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
