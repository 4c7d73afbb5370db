"""Warnings that point at the caller's code."""

import sys
import warnings

from . import fork_waits


def warn(message: str) -> None:
    """Warn at the line that called into the package, however deep this call is."""
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("bpecore."):
        level, frame = level + 1, frame.f_back
    with fork_waits:  # showing the first warning imports `linecache`
        warnings.warn(message, stacklevel=level)
