"""Checks a tokenizer against itself and against its reference library, text by text."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple

from .._util import require
from ..tokenizer import Tokenizer
from .references import Reference, Text
from .round_trip import check_round_trip, texts

_SHRINK_SECONDS = 10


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

    expected_special = reference.encode_special(text) if reference else None
    if reference and expected is not None:
        if ids != expected:
            return Difference("ids", text, ids, reference.name, expected)
        ours, theirs = tokenizer.decode(ids), reference.decode(ids)
        if ours != theirs:
            return Difference("decoded text", text, ours, reference.name, theirs)
    if reference and expected_special is not None:
        found = tokenizer.encode(text, allowed_special="all")
        if found != expected_special:
            what = "ids with special tokens"
            return Difference(what, text, found, reference.name, expected_special)
    if expected is not None or expected_special is not None:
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
