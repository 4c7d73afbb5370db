"""From the bytes of a tokenizer.json to the content that the reader takes.

`json.loads` is not enough for three reasons: it is slow on a large vocabulary, Hugging Face has its
own way to read a score, and the file has two versions.
"""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Any

from ..._native.vocab import ScannedVocab, scan_vocab
from ..._util import import_on_use
from ...errors import ModelError
from ...model.known_patterns import scanner_for
from ...model.protobuf import Pairs
from ..reading import check_id, field, parse_json
from .steps import Step, flattened, sequence

if TYPE_CHECKING:
    from ...steps import translation
else:
    import_on_use(globals(), "...steps.translation")

# ---- The vocabulary and the merges, which are nearly all of a file, are left to C ----
#
# A random mark takes the place of those two while `json` parses the rest. Where the mark turns up
# proves that they were the model's own. Any other file is parsed whole, and so is any damaged one.

_BEFORE_VOCAB = re.compile(rb'"vocab" *: *(?=\{)')


class ScannedMerges(Pairs):
    """Merges that are known to be good: none is repeated, and each makes a token."""

    def __init__(self, scanned: ScannedVocab) -> None:
        super().__init__(scanned.pairs)
        self.first_merges = scanned.first_merges


def parse(data: bytes) -> dict[str, Any]:
    """Return what `parse_json` does, except that the model's merges may be `ScannedMerges`."""
    key = _BEFORE_VOCAB.search(data)
    scanned = scan_vocab(memoryview(data)[key.end() :]) if key else None
    if key is None or scanned is None:
        return parse_json(data, read_score)
    mark = os.urandom(16).hex()
    marks = f'"{mark}", "merges": "{mark}"'.encode()
    try:
        content = parse_json(data[: key.end()] + marks + data[key.end() + scanned.size :])
    except ModelError:
        content = {}  # its message would give a place in the shortened text
    bpe = content.get("model")
    if not (isinstance(bpe, dict) and bpe.get("vocab") == bpe.get("merges") == mark):
        return parse_json(data, read_score)
    bpe["vocab"] = dict(zip(scanned.names, range(len(scanned.names)), strict=True))
    bpe["merges"] = ScannedMerges(scanned)
    return content


# ---- Unigram's tokens and scores ----

_NUMBER = re.compile(r"(-?)(\d+)(?:\.(\d+))?(?:[eE]([-+]?\d+))?")
_MOST_DIGITS = 2**64 - 1  # the largest number that Hugging Face reads a score's digits into
_LARGEST_POWER = 308  # of ten, that a double holds
_LARGEST_SCORE = 3.4e38  # a `.model` also holds each score as a float32
_UNKNOWN_PENALTY = 10  # an unknown character scores this much below the lowest token


def read_score(text: str) -> float:
    """Read a JSON number as Hugging Face does, which is often one bit off the nearest double.

    It rounds the digits to a double, and then scales that by a power of ten. The last bit decides
    between spellings such as `ii i` and `i ii`, so the ids depend on it.
    """
    whole, _, fraction = text.partition(".")
    if fraction.isdigit() and len(text) <= 20:  # the usual score: no exponent, 19 digits at most
        return float(int(whole + fraction)) / float(10 ** len(fraction))
    match = _NUMBER.fullmatch(text)
    if match is None or len(text) > _LARGEST_POWER:
        return float(text)
    sign, whole, fraction, power = match.groups("")
    digits, exponent = int(whole + fraction), int(power or 0) - len(fraction)
    while digits > _MOST_DIGITS:
        digits, exponent = digits // 10, exponent + 1
    if abs(exponent) > _LARGEST_POWER:
        return float(text)
    scale = float(10 ** abs(exponent))
    size = float(digits) * scale if exponent >= 0 else float(digits) / scale
    return -size if sign else size


def is_unigram(model: dict[str, Any]) -> bool:
    """Older files, such as T5's and XLM-R's, do not state their model's type."""
    return model.get("type") in ("Unigram", None) and type(model.get("vocab")) is list


def _is_scored_token(entry: Any) -> bool:
    if type(entry) is not list or len(entry) != 2:
        return False
    name, score = entry
    return type(name) is str and type(score) in (float, int) and abs(score) <= _LARGEST_SCORE


def read_unigram_vocab(model: dict[str, Any]) -> tuple[list[str], list[float], int]:
    """Return the tokens, their scores and the id of the unknown token."""
    entries = field(model, "vocab", list)
    for entry in entries:
        if not _is_scored_token(entry):
            raise ModelError(f"the vocab's entry {entry!r:.80} is not a token and a finite score")
    names, scores = [name for name, _ in entries], [float(score) for _, score in entries]
    if model.get("unk_id") is None:
        raise ModelError(
            "a Unigram model with no unk_id is not supported, since it fails on the characters "
            'that it lacks: add a token such as "<unk>" to its vocab, and give its id as unk_id'
        )
    unknown_id = check_id(model["unk_id"], "unk_id")
    if unknown_id >= len(names):
        raise ModelError(f"unk_id is {unknown_id}, but the vocab has only {len(names)} tokens")
    if min(scores) > _UNKNOWN_PENALTY:  # then unknown characters can outscore a token
        raise ModelError("the scores are not supported: all are above 10, so none is a logarithm")
    return names, scores, unknown_id


# ---- Version "2.0", which tokenizers 1.0 saves ----
#
# The newer version spells the same steps differently, so the reader knows only the older:
#
# | Version "2.0" | Version "1.0" |
# |---|---|
# | `model.byte_level`, and the piece normalizer PrefixSpace | The pre-tokenizer ByteLevel |
# | The piece normalizer Metaspace, and a Split at its character | The pre-tokenizer Metaspace |
# | A regex names its syntax | Every regex is Oniguruma's |
# | A template holds ids | A template names tokens, and a table gives their ids |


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
