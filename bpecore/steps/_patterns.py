"""The `pattern` argument: a name, a regex, a list of them, or None."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._util._imports import import_on_use
from ..model._scanners import KIMI_AS_PUBLISHED, NAMED, patterns_of, scanner_for

if TYPE_CHECKING:
    from . import _splitting
else:
    import_on_use(globals(), "._splitting")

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
        _splitting.compile_pattern(pattern)
    return (pattern,)
