"""What the readers share: limits, text and JSON from strangers, and tables of tokens by id."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from types import EllipsisType
from typing import Any, NamedTuple, TypeVar

from .._util.bom import unmarked
from ..errors import ModelError
from ..model import Added, Kind, Model
from ..model.file_schema import MODEL_TYPES
from ..model.tokens import MAX_IDS, Names

MAX_JSON_DEPTH = 64
ADDED_FLAGS = {str(flag.name).lower(): flag.value for flag in Added}

_Token = TypeVar("_Token", str, bytes)
_NOT_STRUCTURE = bytes(set(range(256)).difference(b'"[]{}'))
_TYPE_NAMES = {
    dict: "an object",
    list: "a list",
    str: "a string",
    int: "an integer",
    bool: "true or false",
}


class Request(NamedTuple):
    """What a reader may know besides the file's content."""

    name: str = ""  # empty when `load` was given bytes
    beside: Callable[[str], bytes | None] = lambda name: None  # reads a file of the same folder
    whole_folder: bool = False  # the caller named the folder, so its side files count too
    names_in: Callable[[str], list[str]] = lambda subfolder: []  # lists one of its subfolders
    pattern: str | Sequence[str] | EllipsisType | None = ...
    special_tokens: Names | None = None

    def json_beside(self, name: str) -> dict[str, Any]:
        """Read a JSON file of the same folder; a missing one is empty."""
        data = self.beside(name)
        with blaming(name):
            return {} if data is None else parse_json(plain_text(data))


@contextmanager
def blaming(file: str) -> Iterator[None]:
    """Name a side file in the errors that reading it raises."""
    try:
        yield
    except ValueError as error:
        raise ModelError(f"{file} beside it: {error}") from None


def plain_text(data: bytes) -> bytes:
    """Undo what Windows tools do to a text file's encoding."""
    try:
        return unmarked(data)
    except UnicodeDecodeError as error:
        raise _undecodable(error) from None


def decode(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise _undecodable(error) from None


def _undecodable(error: UnicodeDecodeError) -> ModelError:
    encoding = error.encoding.upper()
    return ModelError(f"the file is truncated or damaged: byte {error.start} is not {encoding}")


def split_lines(text: str) -> list[str]:
    """Split at any system's line ends, and unlike `str.splitlines` at nothing else."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def template_text(data: bytes) -> str:
    """Read a chat template as `transformers` does, which turns any line end into a line feed."""
    return "\n".join(split_lines(decode(plain_text(data))))


def encode(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise ModelError(f"{text[:60]!r} holds a lone surrogate, so it is not text") from None


def parse_json(data: bytes, parse_float: Callable[[str], float] = float) -> dict[str, Any]:
    if _json_depth(data) > MAX_JSON_DEPTH:
        raise ModelError(f"the JSON is nested more than {MAX_JSON_DEPTH} deep")
    text = decode(data)
    try:
        content = json.loads(text, parse_float=parse_float)
    except ValueError as error:
        raise ModelError(f"the JSON is truncated or damaged: {error}") from None
    if not isinstance(content, dict):
        raise ModelError("the JSON is not an object")
    return content


def _json_depth(data: bytes) -> int:
    """Measure nesting without recursion, stopping once it passes the limit."""
    unescaped = re.sub(rb'\\[\\"]', b"", data)
    marks = unescaped.translate(bytes.maketrans(b"{}", b"[]"), _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2]).replace(b"][", b"")  # siblings add no depth
    deepest = 0
    for depth in accumulate(1 if mark == ord("[") else -1 for mark in brackets):
        deepest = max(deepest, depth)
        if deepest > MAX_JSON_DEPTH:
            break
    return deepest


def field(owner: Any, name: str, kind: type, default: Any = ...) -> Any:
    """Return a JSON object's field, checked for its type. Null counts as absent."""
    if not isinstance(owner, dict):
        raise ModelError(f"expected an object with {name!r}, not {owner!r:.60}")
    value = owner.get(name)
    if value is None:
        if default is ...:
            raise ModelError(f"the field {name!r} is missing")
        return default
    if type(value) is not kind:
        raise ModelError(f"the field {name!r} must be {_TYPE_NAMES[kind]}, not {value!r:.60}")
    return value


def added_flags(token: Any) -> Added:
    """Read the flags of an added token, such as "special" and "lstrip"."""
    return Added(sum(flag for key, flag in ADDED_FLAGS.items() if field(token, key, bool, False)))


def check_id(value: Any, noun: str = "id") -> int:
    if type(value) is not int or not 0 <= value < MAX_IDS:
        raise ModelError(f"{noun} {value!r:.40} is not an integer from 0 to {MAX_IDS - 1:,}")
    return value


def by_id(tokens: list[_Token], ids: Sequence[Any], noun: str = "id") -> list[_Token]:
    """Put each token at its id. An id with no token gets an empty one."""
    if not tokens:
        raise ModelError("the vocabulary is empty")
    check_id(len(ids) - 1, noun)
    if set(map(type, ids)) != {int}:
        check_id(next(i for i in ids if type(i) is not int), noun)
    if ids == list(range(len(ids))):
        return tokens
    check_id(min(ids), noun)
    table = [tokens[0][:0]] * (check_id(max(ids), noun) + 1)
    if len(set(ids)) < len(ids):
        twice = next(i for i, count in Counter(ids).items() if count > 1)
        raise ModelError(f"duplicate {noun} {twice}: the file is truncated or damaged")
    for token, i in zip(tokens, ids, strict=True):
        table[i] = token
    return table


def kinds_of(tokens: Sequence[bytes]) -> bytearray:
    """Mark each token as normal, and each empty one as an unused id."""
    if all(tokens):
        return bytearray([Kind.NORMAL]) * len(tokens)
    kinds = bytes.maketrans(b"\0\1", bytes([Kind.UNUSED, Kind.NORMAL]))
    return bytearray(map(bool, tokens)).translate(kinds)


def codepoint_model(
    tokens: list[bytes], kinds: bytearray, *, has_prefix: bool, escapes: bool, **fields: Any
) -> Model:
    """Make a model that has SentencePiece's specs, though it comes from another format.

    `has_prefix` says that a text gets a space before it, and `escapes` that spaces become `▁`.
    """
    trainer: dict[str, Any] = {"vocab_size": len(tokens)}
    if fields.get("algorithm", "bpe") == "bpe":
        trainer["model_type"] = MODEL_TYPES["bpe"]
    if Kind.UNKNOWN in kinds:
        trainer["unk_piece"] = trainer["unk_surface"] = decode(tokens[kinds.index(Kind.UNKNOWN)])
    if Kind.BYTE in kinds:
        trainer["byte_fallback"] = True
    normalizer = {
        "name": "identity",
        "add_dummy_prefix": has_prefix,
        "remove_extra_whitespaces": False,
    }
    if not escapes:
        normalizer["escape_whitespaces"] = False
    return Model(
        mode="codepoint",
        tokens=tokens,
        kinds=bytes(kinds),
        trainer_spec=trainer,
        normalizer_spec=normalizer,
        **fields,
    )
