"""Protobuf classes, made at run time so that there is no generated code to go out of date.

This file also describes the messages of sentencepiece.proto, which hold the results of encoding.
Writing those needs no protobuf package.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from .._util import import_module
from ..model.protobuf import Field

PIECE = {
    "piece": Field(1, bytes),
    "id": Field(2, int),
    "surface": Field(3, bytes),
    "begin": Field(4, int),
    "end": Field(5, int),
}
TEXT = {"text": Field(1, bytes), "pieces": Field(2, bytes, repeated=True), "score": Field(3, float)}
NBEST_TEXT = {"nbests": Field(1, bytes, repeated=True)}

_TYPES = {bytes: "TYPE_STRING", int: "TYPE_UINT32", float: "TYPE_FLOAT"}
_ITEM_TYPES = {"pieces": "SentencePiece", "nbests": "SentencePieceText"}


def new_file(name: str, purpose: str) -> Any:
    """Return an empty description of one of sentencepiece's .proto files."""
    try:
        descriptors = import_module("google.protobuf.descriptor_pb2")
    except ImportError as error:
        raise ImportError(f"{purpose} needs protobuf: run `pip install protobuf`") from error
    return descriptors.FileDescriptorProto(name=name, package="sentencepiece")


def classes_of(file: Any, module: str) -> dict[str, Any]:
    """Define a file's messages in a pool of their own, where sentencepiece's cannot clash.

    A pickle will look for the classes in `module`.
    """
    pool = import_module("google.protobuf.descriptor_pool").DescriptorPool()
    class_of = import_module("google.protobuf.message_factory").GetMessageClass
    pool.Add(file)
    classes = {}
    for name, message in pool.FindFileByName(file.name).message_types_by_name.items():
        classes[name] = class_of(message)
        classes[name].__module__ = module
        for inner in message.nested_types:
            setattr(classes[name], inner.name, class_of(inner))
    return classes


@cache
def result_classes() -> dict[str, Any]:
    file = new_file("sentencepiece.proto", "return_type='proto', like sentencepiece_pb2,")
    text = file.message_type.add(name="SentencePieceText")
    piece = text.nested_type.add(name="SentencePiece")
    nbest = file.message_type.add(name="NBestSentencePieceText")
    for message, schema in (piece, PIECE), (text, TEXT), (nbest, NBEST_TEXT):
        for name, field in schema.items():
            if field.repeated:
                kind = {"label": "LABEL_REPEATED", "type_name": _ITEM_TYPES[name]}
            else:
                kind = {"label": "LABEL_OPTIONAL", "type": _TYPES[field.type]}
            message.field.add(name=name, number=field.number, **kind)
    return classes_of(file, f"{__package__}.sentencepiece_pb2")
