"""The `model` object of a Unigram tokenizer.json, which lists each token with its score."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from ...errors import ModelError
from ..reading import check_id, field

_NUMBER = re.compile(r"(-?)(\d+)(?:\.(\d+))?(?:[eE]([-+]?\d+))?")
_MOST_DIGITS = 2**64 - 1  # the largest number that Hugging Face reads a score's digits into
_LARGEST_POWER = 308  # of ten, that a double holds
_LARGEST_SCORE = 3.4e38  # a `.model` also holds each score as a float32
_UNKNOWN_PENALTY = 10  # an unknown character scores this much below the lowest token


class Vocab(NamedTuple):
    names: list[str]
    scores: list[float]
    unknown_id: int


def read_score(text: str) -> float:
    """Read a JSON number as Hugging Face does, which is often one bit off the nearest double.

    It rounds the digits to a double, and then scales that by a power of ten. The last bit decides
    between spellings such as `ii i` and `i ii`, so the ids depend on it.
    """
    whole, _, fraction = text.partition(".")
    if fraction.isdigit() and len(text) <= 20:  # the usual score: no exponent, 19 digits at most
        return float(int(whole + fraction)) / float(10 ** len(fraction))
    match = _NUMBER.fullmatch(text)
    if match is None or len(text) > _LARGEST_POWER:
        return float(text)
    sign, whole, fraction, power = match.groups("")
    digits, exponent = int(whole + fraction), int(power or 0) - len(fraction)
    while digits > _MOST_DIGITS:
        digits, exponent = digits // 10, exponent + 1
    if abs(exponent) > _LARGEST_POWER:
        return float(text)
    scale = float(10 ** abs(exponent))
    size = float(digits) * scale if exponent >= 0 else float(digits) / scale
    return -size if sign else size


def is_unigram(model: dict[str, Any]) -> bool:
    """Older files, such as T5's and XLM-R's, do not state their model's type."""
    return model.get("type") in ("Unigram", None) and type(model.get("vocab")) is list


def read_vocab(model: dict[str, Any]) -> Vocab:
    names, scores = [], []
    for entry in field(model, "vocab", list):
        match entry:
            case [str(name), float(score) | int(score)] if abs(score) <= _LARGEST_SCORE:
                names.append(name)
                scores.append(float(score))
            case _:
                raise ModelError(
                    f"the vocab's entry {entry!r:.80} is not a token and a finite score"
                )
    if model.get("unk_id") is None:
        raise ModelError(
            "a Unigram model with no unk_id is not supported, since it fails on the characters "
            'that it lacks: add a token such as "<unk>" to its vocab, and give its id as unk_id'
        )
    unknown_id = check_id(model["unk_id"], "unk_id")
    if unknown_id >= len(names):
        raise ModelError(f"unk_id is {unknown_id}, but the vocab has only {len(names)} tokens")
    if min(scores) > _UNKNOWN_PENALTY:  # then unknown characters can outscore a token
        raise ModelError("the scores are not supported: all are above 10, so none is a logarithm")
    return Vocab(names, scores, unknown_id)
