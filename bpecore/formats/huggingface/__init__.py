"""Hugging Face's tokenizer.json. `folder` writes it, with the rest of what `transformers` opens."""

from .reader import merge_ids, read
from .scanning import parse

__all__ = ["merge_ids", "parse", "read"]
