"""The tokenizer. `import bpecore` runs this module, so each feature is imported on first use."""

from .tokenizer import Tokenizer

__all__ = ["Tokenizer"]
