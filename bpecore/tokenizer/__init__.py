"""The tokenizer. `import bpecore` runs this module, so each feature is imported on first use."""

from __future__ import annotations

from .. import _native
from .._native import ffi, lib
from .._util._imports import import_on_use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Mapping
    from os import PathLike
    from typing import Any, Literal, SupportsIndex, TypeAlias

    from ..model import Model
    from ..steps._pipeline import Pipeline
    from . import _decoding
    from ._batch import Batch
    from ._encoding import Encoding
    from ._healing import Healing
    from ._offsets import Token
    from ._stream import StreamDecoder

    Allowed: TypeAlias = Literal["all"] | Collection[str]
else:
    import_on_use(globals(), "._decoding")


class Tokenizer(_native.TokenizerBase):
    """A BPE tokenizer. Get one from `load` or `train`, or pass the bytes of a `.model` file.

    It is immutable and picklable, and safe to share across threads and `fork`.
    """

    __slots__ = ("__weakref__", "_cache", "_core", "_data", "_pipeline")

    def __init__(self, data: bytes, /) -> None:
        if not isinstance(data, bytes):
            raise TypeError("Tokenizer takes a .model file's bytes: open a path with bpecore.load")
        core = _native.Core(data)
        super().__init__(core.engine)
        self._data = data
        self._core = core
        self._cache: dict[object, Any] = {}
        self._pipeline: Pipeline | None = None
        if self._core.traits & lib.BPE_TRAIT_NEEDS_PYTHON:
            from ..steps import _pipeline

            self._pipeline = _pipeline.Pipeline(self._model)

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

    # `encode`, `count`, `decode` and `decode_bytes` are inherited from csrc/python/tokenizer.c.
    # They answer the usual calls themselves, and pass any other to one of these four.

    def _encode(self, text: str | bytes, **options: Any) -> list[int]:
        return self._encoding(**options).ids(text)

    def _count(self, text: str | bytes, **options: Any) -> int:
        return self._encoding(**options).count(text)

    def _decode(self, ids: Any, *, errors: Any = "replace", **options: Any) -> str:
        return _decoding.decode(self._core, ids, errors=errors, **options)

    def _decode_bytes(self, ids: Any, **options: Any) -> bytes:
        return _decoding.decode_bytes(self._core, ids, **options)

    # ---- Text to ids ----

    def encode_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        threads: int | None = None,
        bos: bool | str = False,
        eos: bool | str = False,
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

    def decode_batch(
        self,
        rows: Iterable[Iterable[SupportsIndex]],
        *,
        skip_special: bool = False,
        skip_invalid: bool = False,
        errors: str = "replace",
    ) -> list[str]:
        """Return what `decode` gives for each row: of a `Batch`, a matrix or a list of lists.

        >>> gpt2.decode_batch([[31373, -100], [31373, 995]], skip_invalid=True)
        ['hello', 'hello world']
        """
        return _decoding.decode_rows(
            self.decode, rows, skip_special=skip_special, skip_invalid=skip_invalid, errors=errors
        )

    def stream_decoder(self, *, skip_special: bool = False) -> StreamDecoder:
        """Return a decoder that takes one id at a time. Its chunks join to what `decode` gives."""
        from ._stream import StreamDecoder

        return StreamDecoder(self._core, skip_special)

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
        return self._core.bos_id

    @property
    def eos_id(self) -> int | None:
        return self._core.eos_id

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
