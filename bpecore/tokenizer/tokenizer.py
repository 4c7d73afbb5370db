"""The tokenizer. `import bpecore` runs this module, so each feature is imported on first use."""

from __future__ import annotations

import os
from _thread import RLock

from .. import _native
from .._util import import_on_use

TYPE_CHECKING = False
if TYPE_CHECKING:
    import copy
    import types
    import typing
    from collections import abc
    from typing import Any

    from .. import formats
    from .._util import arguments
    from ..model import Algorithm, Model, configuration, editing, shrinking, tokens
    from ..steps import compiling
    from ..storage import atomic, overwriting
    from . import batches, budget, chat, decoding, encoding, healing, vocabulary
    from .encoding import Encoding
    from .vocabulary import Vocabulary

    T = typing.TypeVar("T")
else:
    import_on_use(globals(), "copy", "types", "typing", "collections.abc", ".._util.arguments")
    import_on_use(globals(), "..model.configuration", "..model.shrinking", "..model.tokens")
    import_on_use(globals(), "..formats", "..model.editing", "..steps.compiling")
    import_on_use(globals(), "..storage.atomic", "..storage.overwriting")
    import_on_use(globals(), ".batches", ".budget", ".decoding", ".encoding", ".healing")
    import_on_use(globals(), ".chat", ".vocabulary")


class Tokenizer(_native.TokenizerBase):
    """A tokenizer. Get one from `load` or `train`, or pass the bytes of a `.model` file.

    It is immutable and picklable, and safe to share across threads and `fork`.
    """

    __slots__ = ("__weakref__", "_cache", "_core")

    def __init__(self, data: bytes, /) -> None:
        if not isinstance(data, bytes):
            raise TypeError("Tokenizer takes a .model file's bytes: open a path with bpecore.load")
        try:
            core = _native.Core(data)
        except _native.MissingTablesError:
            core = None
        if core is None:  # outside the handler, so that an error here does not show the first
            core = compiling.complete(data)
        super().__init__(core.engine)
        self._core = core
        self._cache: dict[object, Any] = {}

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

    def _kept(self, make: abc.Callable[[Any], T], argument: object) -> T:
        """Return `make(argument)`, which one thread computes once while any others wait."""
        if make not in self._cache:
            # A forked child takes a lock of its own, since the parent's may have been held.
            with self._cache.setdefault((make, os.getpid()), RLock()):
                if make not in self._cache:
                    self._cache[make] = make(argument)
        kept: T = self._cache[make]
        return kept

    @property
    def _vocabulary(self) -> Vocabulary:
        return self._kept(vocabulary.Vocabulary, self._core)

    @property
    def _model(self) -> Model:
        return self._vocabulary.model

    def _encoding(self, **options: Any) -> Encoding:
        return encoding.Encoding(self._core, self._vocabulary.specials, **options)

    # ---- What csrc/python/tokenizer.c calls ----
    #
    # `encode`, `decode` and the like are inherited from there. Each answers the usual calls itself,
    # and passes any other to the method here that has its name with an underscore.

    def _encode(self, text: str | bytes, **options: Any) -> list[int]:
        return self._encoding(**options).ids(text)

    def _count(self, text: str | bytes, **options: Any) -> int:
        return self._encoding(**options).count(text)

    def _tokenize(self, text: str | bytes, **options: Any) -> list[encoding.Token]:
        return self._encoding(**options).tokens(text)

    def _encode_batch(self, texts: Any, *, threads: Any = None, **options: Any) -> batches.Batch:
        return self._batch(*batches.encode_batch(self._encoding(**options), texts, threads))

    def _decode(self, ids: Any, *, errors: Any = "replace", **options: Any) -> str:
        return decoding.decode(self._core, ids, errors=errors, **options)

    def _decode_bytes(self, ids: Any, **options: Any) -> bytes:
        return decoding.decode_bytes(self._core, ids, **options)

    @property
    def _token_type(self) -> type:
        return encoding.Token

    def _batch(self, ids: _native.Numbers, offsets: _native.Numbers) -> batches.Batch:
        return batches.Batch(ids, offsets, self)

    # ---- Text to ids ----

    def encode_chat(
        self,
        messages: abc.Sequence[abc.Mapping[str, typing.Any]],
        *,
        add_generation_prompt: bool = False,
        **variables: typing.Any,
    ) -> list[int]:
        """Return the ids of a conversation, as transformers' `apply_chat_template` does.

        `add_generation_prompt` opens the assistant's turn. `variables` go to the template, such as
        `tools`, and `chat_template` chooses one by name. Text in a message cannot forge a turn.
        """
        wanted = arguments.switch("add_generation_prompt", add_generation_prompt)
        chats = self._kept(chat.Chats, self._vocabulary)
        return chats.encode(messages, {**variables, "add_generation_prompt": wanted})

    def truncate(
        self,
        text: str,
        max_tokens: int,
        keep: typing.Literal["start", "end"] = "start",
        *,
        allowed_special: typing.Literal["all"] | abc.Collection[str] = (),
    ) -> str:
        """Return the start or the end of `text` that fits in `max_tokens`, reading little more."""
        encoding = self._encoding(allowed_special=allowed_special)
        return budget.truncate(encoding, text, max_tokens, keep)

    def chunk(
        self,
        text: str,
        max_tokens: int,
        overlap: int = 0,
        *,
        allowed_special: typing.Literal["all"] | abc.Collection[str] = (),
    ) -> list[str]:
        """Split `text` into parts that each fit in `max_tokens`, where a reader would.

        Each part repeats up to `overlap` tokens of the one before. With none they join to `text`.
        """
        spans = self.chunk_spans(text, max_tokens, overlap, allowed_special=allowed_special)
        return [text[start:end] for start, end in spans]

    def chunk_spans(
        self,
        text: str,
        max_tokens: int,
        overlap: int = 0,
        *,
        allowed_special: typing.Literal["all"] | abc.Collection[str] = (),
    ) -> list[tuple[int, int]]:
        """Return the start and the end in `text` of each part that `chunk` gives."""
        encoding = self._encoding(allowed_special=allowed_special)
        return budget.chunk_spans(encoding, text, max_tokens, overlap)

    def heal(
        self,
        prompt: str | bytes,
        *,
        allowed_special: typing.Literal["all"] | abc.Collection[str] = (),
    ) -> healing.Healing:
        """Take back the end of a prompt that more text could tokenize differently."""
        encoding = self._encoding(allowed_special=allowed_special)
        return self._kept(healing.Healer, self._vocabulary).heal(encoding, prompt)

    # ---- Ids to text ----

    def decode_batch(
        self,
        rows: abc.Iterable[abc.Iterable[typing.SupportsIndex]],
        *,
        skip_special: bool = False,
        skip_invalid: bool = False,
        errors: str = "replace",
    ) -> list[str]:
        """Return what `decode` gives for each row: of a `Batch`, a matrix or a list of lists.

        >>> gpt2.decode_batch([[31373, -100], [31373, 995]], skip_invalid=True)
        ['hello', 'hello world']
        """
        return decoding.decode_rows(
            self.decode, rows, skip_special=skip_special, skip_invalid=skip_invalid, errors=errors
        )

    def stream_decoder(
        self,
        after: abc.Iterable[typing.SupportsIndex] = (),
        stop: str | abc.Iterable[str] = (),
        *,
        skip_special: bool = False,
        skip_invalid: bool = False,
    ) -> decoding.StreamDecoder:
        """Return a decoder that takes one id at a time. Its chunks join to what `decode` gives.

        The stream continues the prompt whose ids are `after`, and gives none of its text. It ends
        before the first `stop` string, and then has `stopped` set.
        """
        return decoding.stream_decoder(self._core, after, stop, skip_special, skip_invalid)

    # ---- The vocabulary ----

    @property
    def mode(self) -> typing.Literal["byte", "codepoint"]:
        """Whether merging starts from a word's bytes or from its characters."""
        return "byte" if self._core.byte_level else "codepoint"

    @property
    def algorithm(self) -> typing.Literal["bpe", "unigram", "wordpiece"]:
        """How a word becomes tokens: "bpe", "unigram" or "wordpiece"."""
        number: int = _native.lib.bpe_algorithm(self._core.model)
        names: tuple[Algorithm, ...] = ("bpe", "unigram", "wordpiece")
        return names[number]

    @property
    def vocab_size(self) -> int:
        """The highest id plus one."""
        return self._core.vocab_size

    @property
    def bos_id(self) -> int | None:
        """The id that `bos=True` puts first, if the model has one."""
        return self._core.bos_id

    @property
    def eos_id(self) -> int | None:
        """The id that `eos=True` puts last, if the model has one."""
        return self._core.eos_id

    @property
    def pad_id(self) -> int | None:
        """The id of the configuration's `pad_token`, or else of a special token `<pad>`."""
        return self._vocabulary.pad_id

    @property
    def unk_id(self) -> int | None:
        """The id of the configuration's `unk_token`, or else of the unknown token."""
        return self._vocabulary.unk_id

    @property
    def config(self) -> abc.Mapping[str, typing.Any]:
        """What tokenizer_config.json says, under its own keys. `with_config` changes it."""
        return types.MappingProxyType(copy.deepcopy(self._vocabulary.config))

    @property
    def special_tokens(self) -> dict[str, int]:
        """Each special token's id, by its text."""
        return dict(self._vocabulary.specials)

    @property
    def merges(self) -> list[tuple[int, int]]:
        """The id pairs that merge, by priority.

        A model of ranks or scores lists no merges; there, each token that merging can reach gives
        the one pair that makes it.
        """
        return list(self._vocabulary.merges)

    # ---- Saving and editing ----

    def to_bytes(self, *, compact: bool = False) -> bytes:
        """Return the content of the `.model` file. See `save` for `compact`."""
        if arguments.switch("compact", compact):
            return self._vocabulary.compact()
        return self._vocabulary.saved

    def save(self, path: str | os.PathLike[str], *, compact: bool = False) -> None:
        """Write a `.model` file, atomically.

        With `compact`, the file is the smallest to download, and may take longer to load.
        """
        overwriting.check_model_name(path)
        atomic.write_atomically(path, self.to_bytes(compact=compact))

    def export(self, path: str | os.PathLike[str], format: str, *, exact: bool = True) -> None:
        """Write a folder ("huggingface", "gpt2") or a file ("gguf", "tiktoken", "minbpe").

        If the format's library would give other ids, this raises `ModelError` and writes nothing.
        `exact=False` writes anyway, and warns of each difference.
        """
        formats.export(self._model, path, format, exact=arguments.switch("exact", exact))

    def with_special_tokens(self, names: abc.Iterable[str] | abc.Mapping[str, int]) -> Tokenizer:
        """Return a tokenizer with more special tokens. Every old id stays."""
        return Tokenizer(tokens.add_special_tokens(self._model, names).to_bytes())

    def with_tokens(self, names: abc.Iterable[str]) -> Tokenizer:
        """Return a tokenizer with more ordinary tokens, which always match. Every old id stays.

        >>> gpt2.with_tokens(["<tool>"]).encode("hello<tool>")
        [31373, 50257]
        """
        return Tokenizer(editing.add_tokens(self._model, names).to_bytes())

    def rename(self, names: abc.Mapping[str, str]) -> Tokenizer:
        """Return a tokenizer in which special, added or placeholder tokens have another text.

        >>> gpt2.rename({"<|endoftext|>": "<|end|>"}).special_tokens
        {'<|end|>': 50256}
        """
        return Tokenizer(editing.rename(self._model, names).to_bytes())

    def with_config(self, /, **keys: typing.Any) -> Tokenizer:
        """Return a tokenizer with these keys set in its `config`. The `…_token` keys set the ids.

        >>> gpt2.with_config(pad_token="<|endoftext|>").pad_id
        50256
        """
        return Tokenizer(configuration.with_config(self._model, keys).to_bytes())

    def shrink(
        self,
        vocab_size: int,
        *,
        on: str | os.PathLike[str] | abc.Iterable[str | os.PathLike[str]] | None = None,
        **options: typing.Any,
    ) -> Tokenizer:
        """Return a tokenizer with fewer tokens. See `ids_from` for its ids.

        The tokens that were learned last go, or those that the corpus `on` needs least. `options`
        are `threads`, `progress`, and those that say how to read a corpus, such as `field`.
        """
        vocab_size = arguments.integer("vocab_size", vocab_size)
        model = self._model
        if on is None:
            if options:
                raise ValueError(f"{next(iter(options))} goes with on=, the corpus to shrink on")
            return Tokenizer(shrinking.shrink(model, vocab_size).to_bytes())
        shrinking.check_size(model, vocab_size)  # before the corpus is read
        counts = batches.count_uses(self._encoding(), self.vocab_size, on, **options)
        parts = model.last_merges(self._core) if model.algorithm == "bpe" else {}
        return Tokenizer(shrinking.shrink_by_use(model, vocab_size, counts, parts).to_bytes())

    def ids_from(self, old: Tokenizer) -> dict[int, int]:
        """Map each id of `old` to the same token's id here. Tokens that are gone are absent."""
        return editing.id_map(old._model, self._model)

    def parts_from(self, old: Tokenizer) -> dict[int, list[int]]:
        """Map each id that `old` lacks to the ids of `old` that spell it, with no space added.

        >>> gpt2.with_tokens(["hello world"]).parts_from(gpt2)
        {50257: [31373, 995]}
        """
        return editing.parts(
            old._model, self._model, lambda each: Tokenizer(each.to_bytes()).encode
        )
