"""Hugging Face's tokenizer.json. `folder` writes it, with the rest that `transformers` opens."""

from .parsing import parse
from .reader import merge_ids, read

__all__ = ["merge_ids", "parse", "read"]
