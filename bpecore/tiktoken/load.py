"""Reading rank files, by path or by URL, through the cache that tiktoken itself uses."""

from __future__ import annotations

import os
from typing import NoReturn

from ..errors import ModelError
from ..formats.openai import check_hash, read_file, read_file_cached
from ..formats.reading import by_id, plain_text
from ..formats.tiktoken import entries

__all__ = ["check_hash", "load_tiktoken_bpe", "read_file", "read_file_cached"]


def load_tiktoken_bpe(
    tiktoken_bpe_file: str | os.PathLike[str], expected_hash: str | None = None
) -> dict[bytes, int]:
    """Return a rank file's ranks, by token."""
    data = read_file_cached(tiktoken_bpe_file, expected_hash)
    try:
        tokens, ranks = entries(plain_text(data))
        by_id(tokens, ranks, "rank")  # which refuses an empty file, and a rank that is repeated
    except ModelError as error:
        raise ModelError(f"{os.fspath(tiktoken_bpe_file)}: {error}") from None
    return dict(zip(tokens, ranks, strict=True))


def __getattr__(name: str) -> NoReturn:
    if name in ("data_gym_to_mergeable_bpe_ranks", "dump_tiktoken_bpe"):
        raise ImportError(  # `from ... import` would hide an AttributeError's message
            f"{__name__} does not offer {name}: convert files with bpecore.load and export"
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
