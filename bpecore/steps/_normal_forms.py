"""Unicode's normal forms as Hugging Face computes them, which is with the data of Unicode 9.

A character's normalization never changes once it is assigned. So any newer data gives the same
result, provided that the characters added since are left alone and nothing moves across them.
"""

from __future__ import annotations

import re
import unicodedata
from itertools import groupby
from typing import Literal

Form = Literal["NFC", "NFD", "NFKC", "NFKD"]

# Ranges in which only characters from Unicode 10 to 18 take part in normalization.
# `python tests/steps/test_normal_forms.py` prints them.
_NEWER_RANGES = """
    558-558 58B-58C 5C8-5C9 7FD-7FD 897-8D3 9FE-9FE C3C-C3C D3B-D3C EBA-EBA 1715-1715 1ABF-1AF0
    1DF6-1DFA 209D-209F 32FF-32FF A7F1-A7F4 A82C-A82C AB69-AB69 105C9-107BF 10D24-10F85 11070-11070
    1133B-1133B 11382-113D0 1145E-1145E 11839-11A99 11D42-11F42 1611E-1612F 16D63-16FF1 1B123-1B126
    1CCD6-1D128 1D250-1D281 1D6A6-1D6A6 1DF95-1DFFF 1E030-1E6F5 1F16C-1F16C 1FBF0-1FBF9
"""
_NEWER = re.compile(
    "([" + re.sub(r"\s*(\w+)\s*", lambda number: chr(int(number[1], 16)), _NEWER_RANGES) + "]+)"
)
_MANY_MARKS = re.compile(r"(?:[^\w\0-\u02ff]|[\uff9e\uff9f]){64,}")
_NOT_ASCII = re.compile(r"[\0-\x7f]?[^\0-\x7f]+")  # with the letter that a mark may join


def normalize(form: Form, text: str) -> str:
    if unicodedata.is_normalized(form, text):
        return text
    parts = _NEWER.split(text)
    parts[::2] = [unicodedata.normalize(form, _sort_marks(form, part)) for part in parts[::2]]
    return "".join(parts)


def _sort_marks(form: Form, text: str) -> str:
    """Put long runs of marks in order, which `unicodedata` would do in quadratic time."""
    apart: Form = "NFKD" if "K" in form else "NFD"

    def in_order(run: re.Match[str]) -> str:
        chars = "".join(unicodedata.normalize(apart, char) for char in run[0])
        groups = groupby(chars, lambda char: unicodedata.combining(char) > 0)
        return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)

    return _MANY_MARKS.sub(in_order, text)


def byte_size(text: str) -> int:
    return len(text.encode("utf-8", "surrogateescape"))


def origins(form: Form, text: str) -> list[int]:
    """For each byte of the normal form, and for its end, give the offset in `text`'s bytes.

    The bytes of a character that changed, with its marks, all come from that character's start.
    """
    table: list[int] = []
    at = done = 0
    for run in _NOT_ASCII.finditer(text):
        for cluster in [text[done : run.start()], *_clusters(form, run[0])]:
            normal, size = normalize(form, cluster), byte_size(cluster)
            table += range(at, at + size) if normal == cluster else [at] * byte_size(normal)
            at += size
        done = run.end()
    return [*table, *range(at, at + len(text) - done + 1)]


def _clusters(form: Form, text: str) -> list[str]:
    """Cut `text` into the shortest parts that normalize on their own."""
    clusters, start = [], 0
    for at in range(1, len(text)):
        char = text[at]
        if not unicodedata.combining(unicodedata.normalize("NFKD", char)[0]):
            before = text[start:at]
            if normalize(form, before + char) == normalize(form, before) + normalize(form, char):
                clusters.append(before)
                start = at
    return [*clusters, text[start:]]
