"""A small, exact and fast tokenizer: BPE, Unigram and WordPiece.

The public API is what `__all__` lists here and in `bpecore.analysis`, `bpecore.sentencepiece`,
`bpecore.testing`, `bpecore.tiktoken` and `bpecore.transformers`. Every other module is internal.
"""

from . import _util
from ._util import __version__ as __version__
from .errors import CorpusError, ModelError

try:
    from .loader import from_hub, load
    from .tokenizer import Tokenizer
except ModuleNotFoundError as error:
    if error.name != "bpecore._native._core":
        raise
    raise ImportError(
        f"{__path__[0]} is bpecore's source, with no compiled core. Run `pip install -e .` in the "
        "clone, or start Python in another folder to get the copy that you installed"
    ) from None

TYPE_CHECKING = False  # `typing` takes longer to import than all of the above
if TYPE_CHECKING:
    from .tokenfile import TokenFiles, encode_files
    from .tokenizer.batches import Batch
    from .tokenizer.decoding import StreamDecoder
    from .tokenizer.encoding import Token
    from .tokenizer.healing import Healing
    from .trainer import Merge, Source, train

__all__ = [
    "Batch",
    "CorpusError",
    "Healing",
    "Merge",
    "ModelError",
    "Source",
    "StreamDecoder",
    "Token",
    "TokenFiles",
    "Tokenizer",
    "encode_files",
    "from_hub",
    "load",
    "train",
]

_LAZY = {
    "Batch": "tokenizer.batches",
    "Healing": "tokenizer.healing",
    "Merge": "trainer",
    "Source": "trainer",
    "StreamDecoder": "tokenizer.decoding",
    "Token": "tokenizer.encoding",
    "TokenFiles": "tokenfile",
    "encode_files": "tokenfile",
    "train": "trainer",
}

_util.publish(globals())
_util.imports.add_stand_ins()

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'bpecore' has no attribute {name!r}")
        return getattr(_util.import_module(f".{_LAZY[name]}", __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY})
