"""The Python API of sentencepiece 0.2.3, for Unigram and BPE models, on bpecore.

    from bpecore import sentencepiece as spm

docs/reference/sentencepiece.md lists the differences.
"""

from typing import NoReturn

from .. import _util
from .conventions import ThreadPool, set_min_log_level, set_nbest_timeout, set_random_generator_seed
from .normalizer import SentencePieceNormalizer
from .processor import SentencePieceProcessor
from .trainer import SentencePieceTrainer

__all__ = [
    "SentencePieceNormalizer",
    "SentencePieceProcessor",
    "SentencePieceTrainer",
    "SetMinLogLevel",
    "SetNBestTimeout",
    "SetRandomGeneratorSeed",
    "ThreadPool",
    "set_min_log_level",
    "set_nbest_timeout",
    "set_random_generator_seed",
]
__version__ = "0.2.3"  # of the API, for programs that check it

SetMinLogLevel = set_min_log_level
SetNBestTimeout = set_nbest_timeout
SetRandomGeneratorSeed = set_random_generator_seed
_util.publish(globals())

_NOT_OFFERED = {"converttoflatbuffer", "setdatadir"}


def __getattr__(name: str) -> NoReturn:
    if name.replace("_", "").lower() in _NOT_OFFERED:
        raise AttributeError(f"{__name__} does not offer {name}; take it from sentencepiece itself")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
