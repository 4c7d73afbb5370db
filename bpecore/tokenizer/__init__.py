"""The tokenizer. `import bpecore` runs this module, so each feature is imported on first use."""

from __future__ import annotations

from .. import _core, _native
from .._native import ffi, lib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Mapping
    from os import PathLike
    from typing import Any, Literal, SupportsIndex, TypeAlias

    from ..model import Model
    from ..steps._pipeline import Pipeline
    from ._batch import Batch
    from ._encoding import Encoding
    from ._healing import Healing
    from ._offsets import Token
    from ._stream import StreamDecoder

    Allowed: TypeAlias = Literal["all"] | Collection[str]

_RAW, _SKIP = lib.BPE_RAW_BYTES, lib.BPE_SKIP_SPECIAL


class Tokenizer:
    """A BPE tokenizer. Get one from `load` or `train`, or pass the bytes of a `.model` file.

    It is immutable and picklable, and safe to share across threads and `fork`.
    """

    __slots__ = ("__weakref__", "_cache", "_core", "_data", "_engine", "_pipeline")

    def __init__(self, data: bytes, /) -> None:
        if not isinstance(data, bytes):
            raise TypeError("Tokenizer takes a .model file's bytes: open a path with bpecore.load")
        self._data = data
        self._core = _native.Core(data)
        self._cache: dict[object, Any] = {}
        self._pipeline: Pipeline | None = None
        self._engine: _core.Engine | None = self._core.engine  # for the shortcuts
        if self._core.traits & lib.BPE_TRAIT_NEEDS_PYTHON:
            from ..steps import _pipeline

            self._pipeline = _pipeline.Pipeline(self._model)
            self._engine = None

    def __reduce__(self) -> tuple[type[Tokenizer], tuple[bytes]]:
        return Tokenizer, (self.to_bytes(),)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tokenizer):
            return NotImplemented
        return self.to_bytes() == other.to_bytes()

    def __hash__(self) -> int:
        return hash(self.to_bytes())

    def __repr__(self) -> str:
        return f"<bpecore.Tokenizer: {self.mode} mode, {self.vocab_size:,} tokens>"

    @property
    def _model(self) -> Model:
        if "model" not in self._cache:
            from ..model import Model

            self._cache["model"] = Model.from_bytes(self._data)
        return self._cache["model"]  # type: ignore[no-any-return]

    def _encoding(self, **options: Any) -> Encoding:
        from ._encoding import Encoding

        return Encoding(self._core, self._pipeline, self._specials(), **options)

    def _specials(self) -> dict[str, int]:
        if "specials" not in self._cache:
            ids = ffi.new("uint32_t[]", min(self.vocab_size, lib.BPE_MAX_ADDED))
            found = ffi.unpack(ids, lib.bpe_special_ids(self._core.model, ids))
            self._cache["specials"] = {self.id_to_token(i): i for i in found}
        return self._cache["specials"]  # type: ignore[no-any-return]

    # ---- Text to ids ----

    def encode(
        self,
        text: str | bytes,
        *,
        bos: bool = False,
        eos: bool = False,
        allowed_special: Allowed = (),
        lossless: bool = False,
        dropout: float = 0.0,
        seed: int | None = None,
    ) -> list[int]:
        """Return the ids of `text`.

        A special token's spelling is ordinary text unless `allowed_special` names it or is "all".
        `lossless` makes any bytes round-trip in codepoint mode. `dropout` is the chance that a
        merge is skipped, and `seed` makes that repeatable.

        >>> gpt2.encode("hello world")
        [31373, 995]
        """
        every = isinstance(allowed_special, str) and allowed_special == "all"
        if not dropout and (every or not allowed_special):  # few enough cases to check each once
            key = (bool(bos), bool(eos), bool(lossless), every)
            if key not in self._cache:
                self._cache[key] = self._encoding(
                    bos=bos, eos=eos, lossless=lossless, allowed_special="all" if every else ()
                )
            return self._cache[key].ids(text)  # type: ignore[no-any-return]
        return self._encoding(
            bos=bos,
            eos=eos,
            allowed_special=allowed_special,
            lossless=lossless,
            dropout=dropout,
            seed=seed,
        ).ids(text)

    def encode_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        threads: int | None = None,
        bos: bool = False,
        eos: bool = False,
        allowed_special: Allowed = (),
        lossless: bool = False,
        dropout: float = 0.0,
        seed: int | None = None,
    ) -> Batch:
        """Encode many texts, or a few huge ones, on `threads` threads (by default, every core).

        >>> gpt2.encode_batch(["hello", "hello world"])[1]
        [31373, 995]
        """
        from ._batch import encode_batch

        encoding = self._encoding(
            bos=bos,
            eos=eos,
            allowed_special=allowed_special,
            lossless=lossless,
            dropout=dropout,
            seed=seed,
        )
        return encode_batch(encoding, texts, threads)

    def count(self, text: str | bytes, **options: Any) -> int:
        """Return `len(encode(text, **options))` without building the list."""
        return self._encoding(**options).count(text)

    def tokenize(self, text: str | bytes, **options: Any) -> list[Token]:
        """Return each token with its place in `text`. The options are those of `encode`.

        >>> gpt2.tokenize("hello world")[1]
        Token(id=995, text='Ġworld', start=5, end=11)
        """
        from ._offsets import tokenize

        return tokenize(self, self._encoding(**options), text)

    def truncate(self, text: str, max_tokens: int, *, allowed_special: Allowed = ()) -> str:
        """Return the start of `text` that fits in `max_tokens`, reading no more than it needs."""
        from ._budget import truncate

        return truncate(self._encoding(allowed_special=allowed_special), text, max_tokens)

    def chunk(
        self, text: str, max_tokens: int, overlap: int = 0, *, allowed_special: Allowed = ()
    ) -> list[str]:
        """Split `text`, between words where possible, into parts that each fit in `max_tokens`.

        Each part repeats up to `overlap` tokens of the one before. With none they join to `text`.
        """
        from ._budget import chunk

        return chunk(self._encoding(allowed_special=allowed_special), text, max_tokens, overlap)

    def heal(self, prompt: str | bytes, *, allowed_special: Allowed = ()) -> Healing:
        """Take back the end of a prompt that more text could tokenize differently."""
        from ._healing import heal

        return heal(self, prompt, allowed_special)

    # ---- Ids to text ----

    def decode(
        self, ids: Iterable[SupportsIndex], *, skip_special: bool = False, errors: str = "replace"
    ) -> str:
        """Return the text that `ids` spell.

        A token may end inside a character; `errors` treats that as `bytes.decode` does. In
        codepoint mode "replace" gives a U+FFFD for each such byte, as sentencepiece does.

        >>> gpt2.decode([31373, 995])
        'hello world'
        """
        core, flags = self._core, _SKIP if skip_special else 0
        if type(ids) is not list:
            ids = self._id_buffer(ids)
        try:
            flags |= _RAW if core.byte_level or errors != "replace" else 0
            return core.engine.decode(ids, flags, errors)  # type: ignore[no-any-return]
        except _core.Error as error:
            code = error.args[0]
        return self.decode(self._plain_ids(ids, code), skip_special=skip_special, errors=errors)

    def decode_bytes(self, ids: Iterable[SupportsIndex], *, skip_special: bool = False) -> bytes:
        """Return the bytes that `ids` spell, whether or not they are UTF-8."""
        if type(ids) is not list:
            ids = self._id_buffer(ids)
        try:
            return bytes(self._core.engine.decode(ids, _RAW | _SKIP * bool(skip_special), None))
        except _core.Error as error:
            code = error.args[0]
        return self.decode_bytes(self._plain_ids(ids, code), skip_special=skip_special)

    def stream_decoder(self, *, skip_special: bool = False) -> StreamDecoder:
        """Return a decoder that takes one id at a time. Its chunks join to what `decode` gives."""
        from ._stream import StreamDecoder

        return StreamDecoder(self._core, skip_special)

    @staticmethod
    def _id_buffer(ids: Any) -> Any:
        """Return a list, or a buffer of 32-bit ids that the core can read in place."""
        if isinstance(ids, str | bytes | bytearray) or not hasattr(ids, "__iter__"):
            raise TypeError(f"ids must be a sequence of integers, not {type(ids).__name__}")
        try:
            view = memoryview(ids)
        except (TypeError, ValueError):
            return list(ids)
        if view.ndim != 1:
            raise ValueError(f"ids must have one dimension, not {view.ndim}: decode row by row")
        if view.format in ("I", "i") and view.c_contiguous:
            return view
        return ids.tolist() if hasattr(ids, "tolist") else list(ids)

    def _plain_ids(self, ids: Any, code: int) -> list[int]:
        """Explain why the core refused `ids`, unless they only need to become plain ints."""
        if code != lib.BPE_ERROR_ID:
            raise _native.error_for(code)
        plain = []
        for position, given in enumerate(ids):
            if not hasattr(type(given), "__index__"):
                raise TypeError(f"id {given!r:.40} at position {position} is not an integer")
            plain.append(int(given.__index__()))
            if self._core.kind(plain[-1]) < 0:
                raise self._core.no_token(plain[-1], f" at position {position}")
        return plain

    # ---- The vocabulary ----

    @property
    def mode(self) -> Literal["byte", "codepoint"]:
        return "byte" if self._core.byte_level else "codepoint"

    @property
    def vocab_size(self) -> int:
        """The highest id plus one."""
        return self._core.vocab_size

    @property
    def bos_id(self) -> int | None:
        found: int = lib.bpe_bos_id(self._core.model)
        return None if found < 0 else found

    @property
    def eos_id(self) -> int | None:
        found: int = lib.bpe_eos_id(self._core.model)
        return None if found < 0 else found

    @property
    def special_tokens(self) -> dict[str, int]:
        """Each special token's id, by its text."""
        return dict(self._specials())

    @property
    def merges(self) -> list[tuple[int, int]]:
        """The id pairs that merge, by priority.

        A model of ranks or scores lists no merges; there, each token that merging can reach gives
        the one pair that makes it.
        """
        if "merges" not in self._cache:
            from ._vocabulary import merges

            self._cache["merges"] = merges(self._core, self._model)
        return list(self._cache["merges"])

    def id_to_token(self, id: SupportsIndex, /) -> str:
        """Return a token as its ecosystem spells it: `▁the` or `Ġthe`."""
        text = self._core.token(id)
        if self._core.byte_level and self._core.kind(id.__index__()) == lib.BPE_NORMAL:
            from ..model._alphabet import spell

            return spell(text)
        return text.decode(errors="replace")

    def token_to_id(self, token: str, /) -> int | None:
        """Return the id of the token that `id_to_token` spells this way, or None."""
        from ._vocabulary import find

        return find(self, token)

    def token_bytes(self, id: SupportsIndex, /) -> bytes:
        """Return the bytes that a token decodes to in the middle of a text."""
        from ._vocabulary import decoded

        return decoded(self, id)

    # ---- Saving and editing ----

    def to_bytes(self) -> bytes:
        """Return the content of the `.model` file."""
        if not self._core.traits & lib.BPE_TRAIT_BARE_RANKS:
            return self._data
        if "saved" not in self._cache:
            from ._vocabulary import with_last_merges

            self._cache["saved"] = with_last_merges(self._core, self._data)
        return self._cache["saved"]  # type: ignore[no-any-return]

    def save(self, path: str | PathLike[str]) -> None:
        """Write a `.model` file, atomically."""
        from .._util._atomic import write_atomically

        write_atomically(path, self.to_bytes())

    def export(self, path: str | PathLike[str], format: str) -> None:
        """Write a folder ("huggingface", "gpt2") or a file ("tiktoken", "minbpe"), atomically."""
        from ..formats import export

        export(self._model, path, format)

    def with_special_tokens(self, names: Iterable[str] | Mapping[str, int]) -> Tokenizer:
        """Return a tokenizer with more special tokens. Every old id stays."""
        from ..model._edit import with_special_tokens

        return with_special_tokens(self, names)

    def shrink(self, vocab_size: int) -> Tokenizer:
        """Return the tokenizer that a shorter run would have given. See `ids_from` for its ids."""
        from ..model._edit import shrink

        return shrink(self, vocab_size)

    def ids_from(self, old: Tokenizer) -> dict[int, int]:
        """Map each id of `old` to the same token's id here. Tokens that are gone are absent."""
        from ..model._edit import id_map

        return id_map(old, self)


def _add_shortcut(name: str, first: str) -> None:
    """Put csrc/python/shortcut.c in front of a method, keeping what `help` shows of it."""
    method = getattr(Tokenizer, name)
    options = ", ".join(f"{option}={value!r}" for option, value in method.__kwdefaults__.items())
    doc = f"{name}($self, /, {first}, *, {options})\n--\n\n{method.__doc__}"
    setattr(Tokenizer, name, _core.shortcut(Tokenizer, name == "decode", method, doc))


_add_shortcut("encode", "text")
_add_shortcut("decode", "ids")
