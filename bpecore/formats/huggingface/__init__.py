"""Hugging Face's tokenizer.json, version "1.0", and the folder that `transformers` opens."""

from ...model import Model
from .reader import merge_ids, read

__all__ = ["merge_ids", "read", "write"]


def write(model: Model, path: str) -> dict[str, bytes]:
    from . import writer  # loading a file need not pay for this import

    return writer.write(model, path)
