"""The named split patterns, and the spellings that the core's scanners stand for.

A scanner's name is a key of `NAMED`. In cl100k's and o200k's kin, it may go on with the small
changes that people make to those patterns, in this order: `+digits=N` (from 1 to 9, or `any`),
`+no-contractions` and `+no-newlines`. csrc/core/scan/scanner.c reads the same names.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from .step_types import Pattern, plain_patterns

_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_SHORT_CONTRACTIONS = r"'(?i:[sdmt]|ll|ve|re)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
OTHER = r" ?[^\s\p{L}\p{N}]+"
WHITESPACE = r"\s*[\r\n]+|\s+(?!\S)|\s+"
EACH_DIGIT = r"\p{N}"


def _cased_words(upper: str, lower: str) -> str:
    return rf"{LEAD}{upper}*{lower}+{_CONTRACTIONS}?|{LEAD}{upper}+{lower}*{_CONTRACTIONS}?"


def _kimi(upper: str, lower: str) -> str:
    return rf"[\p{{Han}}]+|{_cased_words(upper, lower)}|\p{{N}}{{1,3}}|{OTHER}[\r\n]*|{WHITESPACE}"


def _minbpe(digits: str) -> str:
    return (
        rf"{_SHORT_CONTRACTIONS}|{LEAD}+\p{{L}}+|{digits}|{OTHER}+[\r\n]*"
        r"|\s*[\r\n]|\s+(?!\S)|\s+"
    )


# The names that stand for one regex.
PATTERNS = {
    "gpt2": rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+| ?\p{{N}}+|{OTHER}|\s+(?!\S)|\s+",
    "cl100k": (
        rf"{_SHORT_CONTRACTIONS}|{LEAD}+\p{{L}}++|\p{{N}}{{1,3}}+|{OTHER}+[\r\n]*+"
        r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
    ),
    "o200k": rf"{_cased_words(_UPPER, _LOWER)}|\p{{N}}{{1,3}}|{OTHER}[\r\n/]*|{WHITESPACE}",
    "llama3": rf"{_CONTRACTIONS}|{LEAD}\p{{L}}+|\p{{N}}{{1,3}}|{OTHER}[\r\n]*|{WHITESPACE}",
    "qwen2": rf"{_CONTRACTIONS}|{LEAD}\p{{L}}+|\p{{N}}|{OTHER}[\r\n]*|{WHITESPACE}",
    "qwen3.5": (
        rf"{_CONTRACTIONS}|{LEAD}[\p{{L}}\p{{M}}]+|\p{{N}}"
        rf"| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{WHITESPACE}"
    ),
    "tekken": (
        rf"{LEAD}{_UPPER}*{_LOWER}+|{LEAD}{_UPPER}+{_LOWER}*|\p{{N}}|{OTHER}[\r\n/]*|{WHITESPACE}"
    ),
    # o200k's two sets without Han, spelled by what they lack, which every dialect reads alike.
    "kimi": _kimi(
        upper=r"[^\p{Han}\p{Ll}\p{N}\p{P}\p{S}\p{Z}\p{C}]",
        lower=r"[^\p{Han}\p{Lu}\p{Lt}\p{N}\p{P}\p{S}\p{Z}\p{C}]",
    ),
}

# Every name, with the regexes that split in turn.
NAMED: dict[str, tuple[str, ...]] = {
    **{name: (pattern,) for name, pattern in PATTERNS.items()},
    "deepseek": (
        r"\p{N}{1,3}",
        "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
        r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
        rf"|[^\r\n\p{{L}}\p{{P}}\p{{S}}]?[\p{{L}}\p{{M}}]+| ?[\p{{P}}\p{{S}}]+[\r\n]*|{WHITESPACE}",
    ),
    "digits-gpt2": (EACH_DIGIT, PATTERNS["gpt2"]),
}

# This is in tiktoken's syntax. To `regex`, and so in a model, `&&` is only two ampersands.
KIMI_AS_PUBLISHED = _kimi(rf"{_UPPER[:-1]}&&[^\p{{Han}}]]", rf"{_LOWER[:-1]}&&[^\p{{Han}}]]")

_OTHER_SPELLINGS = {
    # tiktoken's and minbpe's
    rf"'(?:[sdmt]|ll|ve|re)| ?\p{{L}}++| ?\p{{N}}++|{OTHER}+|\s++$|\s+(?!\S)|\s": "gpt2",
    rf"'(?:[sdmt]|ll|ve|re)| ?\p{{L}}+| ?\p{{N}}+|{OTHER}|\s+(?!\S)|\s+": "gpt2",
    # minbpe's GPT-4 pattern lacks cl100k's rule for whitespace at the end, so it is Llama 3's.
    _minbpe(r"\p{N}{1,3}"): "llama3",
    _minbpe(r"\p{N}"): "qwen2",
    # cl100k as it is written for Hugging Face, which reads `{1,3}+` as a repeated group.
    PATTERNS["cl100k"].replace("{1,3}+", "{1,3}"): "cl100k",
    PATTERNS["cl100k"].replace("{1,3}+", "{1,3}").replace("$", r"\z"): "cl100k",
    # KIMI_AS_PUBLISHED, translated into `regex`'s syntax.
    _kimi(rf"(?:(?!\p{{Han}}){_UPPER})", rf"(?:(?!\p{{Han}}){_LOWER})"): "kimi",
}
_SPELLINGS = {pattern: name for name, pattern in PATTERNS.items()} | _OTHER_SPELLINGS

# Parts of a pattern, each with the way that the tables above write it.
_EQUAL_PARTS = {
    "\r\n": r"\r\n",  # from a string that was not raw
    r"|\p{N}{1}|": r"|\p{N}|",
    r"|\p{N}{1,1}|": r"|\p{N}|",
    r"|\p{N}++|": r"|\p{N}+|",
    r"|(?:\p{N}{1,3})+|": r"|\p{N}+|",  # what `{1,3}+` means to Hugging Face
    r"| ?[^\s\p{L}\p{N}\r\n]+|": f"|{OTHER}|",
}

# `re` compiles these on first use, which keeps them out of the start-up of most programs.
_DIGIT_GROUP = r"\|\\p\{N\}(?:\{1,(?P<most>[2-9])\}\+?|(?P<any>\+))?\|"
_CHANGED_NAME = (
    r"(?P<base>[^+]+)(?:\+digits=(?P<digits>[1-9]|any))?"
    r"(?P<no_contractions>\+no-contractions)?(?P<no_newlines>\+no-newlines)?"
)
_CHANGEABLE = PATTERNS.keys() - {"gpt2"}


def _with_digits(pattern: str, digits: str) -> str:
    repeat = {"1": "", "any": "+"}.get(digits, f"{{1,{digits}}}")
    return re.sub(_DIGIT_GROUP, lambda _: rf"|\p{{N}}{repeat}|", pattern)


def _without_contractions(pattern: str) -> str:
    for part in (f"{_CONTRACTIONS}?", f"{_CONTRACTIONS}|", f"{_SHORT_CONTRACTIONS}|"):
        pattern = pattern.replace(part, "")
    return pattern


def _without_newlines(pattern: str) -> str:
    for part in (r"[\r\n]*+|", r"[\r\n]*|", r"[\r\n/]*|"):
        pattern = pattern.replace(part, "|")
    return pattern


def _digits_in(pattern: str) -> str | None:
    """Return the size of the pattern's digit group, as a scanner's name writes it."""
    found = re.search(_DIGIT_GROUP, pattern)
    if not found:
        return None
    return "any" if found["any"] else found["most"] or "1"


def _variants(digits: str) -> Iterator[tuple[str, str]]:
    """Yield the name and the regex of every change to a spelling that has these digit groups."""
    for spelling, name in _SPELLINGS.items():
        if name not in _CHANGEABLE:
            continue
        if _digits_in(spelling) != digits:
            name += f"+digits={digits}"
        pattern = _with_digits(spelling, digits)
        bare = _without_contractions(pattern)
        yield name, pattern
        yield f"{name}+no-contractions", bare
        yield f"{name}+no-newlines", _without_newlines(pattern)
        yield f"{name}+no-contractions+no-newlines", _without_newlines(bare)


@lru_cache(maxsize=64)
def _name_of(pattern: str) -> str:
    """Name the scanner of one regex, with as few changes as it takes; "" if it has none."""
    if pattern in _SPELLINGS:
        return _SPELLINGS[pattern]
    digits = _digits_in(pattern)
    if digits is None:
        return ""
    pattern = _with_digits(pattern, digits)
    names = [name for name, variant in _variants(digits) if variant == pattern]
    return min(names, key=lambda name: name.count("+"), default="")


def _respelled(pattern: str) -> str:
    for part, usual in _EQUAL_PARTS.items():
        pattern = pattern.replace(part, usual)
    return pattern


def scanner_for(patterns: Sequence[Pattern]) -> str:
    """Name the scanner that splits as `patterns` do in turn; "" if there is none."""
    regexes = plain_patterns(patterns)
    if not regexes:
        return "" if patterns else "none"
    *earlier, last = map(_respelled, regexes)
    if not earlier:
        return _name_of(last)
    if earlier == [EACH_DIGIT] and _SPELLINGS.get(last) == "gpt2":
        return "digits-gpt2"
    return "deepseek" if (*earlier, last) == NAMED["deepseek"] else ""


def patterns_of(name: str) -> tuple[str, ...] | None:
    """Return the regexes that a scanner stands for, or None if the core has no such scanner."""
    if name == "none":
        return ()
    if name in NAMED:
        return NAMED[name]
    changes = re.fullmatch(_CHANGED_NAME, name)
    if not changes or changes["base"] not in _CHANGEABLE:
        return None
    pattern = PATTERNS[changes["base"]]
    if changes["digits"]:
        pattern = _with_digits(pattern, changes["digits"])
    if changes["no_contractions"]:
        pattern = _without_contractions(pattern)
    if changes["no_newlines"]:
        pattern = _without_newlines(pattern)
    return (pattern,)
