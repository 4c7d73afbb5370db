"""Rewriting a tokenizer.json of version "2.0", which tokenizers 1.0 saves, as one of version "1.0".

The newer version spells the same steps differently, so the reader knows only the older:

| Version "2.0" | Version "1.0" |
|---|---|
| `model.byte_level`, and the piece normalizer PrefixSpace | The pre-tokenizer ByteLevel |
| The piece normalizer Metaspace, and a Split at its character | The pre-tokenizer Metaspace |
| A regex names its syntax | Every regex is Oniguruma's |
| A template holds ids | A template names tokens, and a table gives their ids |
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..._util import import_on_use
from ...errors import ModelError
from ...model.known_patterns import scanner_for
from ..reading import check_id, field
from .steps import Step, flattened, sequence

if TYPE_CHECKING:
    from ...steps import translation
else:
    import_on_use(globals(), "...steps.translation")


def as_version_1(content: dict[str, Any]) -> dict[str, Any]:
    version = field(content, "version", str, "1.0")
    if version == "1.0":
        return content
    if version != "2.0":
        raise ModelError(
            f'this tokenizer.json has version {version!r:.20}, and bpecore reads "1.0" and "2.0"'
        )
    stages = {
        stage: [_with_plain_regex(step) for step in flattened(stage, content.get(stage))]
        for stage in ("normalizer", "pre_tokenizer", "decoder")
    }
    stages["pre_tokenizer"] = _pre_tokenizers(content, stages["pre_tokenizer"])
    stages["post_processor"] = [
        _template(content, step) if step["type"] == "TemplateProcessing" else step
        for step in flattened("post_processor", content.get("post_processor"))
    ]
    return content | {stage: sequence(stage, steps) for stage, steps in stages.items()}


def _with_plain_regex(step: Step) -> Step:
    """Give a step's regex as a string in Oniguruma's syntax."""
    regex = field(step, "pattern", dict, {}).get("Regex")
    if not isinstance(regex, dict):
        return step
    pattern, syntax = field(regex, "pattern", str), field(regex, "syntax", str)
    if syntax not in ("oniguruma", "fancy_regex"):
        raise ModelError(f"the regex syntax {syntax!r:.40} is not supported")
    if syntax == "fancy_regex":  # the engine that tiktoken uses too
        pattern = translation.to_oniguruma(translation.from_tiktoken(pattern))
    return step | {"pattern": {"Regex": pattern}}


def _pre_tokenizers(content: dict[str, Any], splits: list[Step]) -> list[Step]:
    """Fold the piece normalizer and the model's `byte_level` into the pre-tokenizers."""
    piece_step = field(content, "piece_normalizer", dict, None)
    kind = None if piece_step is None else field(piece_step, "type", str)
    is_byte_level = field(content["model"], "byte_level", bool, False)
    if is_byte_level:
        use_regex = bool(splits) and _is_gpt2_split(splits[-1])
        earlier = splits[:-1] if use_regex else splits
        # ByteLevel would put its space before each word of an earlier split.
        if kind is None or (kind == "PrefixSpace" and not earlier):
            settings = {"add_prefix_space": kind is not None, "use_regex": use_regex}
            return [*earlier, {"type": "ByteLevel", **settings}]
    elif kind is None:
        return splits
    elif kind == "Metaspace" and (steps := _metaspace(piece_step, splits)):
        return steps
    raise ModelError(
        f"the piece normalizer {piece_step!r:.120} is not supported before this pre-tokenizer"
    )


def _is_gpt2_split(step: Step) -> bool:
    isolates = step["type"] == "Split" and step.get("behavior", "Isolated") == "Isolated"
    return isolates and scanner_for([field(step.get("pattern"), "Regex", str, "")]) == "gpt2"


def _metaspace(piece_step: Step, splits: list[Step]) -> list[Step] | None:
    """Return the pre-tokenizers that do the same as this step and these splits, if any do."""
    char, scheme = field(piece_step, "replacement", str), field(piece_step, "prepend", str)
    own_split = {"type": "Split", "pattern": {"String": char}, "behavior": "MergedWithNext"}
    does_split = bool(splits) and splits[0] in (own_split, own_split | {"invert": False})
    step = {"type": "Metaspace", "replacement": char, "prepend_scheme": scheme, "split": does_split}
    steps = [step, *(splits[1:] if does_split else splits)]
    whitespace = field(piece_step, "whitespace_match", str, "only_space")
    if whitespace == "only_space":
        return steps
    if whitespace == "any_unicode" and scheme == "always" and does_split:
        return [{"type": "WhitespaceSplit"}, *steps]
    return None


def _template(content: dict[str, Any], step: Step) -> Step:
    names = {
        field(token, "id", int): field(token, "content", str)
        for token in field(content, "added_tokens", list, [])
    }
    table = {}

    def old_items(item: Any) -> list[dict[str, Any]]:
        type_id = field(item, "type_id", int, 0)
        if "seq" in item:
            return [{"Sequence": {"id": item["seq"], "type_id": type_id}}]
        tokens = []
        for i in map(check_id, field(item, "ids", list)):
            name = names.get(i, str(i))
            table[name] = {"id": name, "ids": [i], "tokens": [name]}
            tokens.append({"SpecialToken": {"id": name, "type_id": type_id}})
        return tokens

    templates = {
        key: [old for item in field(step, key, list, []) for old in old_items(item)]
        for key in ("single", "pair")
    }
    return {"type": "TemplateProcessing", **templates, "special_tokens": table}
