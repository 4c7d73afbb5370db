"""What sentencepiece's three classes share: method spellings, error types and global settings."""

from __future__ import annotations

import os
import random
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

_CHARACTER = re.compile(rb"(?s)[\xc0-\xdf].?|[\xe0-\xef].{0,2}|[\xf0-\xff].{0,3}|.")
_random: random.Random = random.SystemRandom()  # has no state for forked workers to share


def set_random_generator_seed(seed: int) -> None:
    """Make sampled encoding, and the sampling of training lines, repeatable from here on."""
    global _random
    _random = random.Random(seed)


def next_seed() -> int:
    return _random.getrandbits(63)


def set_min_log_level(level: int) -> None:
    """Do nothing: bpecore writes no log."""


def set_nbest_timeout(timeout_ms: int) -> None:
    """Do nothing: bpecore's n-best search takes time in step with its results, and always ends."""


class ThreadPool:
    """A number of threads. bpecore starts them for each call, which keeps forking safe."""

    def __init__(self, num_threads: int) -> None:
        self._size = (os.cpu_count() or 1) if num_threads < 0 else min(max(num_threads, 1), 1024)

    def num_threads(self) -> int:
        """Return how many threads a call with this pool uses."""
        return self._size


class BothSpellings:
    """Gives the methods of the class that inherits it directly their CamelCase names too."""

    def __init_subclass__(cls, snake_only: str = "", **options: Any) -> None:
        super().__init_subclass__(**options)
        if BothSpellings in cls.__bases__:
            for name, method in list(vars(cls).items()):
                if not name.startswith("_") and name not in snake_only.split():
                    setattr(cls, name.title().replace("_", "").replace("Nbest", "NBest"), method)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


@contextmanager
def runtime_errors() -> Iterator[None]:
    """Report bad files and models as sentencepiece does."""
    try:
        yield
    except (ValueError, OSError) as error:
        raise RuntimeError(str(error)) from error


def read_file(path: str | bytes | os.PathLike[str]) -> bytes:
    with runtime_errors(), open(os.fspath(path), "rb") as file:
        return file.read()


def serialized(message: Any) -> bytes:
    """Return the bytes of a protobuf message, which may be bytes already."""
    data = message.SerializeToString() if hasattr(message, "SerializeToString") else message
    if not isinstance(data, bytes):
        raise TypeError(f"expected bytes or a protobuf message, not {type(message).__name__}")
    return data


def utf8(text: object, surrogate_error: type[Exception] = RuntimeError) -> bytes:
    if isinstance(text, bytes):
        return text
    if not isinstance(text, str):
        raise TypeError(f"expected str or bytes, not {type(text).__name__}")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise surrogate_error(f"the text has a lone surrogate at index {error.start}") from None


def character_offsets(data: bytes) -> Sequence[int]:
    """Return the index of the character at each byte offset. First bytes alone give lengths."""
    if data.isascii():
        return range(len(data) + 1)
    characters = [*_CHARACTER.findall(data), b"."]
    return [index for index, character in enumerate(characters) for _ in character]
