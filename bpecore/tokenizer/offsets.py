"""Tokens with their places in the caller's text."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from .._native import to_utf8
from .._util import public

if TYPE_CHECKING:
    from .encoding import Encoding

_STARTS_CHARACTER = bytes(byte & 0xC0 != 0x80 for byte in range(256))


@public
class Token(NamedTuple):
    """A token, as `id_to_token` spells it, and the slice of the text that it came from.

    Offsets count characters for `str` and bytes for `bytes`. Where several tokens share one
    character, the last has it and the others are empty.
    """

    id: int
    text: str
    start: int
    end: int


def character_offsets(text: str | bytes, data: bytes) -> Sequence[int]:
    """Return the offset in `text` of each byte of `data`, which is its UTF-8, and of its end."""
    if not isinstance(text, str) or len(text) == len(data):
        return range(len(data) + 1)
    offsets = list(accumulate((data[1:] + b" ").translate(_STARTS_CHARACTER), initial=0))
    if offsets[-1] == len(text):
        return offsets
    characters = re.finditer("(?s)[\ud800-\udbff][\udc00-\udfff]|.", text)  # a pair became one
    starts = [*(found.start() for found in characters), len(text)]
    return [starts[i] for i in offsets]


def tokenize(encoding: Encoding, text: str | bytes, spell: Callable[[int], str]) -> list[Token]:
    data = to_utf8(text)
    spans, at = encoding.spans(data), character_offsets(text, data)
    names = {i: spell(i) for i in {span[0] for span in spans}}
    return [Token(i, names[i], at[start], at[end]) for i, start, end in spans]
