"""The `pattern` argument: a name, a regex, a list of them, or None."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._util import import_on_use
from ..errors import ModelError
from ..model.known_patterns import KIMI_AS_PUBLISHED, NAMED, patterns_of, scanner_for

if TYPE_CHECKING:
    from . import automata, splitting, translation
else:
    import_on_use(globals(), ".automata", ".splitting", ".translation")

# A word, or one that goes on as the names of models and of scanners do: `gpt-3.5-turbo`,
# `Qwen/Qwen3`, `cl100k+digit=2`. As a regex it would match next to nothing.
_LIKE_A_NAME = r"[\w-]*|\s*\w[\w-][\w\s.,:/=+-]*"


def resolve(pattern: str | Sequence[str] | None) -> tuple[str, ...]:
    """Turn a `pattern` argument (a name, a regex, a list of them or None) into `Model.patterns`."""
    if pattern is None:
        return ()
    items = [pattern] if isinstance(pattern, str) else pattern
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise ValueError(
            f"pattern must be a name, a regex as a str, a list of them, or None, not {pattern!r}"
        )
    if not items:
        raise ValueError("pattern is an empty list: give it a regex, or use None not to split")
    return tuple(regex for item in items for regex in _resolve_one(item))


def _resolve_one(pattern: str) -> tuple[str, ...]:
    named = patterns_of("kimi" if pattern == KIMI_AS_PUBLISHED else pattern)
    if named:
        return named
    if re.fullmatch(_LIKE_A_NAME, pattern):
        raise ValueError(f"unknown pattern {pattern!r}: use {', '.join(NAMED)}, a regex, or None")
    if not scanner_for([pattern]):
        splitting.compile_pattern(pattern)
    return (pattern,)


def resolve_as_tiktoken(pattern: str | Sequence[str] | None) -> tuple[str, ...]:
    """Do the same for a rank file. One regex then means what it does in tiktoken.

    tiktoken drops the text that its regex does not match, so a regex that leaves any is refused.
    """
    if not isinstance(pattern, str) or re.fullmatch(_LIKE_A_NAME, pattern):
        return resolve(pattern)
    try:
        translated = from_tiktoken(pattern)
    except ModelError as error:
        resolve(pattern)  # a malformed regex gets the clearer message
        raise ModelError(
            f"{error}. To have the regex package read it, pass the pattern as a list of one"
        ) from None
    if not leaves_no_gaps(translated):
        raise ModelError(
            "tiktoken drops the text that a pattern does not match, and this one may not match "
            f"all text. To keep that text, pass it as a list, pattern=[{translated[:200]!r}], or "
            r"end it with |[\s\S]"
        )
    return (translated,)


def from_tiktoken(pattern: str) -> str:
    """Spell tiktoken's regex as the regex package reads it."""
    if pattern == KIMI_AS_PUBLISHED:
        return NAMED["kimi"][0]
    return pattern if scanner_for([pattern]) else translation.from_tiktoken(pattern)


def leaves_no_gaps(pattern: str) -> bool:
    """Tell whether a regex is known to match every character of every text."""
    if scanner_for([pattern]):
        return True
    table = automata.table_of(pattern)
    return table is not None and table.matches_everything()
