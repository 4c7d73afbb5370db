"""Hugging Face's tokenizer.json. `folder` writes it, with the rest that `transformers` opens."""

from .parsing import parse
from .reader import merge_ids, read
from .steps import looks_up_byte_tokens

__all__ = ["looks_up_byte_tokens", "merge_ids", "parse", "read"]
