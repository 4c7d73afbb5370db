"""Training a tokenizer from a corpus."""

from .train_options import CODEPOINT_DEFAULTS, CODEPOINT_OPTIONS
from .training import Merge, Source, train

__all__ = ["CODEPOINT_DEFAULTS", "CODEPOINT_OPTIONS", "Merge", "Source", "train"]
