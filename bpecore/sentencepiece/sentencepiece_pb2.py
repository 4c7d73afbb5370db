"""The protobuf classes that `return_type="proto"` gives. They need the protobuf package."""

# The import is absolute, for the reason that sentencepiece_model_pb2.py gives.
from bpecore.sentencepiece.messages import result_classes

__all__ = ["DESCRIPTOR", "NBestSentencePieceText", "SentencePieceText"]

SentencePieceText = result_classes()["SentencePieceText"]
NBestSentencePieceText = result_classes()["NBestSentencePieceText"]
DESCRIPTOR = SentencePieceText.DESCRIPTOR.file
