"""The Python API of tiktoken 0.14, on bpecore.

    from bpecore import tiktoken

The modules have tiktoken's names too. docs/reference/tiktoken.md lists the differences.
"""

from .. import _util
from . import core, load, model, registry  # noqa: F401
from .core import Encoding
from .model import encoding_for_model, encoding_name_for_model
from .registry import get_encoding, list_encoding_names

__all__ = [
    "Encoding",
    "encoding_for_model",
    "encoding_name_for_model",
    "get_encoding",
    "list_encoding_names",
]
__version__ = "0.14.0"  # of the API, for programs that check it

_util.publish(globals())
