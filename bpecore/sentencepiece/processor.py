"""`SentencePieceProcessor`: sentencepiece's arguments and results around a `Tokenizer`."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable
from typing import Any, Self

from ..model import Kind
from ..tokenizer import Tokenizer
from . import results
from .conventions import BothSpellings, ThreadPool, read_file, runtime_errors, serialized, utf8
from .normalizer import normalize
from .results import MOST_NBEST, SPAN_TYPES, Form, present_spans
from .vocabulary import Vocabulary

_NBEST_TYPES = _PARALLEL_TYPES = (int, str, bytes, "numpy", "proto", "serialized_proto")
_ENCODE_TYPES = (int, str, bytes, "numpy", *SPAN_TYPES)
_DECODE_TYPES = (str, bytes, *SPAN_TYPES)
_LARGEST_FLOAT32 = 3.4e38
_SNAKE_ONLY = """from_file from_proto serialized_model_proto piece_size vocab_size
    unk_id bos_id eos_id pad_id"""


def _returning(return_type: Any, method: str) -> Callable[..., Any]:
    def shorthand(self: SentencePieceProcessor, input: Any, *args: Any, **options: Any) -> Any:
        return getattr(self, method)(input, *args, return_type=return_type, **options)

    shorthand.__doc__ = f"Call `{method.lstrip('_')}` with `return_type={return_type!r}`."
    return shorthand


def _shorthands(method: str) -> list[Callable[..., Any]]:
    return [_returning(return_type, method) for return_type in (int, str, "numpy", "proto")]


def _is_kind(kind: Kind) -> Callable[..., Any]:
    def is_kind(self: SentencePieceProcessor, id: Any) -> Any:
        return self._by_id(id, lambda i: self._vocabulary.model.kinds[i] == kind)

    is_kind.__doc__ = f"Tell whether an id, or each in a sequence, is of type {kind.name}."
    return is_kind


class SentencePieceProcessor(BothSpellings, snake_only=_SNAKE_ONLY):
    """Encodes and decodes with a SentencePiece model. The options are defaults for `encode`."""

    def __init__(
        self,
        model_file: str | os.PathLike[str] | None = None,
        model_proto: Any = None,
        out_type: Any = None,
        add_bos: bool = False,
        add_eos: bool = False,
        reverse: bool = False,
        emit_unk_piece: bool = False,
        enable_sampling: bool = False,
        nbest_size: int = -1,
        alpha: float = 0.1,
        num_threads: int = -1,
        return_type: Any = None,
    ) -> None:
        self._loaded: Vocabulary | None = None
        self._return_type = _choose_type(return_type, out_type, int, _ENCODE_TYPES)
        self._add_bos, self._add_eos, self._reverse = add_bos, add_eos, reverse
        self._emit_unk_piece, self._enable_sampling = emit_unk_piece, enable_sampling
        self._nbest_size, self._alpha, self._num_threads = nbest_size, alpha, num_threads
        if model_file or model_proto:
            self.load(model_file, model_proto)

    def __getstate__(self) -> dict[str, Any]:
        """Store the tokenizer itself, so that a pickle names no private class."""
        return vars(self) | {"_loaded": self._loaded.tokenizer if self._loaded else None}

    def __setstate__(self, state: dict[str, Any] | bytes) -> None:
        """Also take sentencepiece's own state: a model's bytes, alone or among its options."""
        SentencePieceProcessor.__init__(self)
        attributes: dict[str, Any] = (
            {"model_proto": state} if isinstance(state, bytes) else {**state}
        )
        if model_proto := attributes.pop("model_proto", None):
            self._loaded = _open(model_proto)
        elif (tokenizer := attributes.pop("_loaded", None)) is not None:
            self._loaded = Vocabulary(tokenizer)
        vars(self).update(attributes)

    @classmethod
    def from_file(cls, model_file: str | os.PathLike[str], **options: Any) -> Self:
        """Return a processor for a `.model` file. `options` are those of the constructor."""
        processor = cls(**options)
        processor.load(model_file, options.get("model_proto"))
        return processor

    @classmethod
    def from_proto(cls, model_proto: Any, **options: Any) -> Self:
        """Return a processor for a model's bytes or its protobuf message."""
        processor = cls(**options)
        processor.load(options.get("model_file"), model_proto)
        return processor

    def load(
        self, model_file: str | os.PathLike[str] | None = None, model_proto: Any = None
    ) -> bool:
        """Replace the model with that of a file, or of bytes or a protobuf message."""
        if bool(model_file) == bool(model_proto):
            raise ValueError("give exactly one of model_file and model_proto")
        return self.load_from_serialized_proto(read_file(model_file) if model_file else model_proto)

    def load_from_file(self, filename: str | os.PathLike[str]) -> bool:
        """Replace the model with that of a `.model` file."""
        return self.load_from_serialized_proto(read_file(filename))

    def load_from_serialized_proto(self, serialized: Any) -> bool:
        """Replace the model with that of a `.model` file's bytes."""
        self._loaded = _open(serialized)
        return True

    def serialized_model_proto(self) -> bytes:
        """Return the bytes of the `.model` file, which are empty if none is loaded."""
        return self._tokenizer.to_bytes() if self._loaded else b""

    @property
    def _vocabulary(self) -> Vocabulary:
        if self._loaded is None:
            raise RuntimeError("no model is loaded: call load() first")
        return self._loaded

    @property
    def _tokenizer(self) -> Tokenizer:
        return self._vocabulary.tokenizer

    def encode(
        self,
        input: Any,
        add_bos: bool | None = None,
        add_eos: bool | None = None,
        reverse: bool | None = None,
        emit_unk_piece: bool | None = None,
        enable_sampling: bool | None = None,
        nbest_size: int | None = None,
        alpha: float | None = None,
        num_threads: int | None = None,
        thread_pool: ThreadPool | None = None,
        return_type: Any = None,
        out_type: Any = None,
        return_bytes: bool | None = None,
    ) -> Any:
        """Encode a `str` or `bytes`, or a list of them, to ids or to what `return_type` names."""
        kind = _choose_type(return_type, out_type, self._return_type, _ENCODE_TYPES, return_bytes)
        bos = self._add_bos if add_bos is None else add_bos
        eos = self._add_eos if add_eos is None else add_eos
        reverse = self._reverse if reverse is None else reverse
        sample = self._enable_sampling if enable_sampling is None else enable_sampling
        vocabulary, is_batch = self._vocabulary, isinstance(input, list)
        tokenizer = vocabulary.tokenizer
        if kind is int and not (bos or eos or reverse or sample or is_batch):
            return tokenizer.encode(utf8(input))  # the usual call, with no detours

        emit_unk = self._emit_unk_piece if emit_unk_piece is None else emit_unk_piece
        if return_bytes is None:
            return_bytes = isinstance(input[0] if is_batch and input else input, bytes)
        form = Form(kind, bos, eos, reverse, emit_unk, return_bytes)
        texts = _all_utf8(input) if is_batch else [utf8(input)]
        if sample:
            nbest_size, alpha = self._sampling(nbest_size, alpha)
            spellings = [results.sampled(tokenizer, text, nbest_size, alpha) for text in texts]
        else:
            if is_batch:
                threads = self._threads(num_threads, thread_pool)
                rows = list(tokenizer.encode_batch(texts, threads=threads))
            else:
                rows = [tokenizer.encode(texts[0])]
            if results.ids_suffice(vocabulary, rows, form):
                found = results.present_ids(vocabulary, rows, form)
                return found if is_batch else found[0]
            pairs = zip(texts, rows, strict=True)
            spellings = [results.encoded(tokenizer, text, ids) for text, ids in pairs]
        found = results.present(vocabulary, spellings, form)
        return found if is_batch else found[0]

    def _sampling(self, nbest_size: int | None, alpha: float | None) -> tuple[int, float]:
        nbest_size = operator.index(self._nbest_size if nbest_size is None else nbest_size)
        alpha = self._alpha if alpha is None else alpha
        if nbest_size in (0, 1):
            raise ValueError(f"sampling needs nbest_size to be -1 or above 1, not {nbest_size}")
        if nbest_size > MOST_NBEST or not 0 <= alpha <= _LARGEST_FLOAT32:
            raise RuntimeError(f"sampling needs nbest_size <= {MOST_NBEST} and a finite alpha >= 0")
        return nbest_size, float(alpha)

    def _threads(self, num_threads: int | None, thread_pool: ThreadPool | None) -> int | None:
        count = operator.index(self._num_threads if num_threads is None else num_threads)
        if thread_pool is None and count < 0:
            return None
        return (thread_pool or ThreadPool(count)).num_threads()

    def _sample_encode(
        self, input: Any, nbest_size: int | None = None, alpha: float | None = None, **options: Any
    ) -> Any:
        return self.encode(
            input, enable_sampling=True, nbest_size=nbest_size, alpha=alpha, **options
        )

    def parallel_encode(
        self,
        input: Any,
        add_bos: bool | None = None,
        add_eos: bool | None = None,
        reverse: bool | None = None,
        emit_unk_piece: bool | None = None,
        chunk_len: int | None = None,
        num_threads: int | None = None,
        thread_pool: ThreadPool | None = None,
        return_type: Any = None,
        out_type: Any = None,
    ) -> Any:
        """Encode as a batch does. bpecore chooses where to cut, so `chunk_len` is only checked."""
        if not isinstance(chunk_len, int) or chunk_len <= 0:
            raise ValueError(f"chunk_len must be a positive integer, not {chunk_len!r}")
        batch = isinstance(input, list)
        found = self.encode(
            input if batch else [utf8(input)],
            add_bos=add_bos,
            add_eos=add_eos,
            reverse=reverse,
            emit_unk_piece=emit_unk_piece,
            enable_sampling=False,
            num_threads=num_threads,
            thread_pool=thread_pool,
            return_type=_choose_type(return_type, out_type, self._return_type, _PARALLEL_TYPES),
        )
        return found if batch else found[0]

    def nbest_encode(
        self,
        input: Any,
        add_bos: bool | None = None,
        add_eos: bool | None = None,
        reverse: bool | None = None,
        emit_unk_piece: bool | None = None,
        nbest_size: int | None = None,
        return_type: Any = None,
        out_type: Any = None,
    ) -> Any:
        """Return a Unigram model's best encodings of a text, best first, or of each in a list."""
        form = Form(
            _choose_type(return_type, out_type, self._return_type, _NBEST_TYPES),
            self._add_bos if add_bos is None else add_bos,
            self._add_eos if add_eos is None else add_eos,
            self._reverse if reverse is None else reverse,
            self._emit_unk_piece if emit_unk_piece is None else emit_unk_piece,
        )
        size = operator.index(self._nbest_size if nbest_size is None else nbest_size)
        vocabulary, tokenizer = self._vocabulary, self._tokenizer
        if tokenizer.algorithm != "unigram":
            raise RuntimeError(
                "a BPE model has no n-best encodings; use enable_sampling for variety"
            )
        if size > MOST_NBEST:
            raise RuntimeError(f"nbest_size must be at most {MOST_NBEST}, not {size}")
        found = [
            results.present_n_best(vocabulary, results.n_best(tokenizer, utf8(text), size), form)
            for text in (input if isinstance(input, list) else [input])
        ]
        return found if isinstance(input, list) else found[0]

    def _nbest_encode(self, input: Any, nbest_size: int | None = None, **options: Any) -> Any:
        return self.nbest_encode(input, nbest_size=nbest_size, **options)

    def decode(
        self,
        input: Any,
        return_type: Any = None,
        out_type: Any = None,
        num_threads: int | None = None,
        thread_pool: ThreadPool | None = None,
        return_bytes: bool | None = None,
    ) -> Any:
        """Decode an id or a piece, a sequence of them, or a batch of such sequences."""
        form = _choose_type(return_type, out_type, str, _DECODE_TYPES, return_bytes)
        if not _is_sequence(input):
            input = [] if input is None or input in ("", b"") else [input]
        if getattr(input, "ndim", 1) > 1 or (len(input) and _is_sequence(input[0])):
            first = next((row[0] for row in input if len(row)), None)
            return [self._decode(row, first, form, return_bytes) for row in input]
        return self._decode(input, input[0] if len(input) else None, form, return_bytes)

    def _decode(self, row: Any, first: object, form: Any, return_bytes: bool | None) -> Any:
        """Decode one sequence. The call's `first` item tells ids, `str` and `bytes` apart."""
        vocabulary = self._vocabulary
        if isinstance(first, str | bytes):
            pieces = _all_utf8(row)
            ids: Any = list(map(vocabulary.ids.get, pieces))
            plain = None not in ids and form not in SPAN_TYPES
        else:
            ids = row.tolist() if hasattr(row, "tolist") else row
            plain = form not in SPAN_TYPES
            if not plain:
                pieces = self._by_id(ids, vocabulary.model.tokens.__getitem__)
        as_bytes = form is bytes or isinstance(first, bytes) or bool(return_bytes)
        if plain:
            try:
                text = vocabulary.tokenizer.decode(ids, skip_special=True)
            except (ValueError, OverflowError) as error:
                raise IndexError(str(error)) from None
            return text.encode() if as_bytes else text
        data, spans = vocabulary.decode(pieces)
        if form in ("proto", "serialized_proto"):
            return present_spans(data, spans, form, as_bytes)
        shown = data if as_bytes else data.decode()
        if form == "offset_mapping":
            return {"text": shown} | present_spans(data, spans, form, as_bytes)
        return shown

    def normalize(self, input: Any, with_offsets: bool | None = None) -> Any:
        """Return the normalized text, or with it the input offset of each of its positions."""
        return normalize(self._tokenizer, input, with_offsets)

    def get_piece_size(self) -> int:
        """Return the number of pieces, which is 0 if no model is loaded."""
        return self._tokenizer.vocab_size if self._loaded else 0

    def piece_to_id(self, piece: Any) -> Any:
        """Return the id of a piece, or of each in a sequence. A missing one gives `unk_id()`."""
        if _is_sequence(piece):
            return [self.piece_to_id(utf8(one, TypeError)) for one in piece]
        return self._vocabulary.ids.get(utf8(piece, TypeError), self._vocabulary.unk_id)

    def id_to_piece(self, id: Any) -> Any:
        """Return the piece of an id, or of each in a sequence."""
        return self._by_id(id, lambda i: self._vocabulary.pieces[i])

    def get_score(self, id: Any) -> Any:
        """Return the score of an id, or of each in a sequence."""
        return self._by_id(id, lambda i: self._vocabulary.model.scores[i])

    def _by_id(self, id: Any, look_up: Callable[[int], Any]) -> Any:
        size = self.get_piece_size()
        many = _is_sequence(id)
        found = []
        for i in map(operator.index, id if many else [id]):
            if not 0 <= i < size:
                raise IndexError(f"piece id {i} is out of range: the model has {size} pieces")
            found.append(look_up(i))
        return found if many else found[0]

    def unk_id(self) -> int:
        """Return the id of the unknown piece, or -1."""
        return self._loaded.unk_id if self._loaded else -1

    def bos_id(self) -> int:
        """Return the id of the piece that begins a sequence, or -1."""
        found = self._tokenizer.bos_id if self._loaded else None
        return -1 if found is None else found

    def eos_id(self) -> int:
        """Return the id of the piece that ends a sequence, or -1."""
        found = self._tokenizer.eos_id if self._loaded else None
        return -1 if found is None else found

    def pad_id(self) -> int:
        """Return the id of the padding piece, or -1."""
        return self._loaded.pad_id if self._loaded else -1

    is_unknown = _is_kind(Kind.UNKNOWN)
    is_control = _is_kind(Kind.CONTROL)
    is_unused = _is_kind(Kind.UNUSED)
    is_byte = _is_kind(Kind.BYTE)
    piece_size = vocab_size = __len__ = get_piece_size
    __getitem__ = piece_to_id
    tokenize = encode
    detokenize = decode_ids = decode_pieces = decode
    decode_ids_as_proto = decode_pieces_as_proto = _returning("proto", "decode")
    encode_as_offset_mapping = _returning("offset_mapping", "encode")
    encode_as_ids, encode_as_pieces, encode_as_numpy, encode_as_proto = _shorthands("encode")
    (
        sample_encode_as_ids,
        sample_encode_as_pieces,
        sample_encode_as_numpy,
        sample_encode_as_proto,
    ) = _shorthands("_sample_encode")
    (
        parallel_encode_as_ids,
        parallel_encode_as_pieces,
        parallel_encode_as_numpy,
        parallel_encode_as_proto,
    ) = _shorthands("parallel_encode")
    (
        nbest_encode_as_ids,
        nbest_encode_as_pieces,
        nbest_encode_as_numpy,
        nbest_encode_as_proto,
    ) = _shorthands("_nbest_encode")


def _open(model_proto: Any) -> Vocabulary:
    with runtime_errors():
        tokenizer = Tokenizer(serialized(model_proto))
        if tokenizer.mode != "codepoint":
            raise ValueError("this is a byte-level model: open it with bpecore.load")
        if tokenizer.algorithm == "wordpiece":
            raise ValueError("this is a WordPiece model: open it with bpecore.load")
    return Vocabulary(tokenizer)


def _choose_type(
    return_type: Any,
    out_type: Any,
    default: Any,
    allowed: tuple[Any, ...],
    return_bytes: bool | None = None,
) -> Any:
    if return_type is None:
        return_type = default if out_type is None else out_type
    elif out_type is not None:
        raise ValueError("out_type is the old name of return_type: give only one of them")
    if return_type not in allowed:
        names = ", ".join(getattr(kind, "__name__", repr(kind)) for kind in allowed)
        raise ValueError(f"return_type must be one of {names}, not {return_type!r}")
    if return_bytes is not None and return_type != "offset_mapping":
        raise ValueError("return_bytes goes only with return_type='offset_mapping'")
    return return_type


def _all_utf8(texts: Any) -> list[bytes]:
    try:
        return list(map(str.encode, texts))
    except (TypeError, UnicodeEncodeError):
        return [utf8(text, TypeError) for text in texts]


def _is_sequence(value: object) -> bool:
    """Tell a sequence from one id or piece. An array or tensor with no dimensions is one id."""
    if isinstance(value, str | bytes):
        return False
    return hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
