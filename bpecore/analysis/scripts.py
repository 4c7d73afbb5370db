"""What each writing system costs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cache

import regex

from ..tokenizer import Tokenizer
from .merges import Data

_WRITING_SYSTEMS = (
    *("Latin", "Cyrillic", "Greek", "Armenian", "Georgian", "Hebrew", "Arabic", "Syriac", "Thaana"),
    *("Devanagari", "Bengali", "Gurmukhi", "Gujarati", "Oriya", "Tamil", "Telugu", "Kannada"),
    *("Malayalam", "Sinhala", "Thai", "Lao", "Tibetan", "Myanmar", "Khmer", "Mongolian"),
    *("Ethiopic", "Tifinagh", "Cherokee", "Han", "Hiragana", "Hangul", "Bopomofo"),
)
# A token belongs to the first of these that any of its characters does.
_CLASSES = {
    **{name: rf"\p{{Script={name}}}" for name in _WRITING_SYSTEMS},
    "Katakana": r"[\p{Script=Katakana}ー]",  # Unicode gives the long vowel mark no script
    "Other letters": r"[\p{L}\p{M}]",
    "Emoji": r"\p{Emoji_Presentation}",
    "Digits": r"\p{N}",
    "Punctuation": r"\S",
    "Whitespace": r"\s",
}
_CLASS = regex.compile("|".join(f"({pattern})" for pattern in _CLASSES.values()))
SCRIPTS = tuple(_CLASSES)


@cache
def _class_of(character: str) -> int:
    return next(match.lastindex or 0 for match in _CLASS.finditer(character)) - 1


def script_of(text: str) -> int:
    """Return the place in `SCRIPTS` of a token's script."""
    return min(map(_class_of, text or " "))


def script_costs(tok: Tokenizer, texts: Iterable[str]) -> list[Data]:
    """Count each script's tokens and the characters that they cover, from the most tokens."""
    covered: Counter[tuple[str, bool]] = Counter()
    for text in texts:
        # A token with an empty span is a part of the character that starts there.
        spans = tok.tokenize(text)
        covered.update((text[a : max(b, a + 1)] or " ", b > a) for _, _, a, b in spans)

    tokens: Counter[str] = Counter()
    characters: Counter[str] = Counter()
    for (span, whole), count in covered.items():
        name = SCRIPTS[script_of(span)]
        tokens[name] += count
        characters[name] += count * len(span) * whole
    return [
        {"script": s, "tokens": n, "characters": characters[s]} for s, n in tokens.most_common()
    ]
