"""The compiled core, in Python's terms: handles that free themselves and errors that raise."""

from ._core import ffi, lib
from ._glue import CoreError, Numbers, Rows, Stream, TokenizerBase
from .core import (
    USES_SIMD,
    Core,
    MissingTablesError,
    boundary,
    char_class,
    check,
    error_for,
    narrow,
    owned,
    shift,
    to_utf8,
    utf8_error,
)

__all__ = [
    "USES_SIMD",
    "Core",
    "CoreError",
    "MissingTablesError",
    "Numbers",
    "Rows",
    "Stream",
    "TokenizerBase",
    "boundary",
    "char_class",
    "check",
    "error_for",
    "ffi",
    "lib",
    "narrow",
    "owned",
    "shift",
    "to_utf8",
    "utf8_error",
]
