"""Hugging Face's tokenizer.json, version "1.0", and the folder that `transformers` opens."""

from .reader import merge_ids, read
from .writer import token_names, write

__all__ = ["merge_ids", "read", "token_names", "write"]
