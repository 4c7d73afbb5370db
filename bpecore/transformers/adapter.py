"""Making a tokenizer of transformers encode and decode through bpecore, with the same results.

The object stays, and its class becomes a subclass of the same name. That subclass answers the calls
that it knows in full. Any other, and any that would raise an error, goes to the original method.
"""

import copy
import inspect
import marshal
import os
import sys
import threading
import warnings
from collections import UserList
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from .._util import require
from .._util.cached import cached_property
from .._util.warning import warn
from ..loader import load

T = TypeVar("T")
_Base: Any = object  # in each subclass, the tokenizer's own class comes next

# The options of `_encode_plus`: those that are handled here, and those that are not
_TAKEN = """add_special_tokens padding_strategy truncation_strategy max_length pad_to_multiple_of
    padding_side return_tensors return_token_type_ids return_attention_mask verbose"""
_PASSED_ON = """text_pair stride is_split_into_words return_overflowing_tokens return_length
    return_offsets_mapping return_special_tokens_mask split_special_tokens"""
_DEFAULTS = dict.fromkeys(_PASSED_ON.split(), False) | {"text_pair": None}
_OPTIONS = {*_DEFAULTS, *_TAKEN.split()}
_PARAMETERS = {"self", "text", "kwargs", *_OPTIONS}
_HOOKS = ("__call__", "encode", "_encode_plus", "_convert_encoding", "set_truncation_and_padding")
_NOT_FASTER = "this tokenizer works as before, and is not faster: {}"
_FAILURES = (TypeError, ValueError, Warning)  # as for a pair in a batch, or a lone surrogate
_SAMPLES = 64  # tokens by which a model is told from another: reading them all is slow
_USUAL_INPUTS = ["input_ids", "attention_mask"]


def accelerate(tokenizer: T) -> T:
    """Return the same tokenizer of transformers, which now encodes and decodes through bpecore.

    No result changes. If bpecore cannot promise that, it warns and leaves the tokenizer as it is.
    """
    library = require("transformers", "transformers", "accelerate")
    target: Any = tokenizer
    if not isinstance(target, library.PreTrainedTokenizerBase):
        raise TypeError(f"accelerate takes what AutoTokenizer gives, not {tokenizer!r:.60}")
    try:
        original = getattr(target, "_original_class", target.__class__)
        subclass, engine = _subclass(original), _Engine()
        engine.update(target.backend_tokenizer)
    except Exception as error:  # tokenizers has no exception of its own
        warn(_NOT_FASTER.format(error))
    else:
        target.__class__, target._bpecore = subclass, engine
        for name in ("_vocab", "_vocab_scores", "_merges"):
            if isinstance(table := vars(target).get(name), dict | list):
                setattr(target, name, _Vocab(table) if isinstance(table, dict) else _Pairs(table))
    return tokenizer


# For each `map`, `datasets` pickles the tokenizer item by item, which takes seconds. These two
# pickle as one block, whose bytes depend only on the items: marshal's format 2 has no references.
class _Vocab(dict[str, int]):
    def __reduce__(self) -> tuple[Any, ...]:
        in_order = {token: self[token] for token in sorted(self, key=self.__getitem__)}
        return marshal.loads, (marshal.dumps(in_order, 2),)


class _Pairs(list[Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return marshal.loads, (marshal.dumps(list(self), 2),)


@cache
def _subclass(original: Any) -> type:
    library = sys.modules["transformers"]
    base: Any = getattr(library, "TokenizersBackend", None)
    names = base and inspect.signature(base._encode_plus).parameters.keys()
    if not library.__version__.startswith("5.") or names != _PARAMETERS:
        raise ValueError(f"bpecore does not know the hooks of transformers {library.__version__}")
    if any(getattr(original, name, None) is not getattr(base, name) for name in _HOOKS):
        raise ValueError(f"{original.__name__} encodes in its own way")
    members = {"__module__": original.__module__, "_original_class": original}
    members["_result_class"] = library.BatchEncoding
    members["_has_modes"] = hasattr(original, "_switch_to_input_mode")  # as translators do
    members["_decodes_plainly"] = original._decode is base._decode
    return type(original.__name__, (_Accelerated, original), members)


def _empty_tokenizer(original: type) -> Any:
    """Make the object that a pickle fills. Stored pickles call this by its name."""
    with suppress(ValueError):  # this may be another version of transformers
        original = _subclass(original)
    return object.__new__(original)


class _Snapshot:
    """A backend, which is a `tokenizers.Tokenizer`, as it was at one time."""

    def __init__(self, backend: Any) -> None:
        self._json, self._lock = backend.to_str().encode(), threading.Lock()
        with warnings.catch_warnings(action="ignore"):  # they concern bpecore's own calls
            self.core = load(self._json)
        # Decoders differ in how they treat added tokens, byte tokens and spaces at the start.
        word, odd = self.core.encode("a"), self.core.encode("  a . \x01🦊\n")
        self.decodes_alike = all(
            self.core.decode(ids, skip_special=skip) == backend.decode(ids, skip)
            for ids in [odd, *([i, *word, i] for i in backend.get_added_tokens_decoder())]
            for skip in (False, True)
        )

    @cached_property
    def _backend(self) -> Any:
        return sys.modules["tokenizers"].Tokenizer.from_buffer(self._json)

    def encodings(self, processor: Any, texts: Any, add: bool, cut: Any, pad: Any) -> Any:
        """Have the backend's copy encode the texts, for their tokens, offsets and word ids."""
        with self._lock:
            backend = self._backend
            backend.post_processor = processor
            backend.enable_truncation(**cut) if cut else backend.no_truncation()
            backend.enable_padding(**pad) if pad else backend.no_padding()
            return backend.encode_batch(texts, add_special_tokens=add)


class _Engine:
    """What bpecore runs in the place of a backend. With no `snapshot`, it cannot."""

    may_be_stale = True  # someone has had the backend since the last `update`
    snapshot: _Snapshot | None = None
    _state: object = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Engine, ()  # so a copy builds its own, and `datasets` hashes none of it

    def update(self, backend: Any) -> None:
        steps = (backend.normalizer, backend.pre_tokenizer, backend.decoder)
        state = [None if step is None else step.__getstate__() for step in steps]
        state += [getattr(backend.model, name, None) for name in ("dropout", "ignore_merges")]
        size = backend.get_vocab_size()
        samples = [backend.model.id_to_token(i) for i in range(0, size, 1 + size // _SAMPLES)]
        state += [size, samples, backend.get_added_tokens_decoder()]
        if state != self._state:
            self._state, self.snapshot = state, None  # no other thread may use the old one
            self.snapshot = _Snapshot(backend)
        # What the post-processor makes of a text of one token, without and with special tokens
        probe = type(backend)(sys.modules["tokenizers"].models.WordLevel({"a": 0}, "a"))
        self.processor = probe.post_processor = copy.copy(backend.post_processor)
        self.templates = [_template(probe.encode("a", None, False, add)) for add in (False, True)]


def _template(encoded: Any) -> tuple[list[int], list[int], list[int]]:
    """Return the ids before the text and after it, and the type ids of all three."""
    (at,) = (i for i, is_special in enumerate(encoded.special_tokens_mask) if not is_special)
    return encoded.ids[:at], encoded.ids[at + 1 :], encoded.type_ids


class _LateEncodings(UserList[Any]):
    """A result's `encodings`, which the original library makes if they are asked for."""

    def __init__(self, snapshot: _Snapshot, *call: Any) -> None:
        self._snapshot, self._call = snapshot, call

    @cached_property
    def data(self) -> Any:  # type: ignore[override]
        return self._snapshot.encodings(*self._call)

    def __getitem__(self, i: Any) -> Any:
        return self.data[i]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self.data,)


class _Accelerated(_Base):  # type: ignore[misc]
    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        return cls._original_class(*arguments, **options)  # as `train_new_from_iterator` needs

    @property
    def _tokenizer(self) -> Any:
        """The backend. Whoever gets it may change it."""
        self._bpecore.may_be_stale = True
        return self.__dict__["_tokenizer"]

    @_tokenizer.setter
    def _tokenizer(self, backend: Any) -> None:
        self.__dict__.update(_tokenizer=backend, _bpecore=_Engine())

    def convert_tokens_to_ids(self, tokens: Any) -> Any:
        """Padding calls this each time, and it leaves the backend as it is."""
        was_stale, ids = self._bpecore.may_be_stale, super().convert_tokens_to_ids(tokens)
        self._bpecore.may_be_stale = was_stale
        return ids

    def __reduce__(self) -> tuple[Any, ...]:
        return _empty_tokenizer, (self._original_class,), self.__getstate__()

    def _current_snapshot(self) -> Any:
        engine = self._bpecore
        if engine.may_be_stale:
            try:
                engine.update(self.__dict__["_tokenizer"])
            except Exception as error:
                engine.snapshot = None
                warn(_NOT_FASTER.format(error))
            # One reference is ours and one is the argument. A third may change it at any time.
            engine.may_be_stale = sys.getrefcount(self.__dict__["_tokenizer"]) > 2
        return engine.snapshot

    def __call__(self, text: Any = None, *more: Any, **options: Any) -> Any:
        """Answer the plainest call here: the original spends a fifth of its time on options."""
        is_plain = not (more or options or self._has_modes or self.split_special_tokens)
        if is_plain and self.model_input_names == _USUAL_INPUTS and self._current_snapshot():
            engine = self._bpecore
            before, after, _ = engine.templates[True]
            try:
                ids = engine.snapshot.core.encode(str.encode(text), allowed_special="all")
            except _FAILURES:
                return super().__call__(text)
            ids = before + ids + after
            self._eventual_warn_about_too_long_sequence(ids, None, True)
            late = _LateEncodings(engine.snapshot, engine.processor, [text], True, {}, {})
            columns = {"input_ids": ids, "attention_mask": [1] * len(ids)}
            return self._result_class(columns, late, n_sequences=1)
        return super().__call__(text, *more, **options)

    def _encode_plus(self, text: Any, *more: Any, **options: Any) -> Any:
        is_known = options.keys() <= _OPTIONS and _DEFAULTS.items() <= (_DEFAULTS | options).items()
        if is_known and not (more or self.split_special_tokens) and self._current_snapshot():
            with suppress(*_FAILURES):
                return self._encode_with_bpecore(text, options.get)
        return super()._encode_plus(text, *more, **options)

    def _encode_with_bpecore(self, text: Any, option: Any) -> Any:
        engine, is_batch = self._bpecore, isinstance(text, list | tuple)
        core, add = engine.snapshot.core, option("add_special_tokens", True)
        if is_batch:
            threads = 1 if os.getenv("TOKENIZERS_PARALLELISM") == "false" else None
            batch = core.encode_batch(map(str.encode, text), threads=threads, allowed_special="all")
            texts, rows = list(text), list(batch)
        else:
            texts, rows = [text], [core.encode(str.encode(text), allowed_special="all")]
        before, after, types = engine.templates[add]
        limit, cut, pad = option("max_length"), None, None
        if (strategy := option("truncation_strategy", "do_not_truncate")) != "do_not_truncate":
            room, side = limit - len(before) - len(after), self.truncation_side
            if room <= 0 or strategy == "only_second" or side not in ("left", "right"):
                raise ValueError("this truncation fails, or leaves no text")
            cut = {"max_length": limit, "direction": side}
            rows = [ids[:room] if side == "right" else ids[-room:] for ids in rows]
        columns = {"input_ids": [before + ids + after for ids in rows] if before or after else rows}
        if self._returns("token_type_ids", option("return_token_type_ids")):
            first, own, last = types[: len(before)], types[len(before)], types[len(before) + 1 :]
            columns["token_type_ids"] = [first + [own] * len(ids) + last for ids in rows]
        if self._returns("attention_mask", option("return_attention_mask")):
            columns["attention_mask"] = [[1] * len(ids) for ids in columns["input_ids"]]
        if option("padding_strategy", "do_not_pad") != "do_not_pad":
            pad = self._pad_columns(columns, option)
        longest = max(columns["input_ids"], key=len)
        self._eventual_warn_about_too_long_sequence(longest, limit, option("verbose", True))
        late = _LateEncodings(engine.snapshot, engine.processor, texts, add, cut, pad)
        if not is_batch and option("return_tensors") is None:
            columns = {name: rows[0] for name, rows in columns.items()}
        return self._result_class(columns, late, option("return_tensors"), n_sequences=1)

    def _returns(self, name: str, wanted: bool | None) -> bool:
        return name in self.model_input_names if wanted is None else wanted

    def _pad_columns(self, columns: dict[str, list[list[int]]], option: Any) -> dict[str, Any]:
        """Pad each row, and return the settings with which the backend does the same."""
        is_fixed = option("padding_strategy") == "max_length"
        length = option("max_length") if is_fixed else max(map(len, columns["input_ids"]))
        length += -length % (option("pad_to_multiple_of") or 1)
        side = self.padding_side if option("padding_side") is None else option("padding_side")
        if side not in ("left", "right") or length < 0:
            raise ValueError("this padding fails")
        pad_id, pad_type = self.pad_token_id, self.pad_token_type_id
        fillers = {"input_ids": pad_id, "token_type_ids": pad_type, "attention_mask": 0}
        for name, rows in columns.items():
            for row in rows:
                at = len(row) if side == "right" else 0
                row[at:at] = [fillers[name]] * (length - len(row))
        names = {"pad_id": pad_id, "pad_type_id": pad_type, "pad_token": self.pad_token}
        return {"length": length, "direction": side, **names}

    def _decode(self, token_ids: Any, skip_special_tokens: bool = False, **options: Any) -> Any:
        cleans = options.get("clean_up_tokenization_spaces")
        cleans = self.clean_up_tokenization_spaces if cleans is None else cleans
        snapshot = self._decodes_plainly and not cleans and self._current_snapshot()
        if snapshot and snapshot.decodes_alike and type(token_ids) is list:
            core = snapshot.core
            with suppress(TypeError, ValueError):  # the two differ on bad ids and cut characters
                text = core.decode(token_ids, skip_special=skip_special_tokens, errors="strict")
                if "▁" not in text and "\ufffd" not in text:  # byte tokens may have spelled these
                    return text
        return super()._decode(token_ids, skip_special_tokens, **options)
