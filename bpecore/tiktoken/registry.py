"""OpenAI's published encodings, by name."""

from __future__ import annotations

from ..formats import openai
from ..formats.tiktoken import ranks_of
from ..model.known_patterns import PATTERNS
from .core import Encoding

ENCODINGS: dict[str, Encoding] = {}  # those that have been made


def list_encoding_names() -> list[str]:
    """Return the names that `get_encoding` takes."""
    return list(openai.ENCODINGS)


def get_encoding(encoding_name: str) -> Encoding:
    """Return a published encoding, the same one each time. Its file is downloaded once."""
    if not isinstance(encoding_name, str) or encoding_name not in openai.ENCODINGS:
        raise ValueError(
            f"unknown encoding {encoding_name!r:.60}: use {', '.join(openai.ENCODINGS)}. Plugins "
            "in tiktoken_ext are not offered: pass what the plugin returns to Encoding"
        )
    if encoding_name not in ENCODINGS:  # two threads may both make it, but they get the same one
        published = openai.ENCODINGS[encoding_name]
        made = Encoding(
            encoding_name,
            pat_str=PATTERNS[published.pattern],
            mergeable_ranks=dict(zip(*ranks_of(published), strict=True)),
            special_tokens=published.special_tokens(),
        )
        made._remake = get_encoding
        ENCODINGS.setdefault(encoding_name, made)
    return ENCODINGS[encoding_name]
