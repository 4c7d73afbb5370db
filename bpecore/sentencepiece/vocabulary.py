"""A loaded model seen as pieces: look-ups, and the decoding that the core has no call for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from .._util.cached import cached_property
from ..model import Kind, Model
from ..model.alphabet import SPACE_BYTES
from ..tokenizer import Tokenizer
from ..tokenizer.internal import model_of
from .normalizer import bare_normalizer, normalize


class Span(NamedTuple):
    """A piece, and the part of a text that it stands for."""

    piece: bytes
    id: int
    surface: bytes | None  # None for the bytes of an encoded character, except its last
    begin: int
    end: int


class Vocabulary:
    """Builds its tables on first use, since plain encoding and decoding need none of them."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer

    @cached_property
    def model(self) -> Model:
        return model_of(self.tokenizer)

    @cached_property
    def pieces(self) -> list[str]:
        return [token.decode() for token in self.model.tokens]

    @cached_property
    def ids(self) -> dict[bytes, int]:
        return {token: i for i, token in enumerate(self.model.tokens)}

    @cached_property
    def unk_id(self) -> int:
        return self.model.kinds.find(Kind.UNKNOWN)

    @cached_property
    def pad_id(self) -> int:
        model = self.model
        found = self.ids.get(model.option("pad_piece").encode(errors="surrogateescape"))
        return found if found is not None and model.kinds[found] == Kind.CONTROL else -1

    def decode(self, pieces: Sequence[bytes]) -> tuple[bytes, list[Span]]:
        """Return the text and where each piece went. A piece outside the vocabulary is copied."""
        spans = []
        text = bytearray()
        for piece, surface in zip(pieces, self._surfaces(pieces), strict=True):
            i = self.ids.get(piece, self.unk_id) & 0xFFFFFFFF  # the message's field is unsigned
            spans.append(Span(piece, i, surface, len(text), len(text) + len(surface)))
            text += surface
        if self._denormalizer:
            return normalize(self._denormalizer, bytes(text)), spans
        return bytes(text), spans

    @cached_property
    def _denormalizer(self) -> Tokenizer | None:
        spec = self.model.denormalizer_spec
        return bare_normalizer(spec) if spec and spec.get("precompiled_charsmap") else None

    def _kind_of(self, piece: bytes) -> int | None:
        return self.model.kinds[self.ids[piece]] if piece in self.ids else None

    def _surfaces(self, pieces: Sequence[bytes]) -> Iterator[bytes]:
        """Yield the text that each piece decodes to."""
        option = self.model.option
        trims_all_spaces = option("remove_extra_whitespaces")
        drops_next_space = trims_all_spaces or option("add_dummy_prefix")
        for kind, run in groupby(pieces, self._kind_of):
            if kind == Kind.BYTE:
                drops_next_space = False
                yield from _byte_surfaces(bytes(int(piece[3:5], 16) for piece in run))
                continue
            for piece in run:
                if kind is None:
                    surface = piece
                elif kind == Kind.CONTROL:
                    surface = b""
                elif kind == Kind.UNKNOWN:
                    surface = option("unk_surface").encode(errors="surrogateescape")
                else:
                    kept = piece.removeprefix(SPACE_BYTES) if drops_next_space else piece
                    surface = kept.replace(SPACE_BYTES, b" ")
                    if not trims_all_spaces:
                        drops_next_space = False
                if surface:
                    drops_next_space = False
                yield surface


def _byte_surfaces(data: bytes) -> Iterator[bytes]:
    """Yield a text for each byte. A character belongs to its last byte."""
    for char in data.decode(errors="surrogateescape"):
        is_invalid_byte = "\udc80" <= char <= "\udcff"
        if is_invalid_byte:
            yield "\ufffd".encode()
        else:
            yield from [b""] * (len(char.encode()) - 1)
            yield char.encode()
