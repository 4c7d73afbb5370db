"""Text in columns, on a terminal where some characters are wide and some take no room."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

from .._util.text import printable


def width(text: str) -> int:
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
