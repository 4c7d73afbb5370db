"""The Python API of sentencepiece 0.2.3, for BPE models, on bpecore.

    from bpecore import sentencepiece as spm

docs/sentencepiece.md lists the differences.
"""

from typing import NoReturn

from .. import _util
from .conventions import ThreadPool, set_min_log_level, set_random_generator_seed
from .normalizer import SentencePieceNormalizer
from .processor import SentencePieceProcessor
from .trainer import SentencePieceTrainer

__all__ = [
    "SentencePieceNormalizer",
    "SentencePieceProcessor",
    "SentencePieceTrainer",
    "SetMinLogLevel",
    "SetRandomGeneratorSeed",
    "ThreadPool",
    "set_min_log_level",
    "set_random_generator_seed",
]
__version__ = "0.2.3"  # of the API, for programs that check it

SetMinLogLevel = set_min_log_level
SetRandomGeneratorSeed = set_random_generator_seed
_util.publish(globals())

_NOT_OFFERED = {"converttoflatbuffer", "setdatadir", "setnbesttimeout"}


def __getattr__(name: str) -> NoReturn:
    refusal = f"{__name__} does not offer {name}; take it from sentencepiece itself"
    if name == "sentencepiece_pb2":
        raise ImportError(refusal)  # `from ... import` would hide an AttributeError's message
    if name.replace("_", "").lower() in _NOT_OFFERED:
        raise AttributeError(refusal)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
