"""The core's way back to Python, for the regexes that no automaton can express."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

from ._core import ffi, lib

# From a pattern and a text, to the start and the end of each match in the text's bytes.
FindMatches = Callable[[str, bytes], Sequence[int]]

_failures = threading.local()  # an exception cannot pass through C, so it waits here


def engine(find: FindMatches) -> tuple[Any, Any]:
    """Return a `bpe_regex_engine`, and the handle that must live as long as a model uses it."""
    handle = ffi.new_handle(find)
    return ffi.new("bpe_regex_engine *", [lib.bpe_python_find, handle]), handle


def take_failure() -> BaseException:
    """Return what was raised on this thread when the core reported `BPE_ERROR_ENGINE`."""
    failure: BaseException = vars(_failures).pop("last")
    return failure


def _keep_failure(kind: object, failure: BaseException, traceback: object) -> None:
    _failures.last = failure


def _find(context: Any, pattern: Any, pattern_size: int, text: Any, size: int, offsets: Any) -> int:
    source = ffi.unpack(pattern, pattern_size).decode("utf-8", "surrogateescape")
    found = ffi.from_handle(context)(source, ffi.unpack(text, size))
    offsets[0 : len(found)] = found
    return len(found) // 2


ffi.def_extern("bpe_python_find", lib.BPE_ERROR_ENGINE, _keep_failure)(_find)
