"""A loaded model seen as pieces: look-ups, and the decoding that the core has no call for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from .._util.cached import cached_property
from ..model import Kind, Model
from ..tokenizer import Tokenizer
from ..tokenizer.internal import encoding_of, model_of
from .normalizer import bare_normalizer, normalize
from .spans import Span

_SPACE = "▁".encode()


class Vocabulary:
    """Builds its tables on first use, since plain encoding and decoding need none of them.

    Pickles of release 0.1.0 name this class and pass it a tokenizer.
    """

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

    def pieces_of(self, text: bytes, ids: list[int], sampling: Mapping[str, Any]) -> list[bytes]:
        """Spell the ids that `text` gave. An unknown piece is the normalized text it covers."""
        model = self.model
        pieces = [model.tokens[i] for i in ids]
        if self.unk_id in ids:
            space = _SPACE if model.option("escape_whitespaces") else b" "
            normalized = normalize(self.tokenizer, text).replace(space, b" ")  # as the core has it
            spans = encoding_of(self.tokenizer, **sampling).spans(text, normalized=True)
            for n, (i, begin, end) in enumerate(spans):
                if i == self.unk_id:
                    pieces[n] = normalized[begin:end].replace(b" ", space)
        return pieces

    def encode(self, text: bytes, sampling: Mapping[str, Any]) -> list[Span]:
        found = encoding_of(self.tokenizer, **sampling).spans(text)
        pieces = self.pieces_of(text, [i for i, _, _ in found], sampling)
        kinds = self.model.kinds
        spans = []
        for piece, (i, begin, end) in zip(pieces, found, strict=True):
            spans.append(Span(piece, i, text[begin:end], begin, end))
            if kinds[i] == Kind.BYTE and 0x80 <= int(piece[3:5], 16) < 0xC0:
                spans[-2] = spans[-2]._replace(surface=None)
        return spans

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

    def _surfaces(self, pieces: Sequence[bytes]) -> Iterator[bytes]:
        model = self.model
        trim = model.option("remove_extra_whitespaces")
        strip = trim or model.option("add_dummy_prefix")  # may the next piece lose its space?
        for kind, run in groupby(pieces, lambda p: p in self.ids and model.kinds[self.ids[p]]):
            if kind == Kind.BYTE:
                strip = False
                data = bytes(int(piece[3:5], 16) for piece in run)
                for char in data.decode(errors="surrogateescape"):
                    invalid = "\udc80" <= char <= "\udcff"
                    if invalid:
                        yield "\ufffd".encode()
                    else:  # the character belongs to its last byte
                        yield from [b""] * (len(char.encode()) - 1)
                        yield char.encode()
                continue
            for piece in run:
                if kind == Kind.CONTROL:
                    surface = b""
                elif kind == Kind.UNKNOWN:
                    surface = model.option("unk_surface").encode(errors="surrogateescape")
                elif not kind:
                    surface = piece
                else:
                    surface = piece.removeprefix(_SPACE if strip else b"").replace(_SPACE, b" ")
                    strip = strip and trim
                strip = strip and not surface
                yield surface
