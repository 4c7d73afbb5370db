"""The drop-in's protobuf messages alone. sentencepiece's own need a newer protobuf than these."""

import pickle

import zoo

from bpecore.sentencepiece import SentencePieceProcessor
from bpecore.sentencepiece.sentencepiece_model_pb2 import ModelProto


def test_a_model_can_be_edited_as_a_message():
    model = ModelProto.FromString(zoo.get("llama").to_bytes())
    model.pieces.add(piece="<mine>", type=ModelProto.SentencePiece.USER_DEFINED)
    edited = SentencePieceProcessor(model_proto=model.SerializeToString())
    assert edited.encode("a<mine>")[-1] == zoo.get("llama").vocab_size


def test_a_result_is_a_message_that_pickles():
    tok = zoo.get("llama")
    result = SentencePieceProcessor(model_proto=tok.to_bytes()).encode("a class", out_type="proto")
    assert [piece.id for piece in pickle.loads(pickle.dumps(result)).pieces] == tok.encode(
        "a class"
    )
