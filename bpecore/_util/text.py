"""Users' text, made safe to print and laid out in columns."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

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


def width(text: str) -> int:
    """Count columns on a terminal, where some characters are wide and some take no room."""
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)


def table(rows: Sequence[Sequence[str]], *, labels: int) -> str:
    """Align the first `labels` columns to the left, and the rest to the right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]

    def pad(n: int, cell: str) -> str:
        gap = " " * (widths[n] - width(cell))
        return cell + gap if n < labels else gap + cell

    return "\n".join("  ".join(pad(*cell) for cell in enumerate(row)).rstrip() for row in rows)
