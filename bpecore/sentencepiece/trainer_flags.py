"""Training options, as keywords or flags, to the three specs that a model stores.

sentencepiece turns each keyword's value into a string and parses that, so `vocab_size="100"` is
right and `vocab_size=100.0` is not. A value that does not parse is a `ValueError`; other
mistakes are `RuntimeError`s.
"""

from __future__ import annotations

import ctypes
import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

from ..model import file_schema, protobuf
from ..trainer.codepoint import NO_SPACE_RULES
from .normalizer import spec_from_file, spec_from_name

_IGNORED = {
    "accept_language",
    "differential_privacy_clipping_threshold",
    "differential_privacy_noise_level",
    "enable_differential_privacy",
    "mining_sentence_size",
    "minloglevel",
    "self_test_sample_size",
    "train_extremely_large_corpus",
    "training_sentence_size",
}
_BOOLEANS = dict.fromkeys(["", "1", "t", "true", "y", "yes"], True)
_BOOLEANS |= dict.fromkeys(["0", "f", "false", "n", "no"], False)
_INTEGER = re.compile(r"\s*[-+]?\d+\s*", re.ASCII)
# An item is quoted, in which case what follows its closing quote is lost, or runs to the comma.
_ITEM = re.compile(r'(?!\Z)(?:"((?:[^"]|"")*)[^,]*|([^,]*)),?')


class Specs(NamedTuple):
    trainer: dict[str, Any]
    normalizer: dict[str, Any]
    denormalizer: dict[str, Any] | None

    def option(self, name: str) -> Any:
        return self.trainer.get(name, file_schema.TRAINER[name].default)


def split_flags(flags: str) -> dict[str, str]:
    """Read `--name=value --switch`. There is no quoting, and a repeated flag's first value wins."""
    options: dict[str, str] = {}
    for flag in filter(None, flags.split(" ")):
        name, _, value = flag.removeprefix("--").partition("=")
        options.setdefault(name, value)
    return options


def make_specs(options: Mapping[str, Any], given_normalizer: Any = None) -> Specs:
    trainer: dict[str, Any] = {}
    normalizer: dict[str, Any] = {}
    denormalizer = None
    for name, value in options.items():
        if name in file_schema.TRAINER:
            trainer[name] = _parse(name, value, file_schema.TRAINER[name])
        elif name in file_schema.NORMALIZER:
            normalizer[name] = _parse(name, value, file_schema.NORMALIZER[name])
        elif name == "normalization_rule_name":
            normalizer["name"] = str(value)
        elif name == "denormalization_rule_tsv":
            denormalizer = spec_from_file(str(value)) | NO_SPACE_RULES if str(value) else None
        elif name not in _IGNORED:
            known = [*file_schema.TRAINER, *file_schema.NORMALIZER, "normalization_rule_name"]
            hint = "".join(f"; did you mean {near}?" for near in get_close_matches(name, known, 1))
            raise RuntimeError(f"unknown training option {name!r}{hint}")
    for kind in ("word", "char"):
        if trainer.get("model_type") == file_schema.MODEL_TYPES[kind]:
            raise RuntimeError(f"bpecore cannot train a {kind} model: use 'unigram' or 'bpe'")
    if given_normalizer is not None:
        if normalizer:
            raise ValueError(
                f"give either `normalizer` or options for it ({', '.join(normalizer)})"
            )
        spec = given_normalizer.serialized_normalizer_spec()
        normalizer = protobuf.parse(spec, file_schema.NORMALIZER)
    if normalizer.get("precompiled_charsmap"):
        normalizer["name"] = normalizer.get("name") or "nmt_nfkc"
    elif normalizer.get("normalization_rule_tsv"):
        normalizer |= spec_from_file(normalizer["normalization_rule_tsv"])
    else:
        normalizer |= spec_from_name(normalizer.get("name") or "nmt_nfkc")
    return Specs(trainer, normalizer, denormalizer)


def _parse(name: str, value: Any, field: protobuf.Field) -> Any:
    if field.type is bytes and isinstance(value, bytes):
        return value
    text = str(value)
    if field.repeated:
        if not isinstance(value, list | tuple):
            value = [quoted.replace('""', '"') or plain for quoted, plain in _ITEM.findall(text)]
        return [str(item).partition("\0")[0] for item in value]  # it reads them as C strings
    if field.type in (str, bytes):
        return text if field.type is str else text.encode()
    try:
        if name == "model_type":
            return file_schema.MODEL_TYPES[text.lower()]
        if field.type is bool:
            return _BOOLEANS[text.lower()]
        if field.type is float:
            return ctypes.c_float(float(text)).value
        limits = range(1 << 64) if name == "input_sentence_size" else range(-(1 << 31), 1 << 31)
        if _INTEGER.fullmatch(text) and int(text) in limits:
            return int(text)
    except (KeyError, ValueError):
        pass
    expected = "a model type" if name == "model_type" else field.type.__name__
    raise ValueError(f"{name}: cannot parse {text!r} as {expected}")
