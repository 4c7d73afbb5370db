"""How a model's tokens are built: what each is made of, and in which order.

Unigram and WordPiece models have no merges, so their tokens have no parts.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from typing import Any

from .._util.cached import cached_property
from ..model import Joining, Kind
from ..model.alphabet import SPACE_BYTES
from ..model.shrinking import spare_ids
from ..tokenizer import Tokenizer
from ..tokenizer.internal import last_merges, model_of

Data = dict[str, Any]
Piece = bytes | int  # text that may merge, as the model spells it; or the id of a token that cannot


class Merges:
    def __init__(self, tok: Tokenizer) -> None:
        self.tok = tok
        self.model = model_of(tok)
        # A tokenizer.json may escape spaces in a step of its own, and undo that in its decoder.
        is_escaping = self.model.option("escape_whitespaces") or self.model.joining == Joining.PLAIN
        self._escapes_spaces = tok.mode == "codepoint" and is_escaping
        self._prefix = self.model.subword_prefix.encode()
        self.exist = tok.algorithm == "bpe"

    @cached_property
    def ids(self) -> dict[bytes, int]:
        """The tokens that take part in merging, by their spelling."""
        tokens, kinds = self.model.tokens, self.model.kinds
        # sentencepiece merges through unused tokens. Those of a byte model only decode.
        merging = (Kind.NORMAL,) if self.model.mode == "byte" else (Kind.NORMAL, Kind.UNUSED)
        return {token: i for i, token in enumerate(tokens) if token and kinds[i] in merging}

    @cached_property
    def parts(self) -> dict[int, tuple[int, int]]:
        """The last merge of each reachable token. A part may be a character with no id."""
        return last_merges(self.tok) if self.exist else {}

    @cached_property
    def learned(self) -> list[int]:
        """The ids that `shrink` can drop, from the one that it keeps longest."""
        return [] if self.tok.algorithm == "wordpiece" else spare_ids(self.model)[::-1]

    @property
    def smallest(self) -> int:
        return self.tok.vocab_size - len(self.learned)

    @cached_property
    def size_with(self) -> dict[int, int]:
        """The smallest vocabulary that holds each learned token."""
        return {i: size for size, i in enumerate(self.learned, self.smallest + 1)}

    @cached_property
    def _places(self) -> dict[tuple[int, int], int]:
        return {pair: n for n, pair in reversed(list(enumerate(self.model.merges or ())))}

    def priority(self, made: int, pair: tuple[int, int]) -> float | None:
        """Return a number that is lower the sooner `pair` merges, or None if it never does."""
        if self.model.merges is not None:
            return self._places.get(pair)
        return -self.model.scores[made] if self.model.scores else made

    def symbols(self, ids: Iterable[int]) -> list[Piece]:
        """Take tokens apart into the bytes or characters that merging starts from."""
        pieces: list[Piece] = []
        for i in ids:
            token = self.model.tokens[i]
            if self.model.kinds[i] != Kind.NORMAL or i in self.model.added:
                pieces.append(i)
            else:
                pieces += self.model.symbols_of(token)
        return pieces

    def join(self, left: bytes, right: bytes) -> bytes:
        """Spell what two pieces merge into: with a subword prefix, `a` and `##b` make `ab`."""
        return left + right.removeprefix(self._prefix)

    def replay(
        self, pieces: list[Piece], size: int | None = None
    ) -> Iterator[tuple[int, list[Piece]]]:
        """Merge a word as the vocabulary of `size` does. Yield each merge's place and result."""
        while options := list(self._options(pieces, size)):
            _, at, joined = min(options)
            pieces = [*pieces[:at], joined, *pieces[at + 2 :]]
            yield at, pieces

    def merged(self, pieces: list[Piece], size: int) -> list[Piece]:
        """Return where `replay` ends."""
        steps = list(self.replay(pieces, size))
        return steps[-1][1] if steps else pieces

    def _options(self, pieces: list[Piece], size: int | None) -> Iterator[tuple[float, int, bytes]]:
        for at, (left, right) in enumerate(pairwise(pieces)):
            if isinstance(left, bytes) and isinstance(right, bytes):
                joined = self.join(left, right)
                made = self.ids.get(joined)
                if made is None or (size is not None and self.size_with.get(made, 0) > size):
                    continue
                priority = self.priority(made, (self.ids.get(left, -1), self.ids.get(right, -1)))
                if priority is not None:
                    yield priority, at, joined

    def ancestors(self, ids: Iterable[int]) -> Collection[int]:
        """Return the tokens that merging passes through on its way to `ids`."""
        found: set[int] = set()
        while ids := {part for i in ids for part in self.parts.get(i, ())} - found:
            found |= ids
        return found

    def bytes_of(self, piece: Piece) -> bytes:
        """Spell a piece with real spaces, but without what a decoder puts between tokens."""
        if isinstance(piece, int) and self.model.kinds[piece] == Kind.BYTE:
            return self.tok.token_bytes(piece)
        data = self.model.tokens[piece] if isinstance(piece, int) else piece
        return data.replace(SPACE_BYTES, b" ") if self._escapes_spaces else data

    def describe(self, piece: Piece) -> Data:
        """Return a token's id and text. Bytes that are no whole character are written `\\xe3`."""
        data = self.bytes_of(piece)
        text = data.decode(errors="backslashreplace")
        i = piece if isinstance(piece, int) else self.ids.get(piece)
        return {"id": i, "text": text, "partial": text.encode() != data}

    def spelling(self, ids: Iterable[int]) -> bytes:
        """Return the text that a word's tokens stand for, with no subword prefix or word suffix."""
        spelled = (self.bytes_of(i).removeprefix(self._prefix) for i in ids)
        return b"".join(spelled).removesuffix(self.model.word_suffix.encode())

    def describe_all(self, pieces: Iterable[Piece]) -> list[Data]:
        return [self.describe(piece) for piece in pieces]
