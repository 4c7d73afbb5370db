"""The libraries that `bpecore verify` compares with, each behind the same three calls."""

from __future__ import annotations

import json
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from .._util import require
from ..errors import ModelError
from ..formats import tiktoken
from ..loader import find, load
from ..model import Prefix, Strip
from ..storage import model_files
from ..tokenizer import Tokenizer
from ..tokenizer.internal import model_of

Text = str | bytes  # bytes only when it is not UTF-8
# What `load`'s options and a folder's side files can change in a model's ids
_MAY_BE_CHANGED = ("tokens", "kinds", "added", "normalizers", "patterns", "prefix", "strip")


class Reference(NamedTuple):
    name: str
    encode: Callable[[Text], list[int] | None]  # None if the library cannot take this text
    decode: Callable[[list[int]], str]
    encode_special: Callable[[Text], list[int] | None] = lambda text: None


def find_reference(tokenizer: Tokenizer, source: str) -> tuple[Reference | None, list[str]]:
    """Load a tokenizer into the best library that can take it. Say why each better one cannot.

    `source` is what `load` was given.
    """
    model = model_of(tokenizer)
    if model.mode == "byte":
        loaders = [_tiktoken]
    elif model.is_from_tokenizer_json():
        loaders = [_hugging_face_from_export]
    else:
        loaders = [_sentencepiece]
    if original := _tokenizer_json(source):
        loaders.insert(0, partial(_hugging_face_from_file, original))
    reasons: list[str] = []
    for loader in loaders:
        try:
            return loader(tokenizer), reasons
        except (ImportError, ValueError) as error:
            reasons.append(str(error))
    return None, list(dict.fromkeys(reasons))


def _tokenizer_json(source: str) -> bytes | None:
    """Return the main file of `source`, if that is a tokenizer.json."""
    if source.startswith("tiktoken://") or not model_files.is_file(path := find(source).path):
        return None  # a pipe has been read already
    try:
        data = model_files.read(path)
        content = json.loads(data)
    except ValueError:  # another format, which may be too large to read whole
        return None
    has_model = isinstance(content, dict) and isinstance(content.get("model"), dict)
    return data if has_model else None


def _hugging_face_from_file(original: bytes, tokenizer: Tokenizer) -> Reference:
    """Hugging Face reads the original file itself, so this checks bpecore's reading of it too."""
    with warnings.catch_warnings(action="ignore"):
        alone = model_of(load(original))
    if any(getattr(alone, part) != getattr(model_of(tokenizer), part) for part in _MAY_BE_CHANGED):
        raise ValueError(
            "tokenizers reads only tokenizer.json, and the options or the files beside it change "
            "the tokenizer: verify that file alone"
        )
    return _hugging_face(original, tokenizer)


def _hugging_face_from_export(tokenizer: Tokenizer) -> Reference:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        tokenizer.export(folder, "huggingface")
        return _hugging_face(Path(folder, "tokenizer.json").read_bytes(), tokenizer)


def _hugging_face(data: bytes, tokenizer: Tokenizer) -> Reference:
    library = require("tokenizers", "verify", "the comparison")
    name = f"tokenizers {library.__version__}"
    content = json.loads(data) | {"truncation": None, "padding": None}
    try:
        theirs = library.Tokenizer.from_str(json.dumps(content))
        is_compiled = hasattr(theirs, "compile")  # from version 1.0 on, only the result encodes
        theirs = theirs.compile() if is_compiled else theirs
    except Exception as error:  # it has no exception of its own
        raise ValueError(f"{name} refuses it: {error}") from None

    def encode(text: Text, *, special: bool) -> list[int] | None:
        if isinstance(text, bytes):
            return None
        if is_compiled:
            options = {"add_special_tokens": False, "encode_special_tokens": not special}
            return list(theirs.encode(text, **options).ids)
        theirs.encode_special_tokens = not special
        return list(theirs.encode(text, add_special_tokens=False).ids)

    # Hugging Face's Unigram finds a special token in its vocabulary even where it is not allowed,
    # and bpecore keeps it as text. Such a text is compared only with special tokens allowed.
    special_ids = {*tokenizer.special_tokens.values(), tokenizer.unk_id}

    def encode_ordinary(text: Text) -> list[int] | None:
        ids = encode(text, special=False)
        if tokenizer.algorithm != "unigram" or special_ids.isdisjoint(ids or ()):
            return ids
        spells_one = tokenizer.encode(text) != tokenizer.encode(text, allowed_special="all")
        return None if spells_one else ids

    decode = partial(theirs.decode, skip_special_tokens=False)
    return Reference(name, encode_ordinary, decode, partial(encode, special=True))


def _sentencepiece(tokenizer: Tokenizer) -> Reference:
    model = model_of(tokenizer)
    moves_spaces = (model.prefix, model.strip) != (Prefix.SPEC, Strip.SPEC)
    if moves_spaces or model.added or model.patterns or model.normalizers:
        raise ValueError("sentencepiece cannot express this model's Hugging Face rules")
    library = require("sentencepiece", "verify", "the comparison")
    try:
        processor = library.SentencePieceProcessor(model_proto=tokenizer.to_bytes())
    except RuntimeError as error:
        raise ValueError(f"sentencepiece {library.__version__} refuses it: {error}") from None
    return Reference(f"sentencepiece {library.__version__}", processor.encode, processor.decode)


def _tiktoken(tokenizer: Tokenizer) -> Reference:
    library = require("tiktoken", "verify", "the comparison")
    model = model_of(tokenizer)
    try:  # which only checks the model here. `encode` sees to a pattern that leaves gaps
        tiktoken.write(model, "", differences=[])
    except ModelError as error:  # its advice, to export another format, is of no use here
        reason = str(error).partition(': use "')[0]
        raise ValueError(f"tiktoken cannot express it: {reason}") from None
    ranks, pattern = model.normal_ids(), tiktoken.pattern_of(model)
    specials = dict(tokenizer.special_tokens)
    encoding = library.Encoding(
        "verify", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials
    )

    def encode(text: Text, **options: Any) -> list[int] | None:
        if isinstance(text, bytes):
            return None
        try:
            ids: list[int] = (encoding.encode if options else encoding.encode_ordinary)(
                text, **options
            )
        except BaseException as error:  # its regex gives up on long runs, with a Rust panic
            if isinstance(error, ValueError) or type(error).__name__ == "PanicException":
                return None
            raise
        # tiktoken drops the text between matches, so it is no guide to a model that keeps it.
        return ids if encoding.decode(ids) == text else None

    # Where one special token starts with another, tiktoken's choice is arbitrary.
    nested = any(b.startswith(a) for a, b in pairwise(sorted(specials)))

    def encode_special(text: Text) -> list[int] | None:
        if nested or isinstance(text, bytes) or not any(name in text for name in specials):
            return None
        return encode(text, allowed_special="all")

    return Reference(f"tiktoken {library.__version__}", encode, encoding.decode, encode_special)
