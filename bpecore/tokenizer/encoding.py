"""A tokenizer with its encoding options checked and fixed. Every route to ids goes through one."""

from __future__ import annotations

import os
import struct
from array import array
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _native
from .._native import CoreError, Numbers, lib
from .._native.block import Block
from .._util import public
from .._util.arguments import integer, listing, marker, switch
from .._util.warning import warn

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

Span = tuple[int, int, int]  # an id, and its start and end
Output = tuple[Numbers, Numbers]  # ids, and where each document's ids end
_IDS, _COUNT, _SPANS, _TOKENS = range(4)  # glue_form in csrc/python/engine.h
_NO_MARKER = -1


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


class Word(NamedTuple):
    """A word, or with an `id` an added token."""

    id: int | None
    start: int  # in the bytes that the core was given
    end: int
    text: bytes  # normalized, with a space for each `▁` of a codepoint model; empty for a token


def _allowed_ids(allowed: str | Collection[str], specials: Mapping[str, int]) -> frozenset[int]:
    if isinstance(allowed, str | bytes):
        if allowed != "all":
            raise ValueError(f'allowed_special is "all" or a collection: write {{{allowed!r}}}')
        return frozenset(specials.values())
    names = list(allowed or ())
    for name in names:
        if name not in specials:
            raise ValueError(f"{name!r} is not a special token: {listing(specials)}")
    return frozenset(specials[name] for name in names)


def _chance(dropout: Any) -> float:
    is_number = hasattr(dropout, "__float__") and not hasattr(dropout, "__len__")
    if not is_number or dropout is True or not 0 <= dropout <= 1:
        raise ValueError(f"dropout must be a number from 0 to 1, not {dropout!r}")
    return float(dropout)


def _part_flags(continued: bool = False, unfinished: bool = False) -> int:
    """A `continued` part of a text gets no prefix, and an `unfinished` one keeps its last space."""
    return (lib.BPE_CONTINUED if continued else 0) | (lib.BPE_UNFINISHED if unfinished else 0)


class Encoding:
    """Immutable, so threads may share it."""

    def __init__(
        self,
        core: _native.Core,
        specials: Mapping[str, int],
        *,
        bos: bool | str = False,
        eos: bool | str = False,
        allowed_special: str | Collection[str] = (),
        lossless: bool = False,
        dropout: float = 0.0,
        seed: int | None = None,
    ) -> None:
        self._core = core
        self.bos_id = marker("bos", bos, core.bos_id, specials)  # what begins each document
        self.eos_id = marker("eos", eos, core.eos_id, specials)
        self._markers = [_NO_MARKER if i is None else i for i in (self.bos_id, self.eos_id)]
        self.allowed = _allowed_ids(allowed_special, specials)
        self._allowed_bytes = array("I", sorted(self.allowed)).tobytes()
        self._dropout = _chance(dropout)
        if self._dropout and lib.bpe_algorithm(core.model) != lib.BPE_ALGORITHM_BPE:
            raise ValueError("dropout skips merges, which only a BPE model has: leave it out")
        self._seed = None if seed is None else integer("seed", seed)
        allows_all = isinstance(allowed_special, str)  # any text but "all" has been refused
        self._flags = lib.BPE_ALLOW_SPECIAL if allows_all else 0
        if switch("lossless", lossless):
            self._flags |= lib.BPE_LOSSLESS
            self._run(_COUNT, b"")  # a model that cannot promise it says so at once

    def _call(self, method: Callable[..., Any], *arguments: Any, flags: int = 0) -> Any:
        seed = self._seed
        if seed is None:
            seed = int.from_bytes(os.urandom(8)) if self._dropout else 0
        options = (self._flags | flags, self._allowed_bytes, self._dropout, seed, *self._markers)
        try:
            return method(options, *arguments)
        except CoreError as error:
            code = error.args[0]
        if code != lib.BPE_ERROR_MISSING_BYTE or not self._core.traits & lib.BPE_TRAIT_MERGE_LIST:
            raise _native.error_for(code)
        warn(
            "the text holds bytes that this model has no token for; like Hugging Face, bpecore "
            "leaves them out"
        )
        return self._call(method, *arguments, flags=flags | lib.BPE_SKIP_MISSING_BYTES)

    def _run(self, form: int, text: str | bytes, flags: int = 0) -> Any:
        return self._call(self._core.engine.encode, form, text, Token, flags=flags)

    def ids(self, text: str | bytes, **place: bool) -> list[int]:
        """`place` says where a part lies in a longer text: see `_part_flags`."""
        ids: list[int] = self._run(_IDS, text, _part_flags(**place))
        return ids

    def unfinished_ids(self, text: str | bytes, *, continued: bool = False) -> list[int]:
        return self.ids(text, continued=continued, unfinished=True)

    def count(self, text: str | bytes) -> int:
        return int(self._run(_COUNT, text))

    def tokens(self, text: str | bytes) -> list[Token]:
        tokens: list[Token] = self._run(_TOKENS, text)
        return tokens

    def spans(self, text: str | bytes, *, normalized: bool = False, **place: bool) -> list[Span]:
        """Offsets are those of `Token`. With `normalized`, they are into the normalized bytes."""
        flags = _part_flags(**place) | (lib.BPE_NORMAL_OFFSETS if normalized else 0)
        return list(struct.iter_unpack("qqq", self._run(_SPANS, text, flags)))

    def span_columns(self, text: str | bytes, **place: bool) -> tuple[memoryview, ...]:
        """Return the ids, the starts and the ends, with no Python object for a token."""
        numbers = memoryview(self._run(_SPANS, text, _part_flags(**place))).cast("q")
        return numbers[0::3], numbers[1::3], numbers[2::3]

    def words(self, data: bytes, *, continued: bool = False) -> list[Word]:
        """List the words and added tokens of a text. With `continued`, it gets no prefix."""
        flags = self._flags | _part_flags(continued)
        return [Word(*word) for word in self._core.words(data, self.allowed, flags)]

    def boundary(self, data: ReadableBuffer, start: int) -> int:
        """Return an offset from `start` on where `data` can be cut with no change in ids, or -1."""
        if self._dropout and self._seed is not None:  # the parts would draw other numbers
            return -1
        return _native.boundary(lib.bpe_boundary, self._core.model, data, start)

    def room_for_ids(self, count: int) -> Numbers:
        """Return an empty array, in the memory of the last large batch if that has been freed."""
        return self._core.spare_ids.successor(count)

    def add(self, work: Block | list[str | bytes], output: Output) -> None:
        """Append the ids of a block's documents, or of a list of texts, to `output`."""
        engine, fresh_seeds = self._core.engine, self._seed is None
        if isinstance(work, Block):
            self._call(engine.encode_block, fresh_seeds, *output, work.data, work.ends, work.flags)
        else:
            self._call(engine.encode_texts, fresh_seeds, *output, work)

    def block(self, block: Block) -> tuple[memoryview, memoryview]:
        """Return a block's ids (uint32), and where each of its documents' ids end (uint64)."""
        ids, ends = Numbers(4, 0), Numbers(8, 0)
        self.add(block, (ids, ends))
        return memoryview(ids).cast("I"), memoryview(ends).cast("Q")
