"""Training a tokenizer: checks the options, has the corpus counted, and follows a recipe."""

from .train_options import CODEPOINT_DEFAULTS, CODEPOINT_OPTIONS
from .training import Merge, Source, train

__all__ = ["CODEPOINT_DEFAULTS", "CODEPOINT_OPTIONS", "Merge", "Source", "train"]
