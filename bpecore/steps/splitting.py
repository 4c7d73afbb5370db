"""Running the regexes that no automaton can express, with the `regex` package.

Matching has a time limit, and sees the same Unicode version as the scanners and the automata do.
"""

from __future__ import annotations

import re
import threading
import time
from functools import lru_cache
from itertools import accumulate, pairwise

import regex

from .. import _native
from .._util import fork_waits

_MAX_SIZE = 200_000  # of a pattern with its counted repeats written out, as `regex` compiles it
_SECONDS = 2.0
_SECONDS_PER_CHARACTER = 2e-5  # about fifty times what the named patterns take

# The seconds that each thread has overdrawn. They carry over, since a pattern after the first is
# run on one word at a time, and a text may have many words that each take a little too long.
_overdrawn = threading.local()

_PART = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\\\]])*+\]?|\{\s*(\d+)[\d\s,]*\}|.", re.DOTALL)
_USES_UNICODE_DATA = re.compile(r"\\[pPwWdDbBX]|\[:")
_CLASS = regex.compile(
    r"(?P<upper>[\p{Lu}\p{Lt}])|(?P<lower>\p{Ll})|(?P<letter>\p{L})|(?P<mark>\p{M})"
    r"|(?P<number>\p{N})|(?P<space>\s)|(?P<unassigned>\p{Cn})|(?P<other>.)",
    regex.DOTALL,
)
_STAND_INS = {
    "upper": "\u0186",
    "lower": "\u0250",
    "letter": "\u01bb",
    "mark": "\u0300",
    "number": "\u0660",
    "space": "\u2000",
    "unassigned": "\ufdd0",
    "other": "\u00a6",
}


@lru_cache(maxsize=64)
def compile_pattern(pattern: str) -> regex.Pattern[str]:
    if _written_out_size(pattern) > _MAX_SIZE:
        raise ValueError(
            f"the pattern {pattern[:80]!r} is too large: with its repeats written out, "
            f"it may have at most {_MAX_SIZE:,} parts"
        )
    try:
        with fork_waits:  # `regex` locks its cache
            compiled = regex.compile(pattern)
    except Exception as error:  # `regex` reports some mistakes as KeyError, RecursionError...
        raise ValueError(f"the pattern {pattern[:80]!r} is not a valid regex: {error}") from None
    if compiled.flags & regex.REVERSE:
        raise ValueError(f"the pattern {pattern[:80]!r} must match forwards: remove its (?r)")
    return compiled


def _written_out_size(pattern: str) -> int:
    """Count a pattern's parts as `regex` compiles them: `(ab){1000}` has about 2,000."""
    sizes = [0]  # so far, of the whole pattern and of each group that is open
    last = 0  # the size of what a repeat would apply to
    for part in _PART.finditer(pattern):
        if part[0] == "(":
            sizes.append(0)
        elif part[0] == ")" and len(sizes) > 1:
            last = sizes.pop()
            sizes[-1] += last
        elif part[1]:  # the least count of a counted repeat
            sizes[-1] += last * int(part[1][:20])
        elif part[0] == "+":  # once, and then any number of times
            sizes[-1] += last
        else:
            sizes[-1] += 1
            last = last if part[0].isspace() else 1  # verbose mode skips spaces
        if sizes[-1] > _MAX_SIZE:
            break
    return sum(sizes)


@lru_cache(maxsize=1 << 16)
def _stand_in(char: str) -> str | None:
    """Return a character of the pinned class, if `regex` would put `char` in another."""
    pinned, match = _native.char_class(ord(char)), _CLASS.match(char)
    if "\ud800" <= char <= "\udfff" or (match and match.lastgroup == pinned):
        return None
    return _STAND_INS[pinned]


def pin_unicode(text: str) -> str:
    """Swap the characters whose class differs between `regex`'s Unicode and the core's."""
    if text.isascii():
        return text
    swaps = {ord(char): other for char in set(text) if (other := _stand_in(char))}
    return text.translate(swaps) if swaps else text


def find_matches(pattern: str, data: bytes) -> list[int]:
    """Return the start and the end of each match, as offsets in `data`."""
    text = data.decode("utf-8", "surrogateescape")
    subject = pin_unicode(text) if _USES_UNICODE_DATA.search(pattern) else text
    compiled = compile_pattern(pattern)
    debt = vars(_overdrawn).pop("seconds", 0.0) - _SECONDS_PER_CHARACTER * (len(text) + 1)
    started = time.thread_time()
    try:
        offsets = _character_offsets(compiled, subject, started + _SECONDS - debt)
    except (TimeoutError, MemoryError, RuntimeError):
        raise ValueError(
            f"the pattern {pattern[:80]!r} takes too long on a text of {len(text):,} "
            "characters: rewrite it so that it backtracks less, or use a named pattern"
        ) from None
    _overdrawn.seconds = max(0.0, debt + time.thread_time() - started)
    if len(text) == len(data):
        return offsets
    parts = (text[start:end] for start, end in pairwise([0, *offsets]))
    return list(accumulate(len(part.encode("utf-8", "surrogateescape")) for part in parts))


def _character_offsets(compiled: regex.Pattern[str], text: str, deadline: float) -> list[int]:
    """Search as Rust and Oniguruma do, which move on by a character after an empty match."""
    offsets: list[int] = []
    at = 0
    while at <= len(text):
        seconds = deadline - time.thread_time()
        if seconds <= 0:
            raise TimeoutError
        resume = len(text) + 1
        for match in compiled.finditer(text, at, timeout=seconds):
            last_end = offsets[-1] if offsets else 0
            start, end = max(match.start(), last_end), match.end()  # `\K` can move a start back
            if start < end:
                offsets += (start, end)
                continue
            if not offsets or end > last_end:
                offsets += (end, end)
            resume = max(at, end) + 1
            break
        at = resume
    return offsets
