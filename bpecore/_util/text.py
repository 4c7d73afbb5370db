"""Users' text, made safe to print."""

from __future__ import annotations

import re

# C0 and C1 controls, line separators, the marks that reorder text, and surrogates.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    r"""Return `text` on one line, with whatever could steer a terminal escaped.

    >>> print(printable("a\n\x1b[2J"))
    a\n\x1b[2J
    """
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(number: int, noun: str) -> str:
    """Return "1 token" or "2,000 tokens"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
