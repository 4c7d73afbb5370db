"""What a model does to text before merging, as plain data, and the fields that hold it.

Normalizers rewrite the text between added tokens. Patterns then split it into words, each working
on the words that the one before it left. Regexes are in the syntax of the `regex` package.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ..errors import ModelError
from . import file_schema, protobuf

NORMAL_FORMS = ("NFC", "NFD", "NFKC", "NFKD")
LOWERCASE = "Lowercase"
# These replace one character at a time. tools/make_step_tables.py has their rules.
CHARACTER_MAPS = (
    LOWERCASE,
    "StripAccents",  # drops every mark
    "BertCleanText",  # drops control characters, and turns whitespace into spaces
    "BertChineseChars",  # puts a space on each side of a Chinese character
    "BertStripAccents",  # drops the nonspacing marks
)


class Behavior(IntEnum):
    """What a split does with its matches. The names are Hugging Face's."""

    ISOLATED = 0  # each is a word, as is the text between two
    REMOVED = 1
    MERGED_WITH_PREVIOUS = 2
    MERGED_WITH_NEXT = 3
    CONTIGUOUS = 4  # matches that touch are one word


class View(IntEnum):
    """How a split's regex sees the text."""

    TEXT = 0
    ESCAPED = 1  # each space as `▁`
    BYTES = 2  # each byte as its character in GPT-2's alphabet


@dataclass(frozen=True)
class Split:
    """Splits words at a regex. With `invert`, the matches and the text between change roles."""

    pattern: str
    behavior: Behavior = Behavior.ISOLATED
    invert: bool = False
    view: View = View.TEXT


@dataclass(frozen=True)
class Replace:
    """Puts `content` in the place of each match. Among patterns, it works on each word alone."""

    pattern: str
    content: str


@dataclass(frozen=True)
class Precompiled:
    """SentencePiece's rules as Hugging Face applies them: to one grapheme at a time."""

    charsmap: bytes


# As a normalizer, a `str` is one of `NORMAL_FORMS`, or of `CHARACTER_MAPS`.
Normalizer = str | Replace | Precompiled
# As a pattern, a `str` isolates its matches, and in codepoint mode sees spaces as `▁`.
Pattern = str | Split | Replace


class StepKind(IntEnum):
    SPLIT = 1
    REPLACE = 2
    NORMAL_FORM = 3
    CHARACTER_MAP = 4
    PRECOMPILED = 5


def plain_patterns(patterns: Sequence[Pattern]) -> tuple[str, ...] | None:
    """Return the regexes if each only isolates its matches, and otherwise None."""
    regexes = tuple(pattern for pattern in patterns if isinstance(pattern, str))
    return regexes if len(regexes) == len(patterns) else None


def escape(text: str) -> str:
    """Return a regex for `text` that every engine reads alike."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)


def as_split(pattern: str, byte_mode: bool) -> Split:
    """Spell out what a pattern that is a plain regex means."""
    return Split(pattern, view=View.TEXT if byte_mode else View.ESCAPED)


def normalizer_fields(step: Normalizer) -> dict[str, Any]:
    if isinstance(step, Replace):
        return {"kind": StepKind.REPLACE, "pattern": step.pattern, "content": step.content}
    if isinstance(step, Precompiled):
        return {"kind": StepKind.PRECOMPILED, "table": step.charsmap}
    if step in CHARACTER_MAPS:
        return {"kind": StepKind.CHARACTER_MAP, "name": step}
    if step not in NORMAL_FORMS:
        raise ModelError(
            f"the model's normalizer {step!r:.40} is unknown: the file is damaged, or needs a "
            "newer bpecore"
        )
    return {"kind": StepKind.NORMAL_FORM, "name": step}


def pattern_fields(step: Pattern, byte_mode: bool) -> dict[str, Any]:
    if isinstance(step, Replace):
        return normalizer_fields(step)
    if isinstance(step, str):
        step = as_split(step, byte_mode)
    return {
        "kind": StepKind.SPLIT,
        "pattern": step.pattern,
        "behavior": step.behavior,
        "invert": step.invert,
        "view": step.view,
    }


def serialize_step(fields: Mapping[str, Any]) -> bytes:
    return protobuf.serialize(fields, file_schema.STEP)


def read_normalizers(message: Mapping[str, Any]) -> tuple[Normalizer, ...]:
    """Read a file's normalizers. Version 1 has at most one, a normal form."""
    found: list[Normalizer] = []
    if message.get("normal_form"):
        found.append(message["normal_form"])
    for data in message.get("normalizers", ()):
        fields = protobuf.parse(data, file_schema.STEP)
        if fields.get("kind") == StepKind.REPLACE:
            found.append(_replace(fields))
        elif fields.get("kind") == StepKind.PRECOMPILED:
            found.append(Precompiled(fields.get("table", b"")))
        else:
            found.append(fields.get("name", ""))
    return tuple(found)


def read_splits(message: Mapping[str, Any]) -> tuple[Pattern, ...]:
    found: list[Pattern] = []
    for data in message.get("splits", ()):
        fields = protobuf.parse(data, file_schema.STEP)
        if fields.get("kind") == StepKind.REPLACE:
            found.append(_replace(fields))
            continue
        behavior, view = fields.get("behavior", 0), fields.get("view", 0)
        is_known = behavior in set(Behavior) and view in set(View)
        if fields.get("kind") != StepKind.SPLIT or not is_known:
            raise ModelError("the model is damaged: a pre-tokenizer has an unknown setting")
        invert = fields.get("invert", False)
        split = Split(fields.get("pattern", ""), Behavior(behavior), invert, View(view))
        is_plain = split == as_split(split.pattern, message.get("byte_mode", False))
        found.append(split.pattern if is_plain else split)
    return tuple(found)


def _replace(fields: Mapping[str, Any]) -> Replace:
    return Replace(fields.get("pattern", ""), fields.get("content", ""))
