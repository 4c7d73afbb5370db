"""`SentencePieceNormalizer`: a normalizer spec, run by the core as a model with no vocabulary."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from ..model import Kind, Model, file_schema, protobuf
from ..steps import normalization
from ..tokenizer import Tokenizer, internal
from .conventions import (
    BothSpellings,
    character_offsets,
    read_file,
    runtime_errors,
    serialized,
    utf8,
)


class SentencePieceNormalizer(
    BothSpellings, snake_only="serialized_model_proto serialized_normalizer_spec"
):
    """Normalizes text by the rules of a model, a built-in table, a rule file or a list of pairs."""

    def __init__(
        self,
        model_file: str | os.PathLike[str] | None = None,
        model_proto: Any = None,
        normalizer_spec: Any = None,
        rule_tsv: str | os.PathLike[str] | None = None,
        rule_name: str | None = None,
        norm_map: Iterable[tuple[str | bytes, str | bytes]] | None = None,
        add_dummy_prefix: bool | None = None,
        escape_whitespaces: bool | None = None,
        remove_extra_whitespaces: bool | None = None,
    ) -> None:
        if model_file or model_proto:
            data = read_file(model_file) if model_file else serialized(model_proto)
            with runtime_errors():
                parts = protobuf.parse(data, file_schema.MODEL).get("normalizer_spec")
                if parts is None:
                    raise ValueError("the model is truncated or damaged: it has no normalizer spec")
                spec = protobuf.parse(b"".join(parts), file_schema.NORMALIZER)
        elif normalizer_spec:
            with runtime_errors():
                spec = protobuf.parse(serialized(normalizer_spec), file_schema.NORMALIZER)
        elif rule_tsv:
            spec = spec_from_file(os.fspath(rule_tsv))
        elif rule_name:
            spec = spec_from_name(rule_name)
        elif norm_map:
            given = norm_map.items() if isinstance(norm_map, Mapping) else norm_map
            pairs = [(utf8(source).decode(), utf8(target).decode()) for source, target in given]
            if len(dict(pairs)) < len(pairs):
                raise ValueError("norm_map has two rules with the same source")
            spec = {"precompiled_charsmap": normalization.compile_rules(dict(pairs))}
        else:
            raise ValueError("give a model, a normalizer_spec, rule_tsv, rule_name or norm_map")
        flags = {
            "add_dummy_prefix": add_dummy_prefix,
            "escape_whitespaces": escape_whitespaces,
            "remove_extra_whitespaces": remove_extra_whitespaces,
        }
        spec |= {name: bool(flag) for name, flag in flags.items() if flag is not None}
        self._spec: dict[str, Any] = spec
        with runtime_errors():
            self._tokenizer = bare_normalizer(self._spec)

    def __setstate__(self, state: dict[str, Any] | bytes) -> None:
        if isinstance(state, bytes):  # sentencepiece's own pickle holds a model
            SentencePieceNormalizer.__init__(self, model_proto=state)
        else:
            vars(self).update(state)

    def normalize(self, input: Any, with_offsets: bool | None = None) -> Any:
        """Return the normalized text, or with it the input offset of each of its positions."""
        return normalize(self._tokenizer, input, with_offsets)

    def decompile(self) -> list[tuple[str, str]]:
        """Return the rules as pairs of source and target."""
        if not self._spec.get("precompiled_charsmap"):
            raise RuntimeError("this normalizer has no rules to decompile")
        with runtime_errors():
            return list(normalization.decompile(self._spec["precompiled_charsmap"]).items())

    def serialized_normalizer_spec(self) -> bytes:
        """Return the bytes of a `NormalizerSpec` message with these rules and flags."""
        return protobuf.serialize(self._spec, file_schema.NORMALIZER)

    def serialized_model_proto(self) -> bytes:
        """Return the bytes of a `ModelProto` message that holds only the normalizer spec."""
        message = {"normalizer_spec": [self.serialized_normalizer_spec()]}
        return protobuf.serialize(message, file_schema.MODEL)


def spec_from_name(name: str) -> dict[str, Any]:
    with runtime_errors():
        return {"name": name, "precompiled_charsmap": normalization.builtin_charsmap(name)}


def spec_from_file(path: str) -> dict[str, Any]:
    with runtime_errors():
        rules = normalization.read_rules(path)
    try:
        charsmap = normalization.compile_rules(rules)
    except ValueError as error:
        useless = any(source == target for source, target in rules.items())
        raise (ValueError if useless else RuntimeError)(f"{path}: {error}") from None
    return {
        "name": "user_defined",
        "precompiled_charsmap": charsmap,
        "normalization_rule_tsv": path,
    }


def bare_normalizer(spec: Mapping[str, Any], *, suffix: bool = False) -> Tokenizer:
    model = Model(
        mode="codepoint",
        tokens=[b"<unk>"],
        kinds=bytes([Kind.UNKNOWN]),
        scores=[0.0],
        trainer_spec={"treat_whitespace_as_suffix": suffix},
        normalizer_spec=spec,
    )
    return Tokenizer(model.to_bytes())


def normalize(tokenizer: Tokenizer, input: Any, with_offsets: bool | None = None) -> Any:
    """Normalize a text or a list of them. Results count in the input's own unit."""
    if isinstance(input, list):
        return [normalize(tokenizer, text, with_offsets) for text in input]
    data = utf8(input)
    if not with_offsets:
        normalized = internal.normalize(tokenizer, data)
        return normalized if isinstance(input, bytes) else normalized.decode()
    normalized, alignment = internal.normalize_with_origins(tokenizer, data)
    if not normalized and _is_blank(tokenizer, data):
        alignment = []
    if isinstance(input, bytes):
        return normalized, alignment
    index = character_offsets(data)
    pairs = zip(normalized + b".", alignment or [0], strict=True)
    return normalized.decode(), [index[at] for byte, at in pairs if byte & 0xC0 != 0x80]


def _is_blank(tokenizer: Tokenizer, data: bytes) -> bool:
    """Tell whether `data` is only leading spaces, for which sentencepiece gives no offsets.

    Any other text gets a dummy suffix, even if its characters are all deleted.
    """
    return not normalize(internal.kept_with(tokenizer, _with_dummy_suffix), data)


def _with_dummy_suffix(tokenizer: Tokenizer) -> Tokenizer:
    spec = {**internal.model_of(tokenizer).normalizer_spec, "add_dummy_prefix": True}
    return bare_normalizer(spec, suffix=True)
