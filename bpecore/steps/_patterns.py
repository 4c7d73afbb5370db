"""The named split patterns, and the spellings that the core's scanners stand for."""

from __future__ import annotations

from collections.abc import Sequence

_SUFFIX = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_OTHER = r" ?[^\s\p{L}\p{N}]+"
_SPACE = r"\s*[\r\n]+|\s+(?!\S)|\s+"

PATTERNS = {
    "gpt2": rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+| ?\p{{N}}+|{_OTHER}|\s+(?!\S)|\s+",
    "cl100k": (
        rf"'(?i:[sdmt]|ll|ve|re)|{_LEAD}+\p{{L}}++|\p{{N}}{{1,3}}+|{_OTHER}+[\r\n]*+"
        r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
    ),
    "o200k": (
        rf"{_LEAD}{_UPPER}*{_LOWER}+{_SUFFIX}?|{_LEAD}{_UPPER}+{_LOWER}*{_SUFFIX}?"
        rf"|\p{{N}}{{1,3}}|{_OTHER}[\r\n/]*|{_SPACE}"
    ),
    "llama3": rf"{_SUFFIX}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}|{_OTHER}[\r\n]*|{_SPACE}",
    "qwen2": rf"{_SUFFIX}|{_LEAD}\p{{L}}+|\p{{N}}|{_OTHER}[\r\n]*|{_SPACE}",
    "tekken": (
        rf"{_LEAD}{_UPPER}*{_LOWER}+|{_LEAD}{_UPPER}+{_LOWER}*|\p{{N}}|{_OTHER}[\r\n/]*|{_SPACE}"
    ),
}
EACH_DIGIT = r"\p{N}"

_OTHER_SPELLINGS = {
    # tiktoken's and minbpe's
    rf"'(?:[sdmt]|ll|ve|re)| ?\p{{L}}++| ?\p{{N}}++|{_OTHER}+|\s++$|\s+(?!\S)|\s": "gpt2",
    rf"'(?:[sdmt]|ll|ve|re)| ?\p{{L}}+| ?\p{{N}}+|{_OTHER}|\s+(?!\S)|\s+": "gpt2",
    # minbpe's GPT-4 pattern lacks cl100k's rule for whitespace at the end, so it is Llama 3's.
    rf"'(?i:[sdmt]|ll|ve|re)|{_LEAD}+\p{{L}}+|\p{{N}}{{1,3}}|{_OTHER}+[\r\n]*"
    r"|\s*[\r\n]|\s+(?!\S)|\s+": "llama3",
    # cl100k as it is written for Hugging Face, which reads `{1,3}+` as a repeated group.
    PATTERNS["cl100k"].replace("{1,3}+", "{1,3}"): "cl100k",
}
_SCANNERS = {regex: name for name, regex in PATTERNS.items()} | _OTHER_SPELLINGS


def scanner_for(patterns: Sequence[str]) -> str:
    """Name the scanner that splits as `patterns` do in turn; "" if only `regex` can."""
    if not patterns:
        return "none"
    name = _SCANNERS.get(patterns[-1], "")
    if len(patterns) == 2 and patterns[0] == EACH_DIGIT and name == "gpt2":
        return "digits-gpt2"
    return name if len(patterns) == 1 else ""


def resolve(pattern: str | None) -> tuple[str, ...]:
    """Turn a `pattern` argument (a name, a regex or None) into a model's `patterns`."""
    if pattern is None:
        return ()
    if not isinstance(pattern, str):
        raise ValueError(f"pattern must be a name, a regex as a str, or None, not {pattern!r}")
    if pattern in PATTERNS:
        return (PATTERNS[pattern],)
    if not pattern or pattern.replace("_", "").replace("-", "").isalnum():
        raise ValueError(
            f"unknown pattern {pattern!r}: use {', '.join(PATTERNS)}, a regex, or None"
        )
    if pattern not in _SCANNERS:
        from ._splitting import compile_pattern

        compile_pattern(pattern)
    return (pattern,)
