"""`SentencePieceTrainer`: sentencepiece's options and input around bpecore's trainer."""

from __future__ import annotations

import random
import re
import sys
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, islice, repeat
from typing import Any

from .._native.block import Block
from .._util.text import counted
from .._util.warning import warn
from ..formats.writing import write_vocab_listing
from ..model import Model
from ..storage.atomic import write_atomically
from ..trainer.codepoint import BARRIER, CodepointRecipe
from ..trainer.learning import Effort
from .conventions import BothSpellings, next_seed, runtime_errors, utf8
from .normalizer import bare_normalizer, normalize
from .trainer_flags import Specs, make_specs, split_flags

_BATCH_BYTES = 1 << 18
_BATCH_LINES = 4096
_RESERVED = "▅".encode()
_TSV_LINE = re.compile(rb"([^\t]*)\t[ \r\n\v\f]*\+?0*(\d{1,19})[ \r\n\v\f]*")

_Batch = list[tuple[bytes, int]]  # lines and their weights
_Pretokenizer = Callable[[str], Sequence[str | bytes]]


class SentencePieceTrainer(BothSpellings):
    """Trains Unigram and BPE models with sentencepiece's options."""

    @staticmethod
    def train(arg: str | None = None, logstream: Any = None, **options: Any) -> bool | None:
        """Train a model from keyword options, or from one string of `--name=value` flags.

        It goes to `<model_prefix>.model` and `.vocab`, or to `model_writer`. Nothing is logged.
        """
        if arg is None:
            _train(**options)
            return None
        if not isinstance(arg, str) or options:
            raise TypeError("give the options either as one string of flags or as keywords")
        _run(make_specs(split_flags(arg)))
        return True


def _train(
    sentence_iterator: Iterable[str | bytes] | None = None,
    sentence_reader: Iterable[str | bytes] | None = None,
    model_writer: Any = None,
    normalizer: Any = None,
    pretokenizer: _Pretokenizer | None = None,
    allow_inconsistent_pretokenization: bool = False,
    **options: Any,
) -> None:
    sentences = sentence_reader if sentence_iterator is None else sentence_iterator
    specs = make_specs(options, normalizer)
    _run(specs, sentences, model_writer, pretokenizer, not allow_inconsistent_pretokenization)


def _run(
    specs: Specs,
    sentences: Iterable[str | bytes] | None = None,
    writer: Any = None,
    pretokenizer: _Pretokenizer | None = None,
    consistent: bool = True,
) -> None:
    option = specs.option
    if bool(option("input")) == (sentences is not None):
        raise RuntimeError("give exactly one of input and sentence_iterator")
    if bool(option("model_prefix")) == (writer is not None):
        raise RuntimeError("give exactly one of model_prefix and model_writer")
    if option("input_format") not in ("", "text", "tsv"):
        raise RuntimeError(f"input_format must be text or tsv, not {option('input_format')!r}")
    if pretokenizer and option("pretokenization_delimiter"):
        raise RuntimeError("give only one of pretokenizer and pretokenization_delimiter")
    with runtime_errors():
        counting = recipe = CodepointRecipe(*specs, as_sentencepiece=True)
    read = _file_lines(option("input")) if sentences is None else _iterator_lines(sentences)
    batches = _accepted(read, option)
    if pretokenizer:  # its parts are normalized already
        batches = _pretokenized(batches, specs, recipe.special_ids, pretokenizer, consistent)
        plain = {"add_dummy_prefix": False, "remove_extra_whitespaces": False}
        counting = CodepointRecipe(specs.trainer, plain, as_sentencepiece=True)

    counter = counting.count_spec.counter()
    for batch in batches:
        by_weight = defaultdict(list)
        for line, weight in batch:
            by_weight[weight].append(line)
        for weight, lines in by_weight.items():
            block = Block(b"".join(lines), array("Q", accumulate(map(len, lines))))
            with runtime_errors():
                counter.add(block, 0, weight)  # the order of lines decides nothing
    with runtime_errors():
        model = recipe.learn(counter, Effort(threads=option("num_threads")))
    if writer is not None:
        writer.write(model.to_bytes())
    else:
        _save(model, option("model_prefix"))


def _save(model: Model, prefix: str) -> None:
    with runtime_errors():
        write_atomically(f"{prefix}.model", model.to_bytes())
        write_vocab_listing(model, f"{prefix}.vocab")


def _pretokenized(
    batches: Iterable[_Batch],
    specs: Specs,
    reserved_names: Iterable[str],
    pretokenizer: _Pretokenizer,
    consistent: bool,
) -> Iterator[_Batch]:
    """Show the callback each line as the trainer sees it, and put barriers between its parts."""
    normalizer = bare_normalizer(
        specs.normalizer, suffix=specs.option("treat_whitespace_as_suffix")
    )
    longest_first = sorted(reserved_names, key=len, reverse=True)
    reserved = re.compile("|".join(map(re.escape, longest_first)))

    def split(line: bytes) -> bytes:
        text = reserved.sub(BARRIER, normalize(normalizer, line).decode())
        try:
            parts = [utf8(part) for part in pretokenizer(text)]
        except Exception as error:
            raise RuntimeError(f"the pretokenizer failed on {text!r}: {error!r}") from error
        if consistent and b"".join(parts) != text.encode():
            raise ValueError(
                f"the pretokenizer's parts do not add up to {text!r}; "
                "pass allow_inconsistent_pretokenization=True if that is meant"
            )
        if any(b" " in part for part in parts):
            raise RuntimeError(f"the pretokenizer put a space in {text!r}; write it as ▁")
        return BARRIER.encode().join(parts)

    return ([(split(line), weight) for line, weight in batch] for batch in batches)


# ---- Lines, read, skipped and sampled as sentencepiece does. They travel in batches. ----


def _file_lines(paths: Sequence[str]) -> Iterator[list[bytes]]:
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


def _iterator_lines(sentences: Iterable[str | bytes]) -> Iterator[list[bytes]]:
    if isinstance(sentences, str | bytes):
        raise TypeError("sentence_iterator must yield sentences, not be one")
    remaining = iter(sentences)
    while batch := list(islice(remaining, _BATCH_LINES)):
        try:
            yield [utf8(sentence).rstrip(b"\r\n") for sentence in batch]
        except TypeError as error:
            raise ValueError(f"sentence_iterator: {error}") from None


def _accepted(batches: Iterable[list[bytes]], option: Callable[[str], Any]) -> Iterator[_Batch]:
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


def _sample(kept: _Batch, rest: Iterator[tuple[bytes, int]]) -> Iterator[tuple[bytes, int]]:
    """Let each further line replace a kept one, so that all lines have the same chance."""
    chance = random.Random(next_seed())
    for seen, line in enumerate(rest, len(kept) + 1):
        if (slot := chance.randrange(seen)) < len(kept):
            kept[slot] = line
    return iter(kept)
