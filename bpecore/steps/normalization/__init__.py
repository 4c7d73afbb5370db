"""SentencePiece's normalization tables: the built-in ones, and custom rule files. Internal."""

from .charsmap import compile_rules, decompile
from .rules import RULE_NAMES, builtin_charsmap, charsmap_from_tsv, read_rules

__all__ = [
    "RULE_NAMES",
    "builtin_charsmap",
    "charsmap_from_tsv",
    "compile_rules",
    "decompile",
    "read_rules",
]
