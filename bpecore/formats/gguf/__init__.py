"""GGUF, llama.cpp's format: a tokenizer in the metadata that comes before a model's weights."""

from .container import read_head
from .reader import read
from .writer import write

__all__ = ["read", "read_head", "write"]
