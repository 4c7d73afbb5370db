"""The `pattern` argument: a name, a regex, a list of them, or None."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._util import import_on_use
from .._util.warning import warn
from ..errors import ModelError
from ..model.known_patterns import KIMI_AS_PUBLISHED, NAMED, patterns_of, scanner_for
from ..model.step_types import Behavior, Pattern, Split

if TYPE_CHECKING:
    from . import automata, splitting, translation
else:
    import_on_use(globals(), ".automata", ".splitting", ".translation")

_LIKE_A_NAME = r"[\w-]+(\d\.\d+)?(\+(digits|no-)[\w=+-]*)?"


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
    if not pattern or re.fullmatch(_LIKE_A_NAME, pattern):
        raise ValueError(f"unknown pattern {pattern!r}: use {', '.join(NAMED)}, a regex, or None")
    if not scanner_for([pattern]):
        splitting.compile_pattern(pattern)
    return (pattern,)


def resolve_as_tiktoken(pattern: str | Sequence[str] | None) -> tuple[Pattern, ...]:
    """Do the same for a rank file. One regex then means what it does in tiktoken."""
    if not isinstance(pattern, str) or scanner_for([pattern]):
        return resolve(pattern)
    if pattern in ("", KIMI_AS_PUBLISHED) or re.fullmatch(_LIKE_A_NAME, pattern):
        return resolve(pattern)
    try:
        translated = translation.from_tiktoken(pattern)
    except ModelError as error:
        patterns = resolve(pattern)
        warn(f"{error}. It is read as the regex package reads it, so tiktoken's ids may differ")
        return patterns
    if leaves_no_gaps(translated):
        return (translated,)
    warn(
        f"text that the pattern {pattern[:80]!r} does not match is dropped, as in tiktoken. "
        "To encode it too, pass the pattern in a list"
    )
    return (Split(translated, Behavior.REMOVED, invert=True),)


def leaves_no_gaps(pattern: str) -> bool:
    """Tell whether a regex is known to match every character of every text."""
    if scanner_for([pattern]):
        return True
    table = automata.table_of(pattern)
    return table is not None and table.matches_everything()
