"""Hugging Face's tokenizer.json, and the folder that `transformers` opens."""

from typing import TYPE_CHECKING

from ..._util import import_on_use
from ...model import Model
from .reader import merge_ids, read
from .scanning import parse

if TYPE_CHECKING:
    from . import folder
else:
    import_on_use(globals(), ".folder")  # loading a file need not pay for the writer

__all__ = ["merge_ids", "parse", "read", "write"]


def write(model: Model, path: str) -> dict[str, bytes]:
    return folder.write(model, path)
