"""The protobuf classes of a `.model` file: `ModelProto`, `TrainerSpec` and `NormalizerSpec`.

They are made from the schema by which bpecore reads the file, and need the protobuf package.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

# Where bpecore stands in for sentencepiece, this module may be imported under that package's name,
# and relative imports would fail.
from bpecore.model import Kind, file_schema
from bpecore.model.protobuf import Field, Schema
from bpecore.sentencepiece import messages

__all__ = ["DESCRIPTOR", "ModelProto", "NormalizerSpec", "TrainerSpec"]

_MODEL_FIELDS = {
    "pieces": "SentencePiece",
    "trainer_spec": "TrainerSpec",
    "normalizer_spec": "NormalizerSpec",
    "denormalizer_spec": "NormalizerSpec",
}
# The options that mean nothing to bpecore, which carries them as unknown fields.
_OTHER_TRAINER_FIELDS = {
    "accept_language": Field(5, str, repeated=True),
    "self_test_sample_size": Field(6, int),
    "mining_sentence_size": Field(12, int),
    "training_sentence_size": Field(13, int),
    "train_extremely_large_corpus": Field(49, bool),
    "enable_differential_privacy": Field(50, bool),
    "differential_privacy_noise_level": Field(51, float),
    "differential_privacy_clipping_threshold": Field(52, int),
}
_TYPES = {bool: "BOOL", int: "INT32", float: "FLOAT", str: "STRING", bytes: "BYTES"}
# Where protobuf's type is not the usual one for the schema's.
_TYPE_OF_FIELD = {
    "piece": "STRING",
    "input_sentence_size": "UINT64",
    "differential_privacy_clipping_threshold": "UINT64",
}
_ENUMS = {
    "type": ("Type", {kind.name: kind.value for kind in Kind}),
    "model_type": ("ModelType", {name.upper(): n for name, n in file_schema.MODEL_TYPES.items()}),
}


def _describe(message: Any, schema: Schema) -> None:
    for name, field in schema.items():
        label = "LABEL_REPEATED" if field.repeated else "LABEL_OPTIONAL"
        entry = message.field.add(name=name, number=field.number, label=label)
        if name in _ENUMS:
            _describe_enum(message, entry, field.default, *_ENUMS[name])
            continue
        entry.type = f"TYPE_{_TYPE_OF_FIELD.get(name, _TYPES[field.type])}"
        if field.default:
            entry.default_value = "true" if field.default is True else str(field.default)


def _describe_enum(
    message: Any, entry: Any, default: int, name: str, values: Mapping[str, int]
) -> None:
    enum = message.enum_type.add(name=name)
    entry.type, entry.type_name = "TYPE_ENUM", name
    for value, number in values.items():
        enum.value.add(name=value, number=number)
        if number == default:
            entry.default_value = value


def _make_classes() -> dict[str, Any]:
    file = messages.new_file("sentencepiece_model.proto", "sentencepiece_model_pb2")
    _describe(
        file.message_type.add(name="TrainerSpec"), file_schema.TRAINER | _OTHER_TRAINER_FIELDS
    )
    _describe(file.message_type.add(name="NormalizerSpec"), file_schema.NORMALIZER)
    model = file.message_type.add(name="ModelProto")
    _describe(model.nested_type.add(name="SentencePiece"), file_schema.PIECE)
    for name, type_name in _MODEL_FIELDS.items():
        label = "LABEL_REPEATED" if name == "pieces" else "LABEL_OPTIONAL"
        number = file_schema.MODEL[name].number
        model.field.add(name=name, number=number, label=label, type_name=type_name)
    return messages.classes_of(file, __name__)


_CLASSES = _make_classes()
ModelProto = _CLASSES["ModelProto"]
NormalizerSpec = _CLASSES["NormalizerSpec"]
TrainerSpec = _CLASSES["TrainerSpec"]
DESCRIPTOR = ModelProto.DESCRIPTOR.file
