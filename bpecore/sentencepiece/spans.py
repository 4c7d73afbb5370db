"""Pieces with their places in a text, as offset mappings and `SentencePieceText` messages."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from ..model import protobuf
from ..model.protobuf import Field
from . import messages
from .conventions import character_offsets

SPAN_TYPES = ("proto", "serialized_proto", "offset_mapping")

_PIECE = {
    "piece": Field(1, bytes),
    "id": Field(2, int),
    "surface": Field(3, bytes),
    "begin": Field(4, int),
    "end": Field(5, int),
}
_TEXT = {"text": Field(1, bytes), "pieces": Field(2, bytes, repeated=True)}


class Span(NamedTuple):
    piece: bytes
    id: int
    surface: bytes | None  # None for the bytes of an encoded character, except its last
    begin: int
    end: int


def present(text: bytes, spans: list[Span], return_type: str, as_bytes: bool) -> Any:
    """Return `text` and its spans as one of `SPAN_TYPES`."""
    if return_type == "offset_mapping":
        index = range(len(text) + 1) if as_bytes else character_offsets(text)
        if spans and spans[-1].end > len(text):
            raise ValueError("the offsets do not fit the text, since denormalization shortened it")
        return {
            "ids": [span.id for span in spans],
            "pieces": [span.piece if as_bytes else span.piece.decode() for span in spans],
            "offsets": [(index[span.begin], index[span.end]) for span in spans],
        }
    fields = ({k: v for k, v in span._asdict().items() if v is not None} for span in spans)
    pieces = [protobuf.serialize(piece, _PIECE) for piece in fields]
    data = protobuf.serialize({"text": text, "pieces": pieces}, _TEXT)
    return data if return_type == "serialized_proto" else _message_class().FromString(data)


@cache
def _message_class() -> Any:
    file = messages.new_file("sentencepiece.proto", "return_type='proto'")
    text = file.message_type.add(name="SentencePieceText")
    text.field.add(name="text", number=1, type="TYPE_STRING")
    text.field.add(name="pieces", number=2, label="LABEL_REPEATED", type_name="SentencePiece")
    text.field.add(name="score", number=3, type="TYPE_FLOAT")
    piece = text.nested_type.add(name="SentencePiece")
    for name, field in _PIECE.items():
        kind = "TYPE_UINT32" if field.type is int else "TYPE_STRING"
        piece.field.add(name=name, number=field.number, type=kind)
    return messages.classes_of(file)["SentencePieceText"]
