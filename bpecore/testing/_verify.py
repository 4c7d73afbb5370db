"""Checks a tokenizer against itself and against its reference library, text by text."""

from __future__ import annotations

import base64
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from .._util._extras import require
from ..errors import ModelError
from ..model import Prefix, Strip
from ..tokenizer import Tokenizer
from . import check_round_trip, texts

Text = str | bytes  # bytes only when it is not UTF-8
_SHRINK_SECONDS = 10


class Reference(NamedTuple):
    name: str
    encode: Callable[[Text], list[int] | None]  # None if the library cannot take this text
    decode: Callable[[list[int]], str]
    encode_special: Callable[[Text], list[int] | None] = lambda text: None


class Difference(NamedTuple):
    what: str
    text: Text
    found: Any
    source: str  # who expects otherwise
    expected: Any


@dataclass
class Tally:
    texts: int = 0
    size: int = 0
    tokens: int = 0
    losses: Counter[str] = field(default_factory=Counter)  # texts that the model changes, by cause
    # The rest covers only the texts that the reference took.
    compared: int = 0
    compared_size: int = 0
    seconds: float = 0.0
    reference_seconds: float = 0.0


def find_reference(tokenizer: Tokenizer) -> Reference:
    """Load the model into its reference library, or raise ImportError or ValueError saying why."""
    return (_tiktoken if tokenizer.mode == "byte" else _sentencepiece)(tokenizer)


def _sentencepiece(tokenizer: Tokenizer) -> Reference:
    model = tokenizer._model
    rules = (model.prefix, model.strip) != (Prefix.SPEC, Strip.SPEC)
    if rules or model.merges is not None or model.added or model.patterns or model.normal_form:
        raise ValueError("sentencepiece cannot express this model's Hugging Face rules")
    library = require("sentencepiece", "verify", "the comparison")
    try:
        processor = library.SentencePieceProcessor(model_proto=tokenizer.to_bytes())
    except RuntimeError as error:
        raise ValueError(f"sentencepiece {library.__version__} refuses it: {error}") from None
    return Reference(f"sentencepiece {library.__version__}", processor.encode, processor.decode)


def _tiktoken(tokenizer: Tokenizer) -> Reference:
    library = require("tiktoken", "verify", "the comparison")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "ranks.tiktoken")
        try:
            tokenizer.export(path, "tiktoken")
        except ModelError as error:  # its advice, to export another format, is of no use here
            reason = str(error).removeprefix("cannot export as tiktoken: ").partition(': use "')[0]
            raise ValueError(f"tiktoken cannot express it: {reason}") from None
        entries = map(bytes.split, path.read_bytes().splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in entries}
    (pattern,) = tokenizer._model.patterns or [r"[\s\S]+"]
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
        return ids

    # Where one special token starts with another, tiktoken's choice is arbitrary.
    nested = any(b.startswith(a) for a, b in pairwise(sorted(specials)))

    def encode_special(text: Text) -> list[int] | None:
        if nested or isinstance(text, bytes) or not any(name in text for name in specials):
            return None
        return encode(text, allowed_special="all")

    return Reference(f"tiktoken {library.__version__}", encode, encoding.decode, encode_special)


def generate(tokenizer: Tokenizer, count: int, seed: int) -> list[str]:
    """Draw `count` awkward texts, the same ones for the same seed."""
    hypothesis = require("hypothesis", "verify", "--fuzz")
    drawn: list[str] = []
    settings = hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    set_home = require("hypothesis.configuration", "verify", "--fuzz").set_hypothesis_home_dir
    with tempfile.TemporaryDirectory() as folder:
        set_home(folder)  # it would leave its caches in the working directory
        try:
            draw = hypothesis.given(texts(tokenizer))(lambda text: drawn.append(text))
            hypothesis.seed(seed)(settings(draw))()
        finally:
            set_home(None)
    return drawn


def verify(
    tokenizer: Tokenizer, reference: Reference | None, documents: Iterable[Text], tally: Tally
) -> Difference | None:
    """Count the documents into `tally`, and stop at the first difference, made small."""
    for text in documents:
        if difference := _check(tokenizer, reference, text, tally):
            return _shrink(difference, lambda part: _check(tokenizer, reference, part, Tally()))
    return None


def _check(
    tokenizer: Tokenizer, reference: Reference | None, text: Text, tally: Tally
) -> Difference | None:
    size = len(text.encode() if isinstance(text, str) else text)
    start = perf_counter()
    ids = tokenizer.encode(text)
    middle = perf_counter()
    expected = reference.encode(text) if reference else None
    end = perf_counter()

    def usable(ids: list[int]) -> bool:
        """tiktoken drops the text between a pattern's matches, and then is no guide."""
        return tokenizer.mode != "byte" or bool(reference and reference.decode(ids) == text)

    if reference and expected is not None and usable(expected):
        if ids != expected:
            return Difference("ids", text, ids, reference.name, expected)
        ours, theirs = tokenizer.decode(ids, skip_special=True), reference.decode(ids)
        if ours != theirs:
            return Difference("decoded text", text, ours, reference.name, theirs)
        if (expected := reference.encode_special(text)) is not None and usable(expected):
            found = tokenizer.encode(text, allowed_special="all")
            if found != expected:
                return Difference("ids with special tokens", text, found, reference.name, expected)
        tally.compared += 1
        tally.compared_size += size
        tally.seconds += middle - start
        tally.reference_seconds += end - middle
    try:
        loss = _round_trip(tokenizer, text, ids)
    except AssertionError:
        back = tokenizer.decode(ids) if isinstance(text, str) else tokenizer.decode_bytes(ids)
        return Difference("round trip", text, back, "expected", text)
    tally.texts += 1
    tally.size += size
    tally.tokens += len(ids)
    tally.losses.update([loss] if loss else [])
    return None


def _round_trip(tokenizer: Tokenizer, text: Text, ids: list[int]) -> str | None:
    if isinstance(text, str):
        return check_round_trip(tokenizer, text)
    if tokenizer.decode_bytes(ids) == text:
        return None
    cause = check_round_trip(tokenizer, text.decode(errors="replace"))
    if tokenizer.mode == "byte" and cause is None:
        raise AssertionError("a byte model keeps any bytes")
    return cause or "invalid UTF-8"


def _shrink(smallest: Difference, check: Callable[[Text], Difference | None]) -> Difference:
    """Cut out ever smaller stretches of the text for as long as the same difference stays."""
    deadline = perf_counter() + _SHRINK_SECONDS
    step = len(smallest.text)
    while step:
        before, at = len(smallest.text), 0
        while at < len(smallest.text) and perf_counter() < deadline:
            text: Any = smallest.text
            found = check(text[:at] + text[at + step :])
            if found and found.what == smallest.what:
                smallest = found
            else:
                at += step
        if len(smallest.text) == before:
            step //= 2
    return smallest
