"""Warnings that point at the caller's code."""

import sys
import warnings

from . import import_module

_INNER = ("bpecore.", "contextlib")  # the second runs the package's context managers


def warn(message: str) -> None:
    """Warn at the line that called into the package, however deep this call is."""
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_INNER):
        level, frame = level + 1, frame.f_back
    import_module("linecache")  # showing a warning imports it, and a fork must wait for that
    warnings.warn(message, stacklevel=level)
