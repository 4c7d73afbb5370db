"""Reading the steps around a tokenizer.json's model: what happens before and after merging.

Nearly every step is a regex that splits or replaces. The usual ways to put `▁` or a space before
the text are recognised, since a `Model` has quicker settings for them. A step that is not here is
refused by its name.
"""

from __future__ import annotations

import re
from binascii import a2b_base64
from collections.abc import Iterator
from dataclasses import dataclass, replace
from dataclasses import field as dataclass_field
from typing import TYPE_CHECKING, Any

from ..._util import import_on_use
from ..._util.warning import warn
from ...errors import ModelError
from ...model import (
    Added,
    Behavior,
    Joining,
    Kind,
    Model,
    Precompiled,
    Prefix,
    Replace,
    Split,
    Strip,
    View,
)
from ...model.alphabet import SPACE
from ...model.configuration import adds_prefix
from ...model.known_patterns import EACH_DIGIT, PATTERNS, scanner_for
from ...model.step_types import LOWERCASE, NORMAL_FORMS, Normalizer, Pattern, as_split, escape
from ..reading import check_id, encode, field

if TYPE_CHECKING:
    from ...steps import automata, translation
else:
    import_on_use(globals(), "...steps.automata", "...steps.translation")

Step = dict[str, Any]

AT_EACH_SPACE = "▁[^▁]*"
INSIDE_BYTE_TOKENS = Split("<(?=0)", Behavior.MERGED_WITH_PREVIOUS, view=View.ESCAPED)
PREPEND_A_SPACE = {"type": "Prepend", "prepend": SPACE}
ESCAPE_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE}
RESTORE_SPACES = {"type": "Replace", "pattern": {"String": SPACE}, "content": " "}
STRIP_A_SPACE = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
SCHEMES = {
    "never": Prefix.SPEC,
    "first": Prefix.START_IF_MISSING,
    "always": Prefix.EVERY_IF_MISSING,
}
BEHAVIORS = {
    "Isolated": Behavior.ISOLATED,
    "Removed": Behavior.REMOVED,
    "MergedWithPrevious": Behavior.MERGED_WITH_PREVIOUS,
    "MergedWithNext": Behavior.MERGED_WITH_NEXT,
    "Contiguous": Behavior.CONTIGUOUS,
}

AT_THE_START = r"\A"
# By whether Strip works on the left, and on the right
STRIPPED = {(True, False): r"\A\s+", (False, True): r"\s+\Z", (True, True): r"\A\s+|\s+\Z"}
# Hugging Face's is that of Unicode 8, and all of ASCII's. So it lacks the later part of \p{P}.
PUNCTUATION = (
    r"[$+<=>^`|~\u166d\U000111c9]|[^\P{P}\u061d\u09fd\u0a76\u0c77\u0c84\u1b4e\u1b4f\u1b7d-\u1b7f"
    r"\u2e43-\u2e5d\U00010d6e\U00010ead\U00010f55-\U00010f89\U000113d4-\U0001145d"
    r"\U00011660-\U000116b9\U0001183b-\U00011fff\U00012ff1\U00012ff2\U00016d6d-\U00016fe2"
    r"\U0001e5ff-\U0001e95f]"
)
BERT_SPLIT = Split(rf"{PUNCTUATION}|(?:(?!{PUNCTUATION})\S)+", Behavior.REMOVED, invert=True)
# The options of BertNormalizer, in the order in which it applies them, and the steps of each
BERT_OPTIONS = {
    "clean_text": ["BertCleanText"],
    "handle_chinese_chars": ["BertChineseChars"],
    "strip_accents": ["NFD", "BertStripAccents"],
    "lowercase": [LOWERCASE],
}
# The pre-tokenizers that come to one split, with their settings
NAMED_SPLITS: dict[Split, Step] = {
    Split(r"\w+|[^\w\s]+", Behavior.REMOVED, invert=True): {"type": "Whitespace"},
    Split(r"\s+", Behavior.REMOVED): {"type": "WhitespaceSplit"},
    BERT_SPLIT: {"type": "BertPreTokenizer"},
    Split(EACH_DIGIT): {"type": "Digits", "individual_digits": True},
    Split(EACH_DIGIT + "+"): {"type": "Digits", "individual_digits": False},
    **{
        Split(PUNCTUATION, behavior): {"type": "Punctuation", "behavior": name}
        for name, behavior in BEHAVIORS.items()
    },
}
_LISTS = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "post_processor": "processors",
    "decoder": "decoders",
}


@dataclass
class Preparation:
    """What the normalizer and the pre-tokenizer come to."""

    byte_level: bool = False
    escaped_by: str = ""  # the step for which the model's own turning of spaces into `▁` stands
    prefix: Prefix = Prefix.SPEC
    normalizers: list[Normalizer] = dataclass_field(default_factory=list)
    patterns: list[Pattern] = dataclass_field(default_factory=list)


def sequence(stage: str, steps: list[Step]) -> Step | None:
    if len(steps) > 1:
        return {"type": "Sequence", _LISTS[stage]: steps}
    return steps[0] if steps else None


def prefix_if_missing(char: str) -> Replace:
    """Return the step that puts `char` before each word that does not start with it."""
    return Replace(rf"\A(?!{escape(char)})", char)


def flattened(stage: str, step: Any) -> Iterator[Step]:
    """Yield the steps of a stage one by one, out of any Sequence."""
    if step is None:
        return
    if field(step, "type", str) != "Sequence":
        yield step
        return
    for inner in field(step, _LISTS[stage], list):
        yield from flattened(stage, inner)


def _unsupported(stage: str, step: Step, detail: str = "") -> ModelError:
    return ModelError(f"the {stage} {step['type']!r:.40}{detail} is not supported")


def _text(step: Step, key: str) -> str:
    text: str = field(step, key, str)
    encode(text)  # which refuses a lone surrogate
    return text


def _regex(step: Step) -> str:
    source = field(step, "pattern", dict)
    if "Regex" not in source:
        return escape(_text(source, "String"))
    pattern = _text(source, "Regex")
    # The scanners' spellings mean the same here, except that `{1,3}+` is a repeat of a repeat.
    if scanner_for([pattern]) and not re.search(r"\d\}\+", pattern):
        return pattern
    return translation.from_oniguruma(pattern)


# ---- Before merging ----


def preparation(content: dict[str, Any]) -> Preparation:
    normalizers = list(flattened("normalizer", content.get("normalizer")))
    splitters = list(flattened("pre_tokenizer", content.get("pre_tokenizer")))
    plan = Preparation(byte_level=any(step["type"] == "ByteLevel" for step in splitters))
    # A model that escapes spaces itself also restores them.
    decoders = {step["type"] for step in flattened("decoder", content.get("decoder"))}
    if not plan.byte_level and (not decoders or decoders & {"Metaspace", "Replace"}):
        _take_escaping(plan, normalizers, splitters)
    plan.normalizers = [found for step in normalizers for found in read_normalizer(step)]
    view = View.ESCAPED if plan.escaped_by else View.TEXT
    for step in splitters:
        if step["type"] in ("ByteLevel", "Metaspace") and view == View.BYTES:
            raise _unsupported("pre-tokenizer", step, " after ByteLevel")
        if step["type"] == "ByteLevel":
            _byte_level(plan, step)
            view = View.BYTES
        elif step["type"] == "Metaspace":
            _metaspace(plan, step, view)
        elif (
            view == View.ESCAPED
            and step.get("pattern") == {"String": " "}
            and not step.get("invert")
        ):
            continue  # no space is left to split at
        else:
            _add_split(plan, replace(_split(step), view=view))
    return plan


def _take_escaping(plan: Preparation, normalizers: list[Step], splitters: list[Step]) -> None:
    """Take out the steps between normalizing and splitting that turn spaces into `▁`.

    They stay where the model would then find `normalized` added tokens in other places: it seeks
    them after its escaping, unless it has Metaspace's prefix.
    """
    if normalizers[-2:] == [ESCAPE_SPACES, PREPEND_A_SPACE]:
        normalizers[-2:] = [PREPEND_A_SPACE, ESCAPE_SPACES]
    ends_by_escaping = normalizers[-1:] == [ESCAPE_SPACES]
    first = splitters[0] if splitters else {}
    is_metaspace = first.get("type") == "Metaspace" and field(first, "replacement", str) == SPACE
    if is_metaspace and (_scheme(first) or ends_by_escaping or not normalizers):
        plan.escaped_by, plan.prefix = "Metaspace", _scheme(first)
        if field(splitters.pop(0), "split", bool, True):
            plan.patterns.append(AT_EACH_SPACE)
    if ends_by_escaping and not plan.prefix:
        plan.escaped_by = "Replace"
        normalizers.pop()
        only_maps = all(step["type"] in (*NORMAL_FORMS, LOWERCASE) for step in normalizers[:-1])
        if normalizers[-1:] == [PREPEND_A_SPACE] and only_maps:
            plan.prefix = Prefix.EVERY
            normalizers.pop()


def read_normalizer(step: Step) -> list[Normalizer]:
    name = step["type"]
    if name in (*NORMAL_FORMS, LOWERCASE, "StripAccents"):
        return [name]
    if name == "BertNormalizer":
        lowercase = field(step, "lowercase", bool)
        options = {"strip_accents": lowercase} | {k: v for k, v in step.items() if v is not None}
        chosen = [option for option in BERT_OPTIONS if field(options, option, bool)]
        return [part for option in chosen for part in BERT_OPTIONS[option]]
    if name == "Replace":
        return [Replace(_regex(step), _text(step, "content"))]
    if name == "Prepend":
        return [Replace(AT_THE_START, _text(step, "prepend"))]
    if name == "Strip":
        sides = field(step, "strip_left", bool), field(step, "strip_right", bool)
        return [Replace(STRIPPED[sides], "")] if any(sides) else []
    if name == "Precompiled":
        try:
            return [Precompiled(a2b_base64(field(step, "precompiled_charsmap", str)))]
        except ValueError:
            raise ModelError("the normalizer's precompiled_charsmap is not base64") from None
    raise _unsupported("normalizer", step)


def _byte_level(plan: Preparation, step: Step) -> None:
    if field(step, "add_prefix_space", bool):
        if plan.patterns:
            plan.patterns.append(prefix_if_missing(" "))
        else:
            plan.prefix = Prefix.EVERY_IF_MISSING
    if field(step, "use_regex", bool, True):
        plan.patterns.append(PATTERNS["gpt2"])


def _metaspace(plan: Preparation, step: Step, view: View) -> None:
    """Spell out a Metaspace that the model's own settings cannot stand for."""
    char, scheme = _text(step, "replacement"), _scheme(step)
    if len(char) != 1 or scheme == Prefix.START_IF_MISSING or view == View.ESCAPED:
        raise _unsupported("pre-tokenizer", step, f" as {step!r:.120}, in this place,")
    plan.patterns.append(Replace(" ", char))
    if scheme:
        plan.patterns.append(prefix_if_missing(char))
    if field(step, "split", bool, True):
        _add_split(plan, Split(escape(char), Behavior.MERGED_WITH_NEXT))


def _scheme(step: Step) -> Prefix:
    scheme = field(step, "prepend_scheme", str, "always")
    if scheme not in SCHEMES:
        raise _unsupported("step", step, f" with prepend_scheme {scheme!r:.40}")
    return SCHEMES[scheme] if field(step, "add_prefix_space", bool, True) else Prefix.SPEC


def _split(step: Step) -> Split:
    behavior = field(step, "behavior", str, "Isolated")
    if behavior not in BEHAVIORS:
        raise _unsupported("pre-tokenizer", step, f" with behavior {behavior!r:.40}")
    if step["type"] == "Split":
        return Split(_regex(step), BEHAVIORS[behavior], field(step, "invert", bool, False))
    for split, settings in NAMED_SPLITS.items():
        if settings.items() <= (step | {"behavior": behavior}).items():
            return split
    raise _unsupported("pre-tokenizer", step)


def _add_split(plan: Preparation, split: Split) -> None:
    """Add a split, as a plain regex if it comes to that, since only those can have a scanner."""
    # A scanner's pattern leaves no gaps, so keeping only its matches removes nothing.
    keeps_matches = split.behavior == Behavior.REMOVED and split.invert
    if split.behavior == Behavior.ISOLATED or (keeps_matches and scanner_for([split.pattern])):
        split = Split(split.pattern, view=split.view)
    is_plain = split == as_split(split.pattern, plan.byte_level)
    plan.patterns.append(split.pattern if is_plain else split)


# ---- Words that spell a byte token ----


def looks_up_byte_tokens(model: Model) -> bool:
    """Tell whether Hugging Face may take the text `<0x41>` for the byte token, as we never do.

    With `ignore_merges` it looks up each word among all tokens. No word spells a byte token if a
    split always cuts that text, or if every word starts with a mark such as `▁`.
    """
    if not (model.whole_words and Kind.BYTE in model.kinds):
        return False
    # Prepend puts no mark after a token that is matched in the normalized text.
    has_late_tokens = any(Added.NORMALIZED in flags for flags in model.added.values())
    is_prepended = model.prefix == Prefix.EVERY and not has_late_tokens
    is_marked = is_prepended or model.prefix == Prefix.EVERY_IF_MISSING
    for step in model.patterns:
        if isinstance(step, Replace):
            is_marked |= adds_prefix(step)
        elif _cuts_byte_tokens(as_split(step, False) if isinstance(step, str) else step):
            return False
        elif step not in (AT_EACH_SPACE, Split(SPACE, Behavior.MERGED_WITH_NEXT)):
            is_marked = False
    return not is_marked


def _cuts_byte_tokens(split: Split) -> bool:
    if split.behavior not in (Behavior.ISOLATED, Behavior.REMOVED):
        return split == INSIDE_BYTE_TOKENS
    table = automata.table_of(split.pattern)
    return table is not None and (table.separates("<", "0") or table.separates("0", "x"))


# ---- After merging ----


def decoding(content: dict[str, Any], plan: Preparation, model: Model) -> tuple[Joining, Strip]:
    """Return how the decoder joins tokens, and which spaces it takes off the start."""
    steps = list(flattened("decoder", content.get("decoder")))
    names = [step["type"] for step in steps]
    refusal = ModelError(f"the decoder {' + '.join(names)!r:.120} is not supported for this model")
    if not steps and plan.byte_level:
        return Joining.PLAIN, Strip.SPEC
    if not steps and plan.escaped_by:
        return Joining.PLAIN, Strip.ONE_SPACE if plan.prefix else Strip.NONE

    strip = Strip.SPEC if plan.byte_level else Strip.NONE
    # Each step works on each token, until one of these joins them all.
    joined_at = next((i for i, n in enumerate(names) if n in ("Fuse", "ByteLevel")), len(names))
    if steps[-1:] == [STRIP_A_SPACE] and joined_at < len(steps):
        strip = Strip.ONE_SPACE
        steps.pop()
    if any(step["type"] != "Fuse" and step != RESTORE_SPACES for step in steps[joined_at + 1 :]):
        raise refusal
    steps = [step for step in steps if step["type"] not in ("Fuse", "ByteFallback")]
    if plan.byte_level:
        if names[0] == "ByteLevel" and len(steps) == 1:
            return Joining.PLAIN, strip
        raise refusal

    if Kind.BYTE in model.kinds and "ByteFallback" not in names:
        warn(
            "the file's decoder lacks ByteFallback: Hugging Face spells out byte tokens, "
            "as <0x0A>, where bpecore decodes them"
        )
    if not steps:
        return Joining.SPACES if content.get("decoder") is None else Joining.VERBATIM, strip
    if steps == [RESTORE_SPACES]:
        return Joining.PLAIN, strip
    if (
        len(steps) == 1
        and steps[0]["type"] == "BPEDecoder"
        and steps[0].get("suffix") == model.word_suffix
    ):
        return Joining.SUFFIX, strip
    if names == ["WordPiece"] and steps[0].get("prefix") == model.subword_prefix:
        cleans_up = field(steps[0], "cleanup", bool)
        return Joining.WORDPIECE_CLEANUP if cleans_up else Joining.WORDPIECE, strip
    if len(steps) == 1 and steps[0]["type"] == "Metaspace" and steps[0].get("replacement") == SPACE:
        if not _scheme(steps[0]):
            return Joining.PLAIN, strip
        if strip == Strip.NONE:
            return Joining.PLAIN, Strip.FIRST_TOKEN
    raise refusal


def template_markers(content: dict[str, Any]) -> tuple[int | None, int | None]:
    """Return the ids that the post-processor puts before and after a text."""
    before: list[Any] = []
    after: list[Any] = []
    for step in flattened("post_processor", content.get("post_processor")):
        name = step["type"]
        if name in ("RobertaProcessing", "BertProcessing"):
            before[:0] = field(step, "cls", list)[1:]
            after += field(step, "sep", list)[1:]
        elif name == "TemplateProcessing":
            sides: list[list[Any]] = [[]]
            for item in field(step, "single", list):
                if token := field(item, "SpecialToken", dict, None):
                    entry = field(
                        field(step, "special_tokens", dict), field(token, "id", str), dict
                    )
                    sides[-1] += field(entry, "ids", list)
                else:
                    sides.append([])
            if len(sides) != 2:
                raise _unsupported("post-processor", step, " without exactly one text")
            before, after = sides[0] + before, after + sides[1]
        elif name != "ByteLevel":  # which only trims offsets
            raise _unsupported("post-processor", step)
    if len(before) > 1 or len(after) > 1:
        warn(
            f"the file's template puts {before!r:.60} before a text and {after!r:.60} after it; "
            "bos=True adds only the first id and eos=True only the last"
        )
    return check_id(before[0]) if before else None, check_id(after[-1]) if after else None
