"""Running a tokenizer of transformers on bpecore. docs/guides/transformers.md is the guide."""

from .. import _util
from .adapter import accelerate

__all__ = ["accelerate"]

_util.publish(globals())
