"""Reading the steps around a tokenizer.json's model: what happens before and after merging.

A `Model` runs them in one order: normal form, spaces, splits. A file that needs another order, or
a step that is not here, is refused by the step's name.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..._util._imports import import_on_use
from ..._util._warn import warn
from ...errors import ModelError
from ...model import Prefix, Strip
from ...model._scanners import EACH_DIGIT, PATTERNS, scanner_for
from .._reading import check_id, encode, field

if TYPE_CHECKING:
    from ...steps import _oniguruma, _splitting
else:
    import_on_use(globals(), "...steps._oniguruma", "...steps._splitting")

SPACE = "▁"
AT_EACH_SPACE = "▁[^▁]*"
ESCAPE_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE}
RESTORE_SPACES = {"type": "Replace", "pattern": {"String": SPACE}, "content": " "}
STRIP_A_SPACE = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
SCHEMES = {
    "never": Prefix.SPEC,
    "first": Prefix.START_IF_MISSING,
    "always": Prefix.EVERY_IF_MISSING,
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
    escaped_by: str = ""  # the step that turns spaces into `▁`
    normal_form: str = ""
    prefix: Prefix = Prefix.SPEC
    patterns: tuple[str, ...] = ()


def sequence(stage: str, steps: list[dict[str, Any]]) -> dict[str, Any] | None:
    if len(steps) > 1:
        return {"type": "Sequence", _LISTS[stage]: steps}
    return steps[0] if steps else None


def _steps(stage: str, step: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    if step is not None:
        name = field(step, "type", str)
        if name != "Sequence":
            yield name, step
            return
        for inner in field(step, _LISTS[stage], list):
            yield from _steps(stage, inner)


def _unsupported(stage: str, step: dict[str, Any], detail: str = "") -> ModelError:
    return ModelError(f"the {stage} {step['type']!r:.40}{detail} is not supported")


def preparation(content: dict[str, Any]) -> Preparation:
    plan = Preparation()
    for name, step in _steps("normalizer", content.get("normalizer")):
        if name in ("NFC", "NFD", "NFKC", "NFKD"):
            if plan != Preparation():
                raise _unsupported("normalizer", step, " after another")
            plan.normal_form = name
        elif step == {"type": "Prepend", "prepend": SPACE} and not plan.prefix:
            plan.prefix = Prefix.EVERY
        elif step == ESCAPE_SPACES:
            plan.escaped_by = name
        else:
            detail = f" as {step!r:.120}" if name in ("Replace", "Prepend") else ""
            raise _unsupported("normalizer", step, detail)
    for name, step in _steps("pre_tokenizer", content.get("pre_tokenizer")):
        if plan.byte_level:
            raise _unsupported("pre-tokenizer", step, " after ByteLevel")
        if name == "ByteLevel":
            if plan.escaped_by or plan.prefix:
                raise _unsupported("pre-tokenizer", step, f" after {plan.escaped_by or 'Prepend'}")
            if field(step, "add_prefix_space", bool):
                if plan.patterns:
                    raise _unsupported(
                        "pre-tokenizer", step, " with add_prefix_space after a split"
                    )
                plan.prefix = Prefix.EVERY_IF_MISSING
            plan.byte_level = True
            plan.patterns += (PATTERNS["gpt2"],) * field(step, "use_regex", bool, True)
        elif name == "Metaspace":
            if plan.patterns or plan.escaped_by == name:
                raise _unsupported("pre-tokenizer", step, " after another")
            plan.prefix = plan.prefix or _scheme(step)
            plan.escaped_by = plan.escaped_by or name
            plan.patterns += (AT_EACH_SPACE,) * field(step, "split", bool, True)
        elif name == "Digits":
            plan.patterns += (EACH_DIGIT + ("" if field(step, "individual_digits", bool) else "+"),)
        elif name == "Split":
            plan.patterns += _split(step, plan)
        else:
            raise _unsupported("pre-tokenizer", step)
    if not plan.byte_level and not plan.escaped_by:
        raise ModelError("a BPE model with neither ByteLevel nor ▁ for spaces is not supported")
    return plan


def _scheme(step: dict[str, Any]) -> Prefix:
    scheme = field(step, "prepend_scheme", str, "always")
    if field(step, "replacement", str) != SPACE or scheme not in SCHEMES:
        raise _unsupported("step", step, f" as {step!r:.120}")
    return SCHEMES[scheme] if field(step, "add_prefix_space", bool, True) else Prefix.SPEC


def _split(step: dict[str, Any], plan: Preparation) -> tuple[str, ...]:
    source = field(step, "pattern", dict)
    behavior, invert = field(step, "behavior", str), field(step, "invert", bool, False)
    if plan.escaped_by and source == {"String": " "} and not invert:
        return ()  # no space is left to split at
    pattern = field(source, "Regex", str, None)
    if pattern is None or re.search(r"\d\}\+", pattern) or not scanner_for([pattern]):
        pattern = _oniguruma.from_oniguruma(
            _oniguruma.escape(field(source, "String", str)) if pattern is None else pattern
        )
        encode(pattern)
        try:
            _splitting.compile_pattern(pattern)
        except ValueError as error:
            raise ModelError(str(error)) from None
    # A named pattern leaves no gaps, so keeping only its matches removes nothing.
    if behavior != "Isolated" and not (behavior == "Removed" and invert and scanner_for([pattern])):
        raise _unsupported("pre-tokenizer", step, f" with behavior {behavior!r:.40}")
    return (pattern,)


def stripping(content: dict[str, Any], plan: Preparation, byte_fallback: bool) -> Strip:
    """Check that the decoder undoes the preparation, and say which spaces it removes."""
    steps = [step for _, step in _steps("decoder", content.get("decoder"))]
    names = [step["type"] for step in steps]
    if plan.byte_level:
        if names in ([], ["ByteLevel"]):
            return Strip.SPEC
    elif not steps:
        return Strip.ONE_SPACE if plan.prefix else Strip.NONE
    else:
        rest = [name for name in names[1:] if name != "ByteFallback"]
        if names[1:2] == ["ByteFallback"] or "ByteFallback" not in names:
            if byte_fallback and "ByteFallback" not in names:
                warn(
                    "the file's decoder lacks ByteFallback: Hugging Face spells out byte tokens, "
                    "as <0x0A>, where bpecore decodes them"
                )
            if names[0] == "Metaspace" and rest in ([], ["Fuse"]):
                return Strip.FIRST_TOKEN if _scheme(steps[0]) else Strip.NONE
            if steps[0] == RESTORE_SPACES and rest in ([], ["Fuse"]):
                return Strip.NONE
            if steps[0] == RESTORE_SPACES and rest[:-1] == ["Fuse"] and steps[-1] == STRIP_A_SPACE:
                return Strip.ONE_SPACE
    raise ModelError(f"the decoder {' + '.join(names)!r:.120} is not supported for this model")


def template_markers(content: dict[str, Any]) -> tuple[int | None, int | None]:
    """Return the ids that the post-processor puts before and after a text."""
    before: list[Any] = []
    after: list[Any] = []
    for name, step in _steps("post_processor", content.get("post_processor")):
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
