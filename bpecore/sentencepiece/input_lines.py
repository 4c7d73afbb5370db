"""Training lines, read, skipped and sampled as sentencepiece does. They travel in batches."""

from __future__ import annotations

import random
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, repeat
from typing import Any

from .._util.text import counted
from .._util.warning import warn
from .conventions import next_seed, runtime_errors, utf8

Weighted = list[tuple[bytes, int]]

_BATCH_BYTES = 1 << 18
_BATCH_LINES = 4096
_RESERVED = "▅".encode()
_TSV_LINE = re.compile(rb"([^\t]*)\t[ \r\n\v\f]*\+?0*(\d{1,19})[ \r\n\v\f]*")


def from_files(paths: Sequence[str]) -> Iterator[list[bytes]]:
    """Split at LF only, so that CR and a byte order mark stay in the text."""
    unended = b""
    for number, path in enumerate(paths, 1):
        with runtime_errors(), open(path, "rb") as file:
            if not file.peek(1) and number < len(paths):
                yield [unended]  # sentencepiece's reader keeps its last line over an empty file
            while chunk := file.read(_BATCH_BYTES):
                lines = (chunk + file.readline()).split(b"\n")
                unended = lines[-1]
                yield lines if unended else lines[:-1]


def from_iterator(sentences: Iterable[str | bytes]) -> Iterator[list[bytes]]:
    if isinstance(sentences, str | bytes):
        raise TypeError("sentence_iterator must yield sentences, not be one")
    remaining = iter(sentences)
    while batch := list(islice(remaining, _BATCH_LINES)):
        try:
            yield [utf8(sentence).rstrip(b"\r\n") for sentence in batch]
        except TypeError as error:
            raise ValueError(f"sentence_iterator: {error}") from None


def accepted(batches: Iterable[list[bytes]], option: Callable[[str], Any]) -> Iterator[Weighted]:
    """Yield the lines that training uses, each with its weight. At the end, warn of the others."""
    longest, limit = option("max_sentence_length"), option("input_sentence_size")
    is_tsv = option("input_format") == "tsv"
    too_long = with_reserved = 0

    def usable() -> Iterator[tuple[bytes, int]]:
        nonlocal too_long, with_reserved
        for lines in batches:
            for line, weight in map(_weigh, lines) if is_tsv else zip(lines, repeat(1)):
                if len(line) > longest:
                    too_long += 1
                elif _RESERVED in line:
                    with_reserved += 1
                elif line:
                    yield line, weight

    stream = usable()
    if limit:
        first = islice(stream, min(limit, sys.maxsize))
        stream = _sample(list(first), stream) if option("shuffle_input_sentence") else first
    while batch := list(islice(stream, _BATCH_LINES)):
        yield batch
    if too_long:
        warn(
            f"training skipped {counted(too_long, 'line')} of over {longest} bytes, as "
            "sentencepiece does: raise max_sentence_length to learn from them"
        )
    if with_reserved:
        warn(
            f"training skipped {counted(with_reserved, 'line')} with U+2585, as sentencepiece does"
        )


def _weigh(line: bytes) -> tuple[bytes, int]:
    match = _TSV_LINE.fullmatch(line)
    if not match or not 0 < int(match[2]) < 1 << 63:
        shown = line[:80].decode(errors="replace")
        raise RuntimeError(f"a tsv line is text, one tab and a weight of 1 or more, not {shown!r}")
    return match[1], int(match[2])


def _sample(kept: Weighted, rest: Iterator[tuple[bytes, int]]) -> Iterator[tuple[bytes, int]]:
    """Let each further line replace a kept one, so that all lines have the same chance."""
    chance = random.Random(next_seed())
    for seen, line in enumerate(rest, len(kept) + 1):
        if (slot := chance.randrange(seen)) < len(kept):
            kept[slot] = line
    return iter(kept)
