"""`SentencePieceTrainer`: sentencepiece's options and input around bpecore's trainer."""

from __future__ import annotations

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

from .._native.block import Block
from ..formats import vocab
from ..model import Model, file_schema
from ..storage.atomic import write_atomically
from ..trainer.codepoint import CodepointRecipe
from ..trainer.learning import Effort
from . import input_lines
from .conventions import BothSpellings, runtime_errors, utf8
from .normalizer import bare_normalizer, normalize
from .trainer_flags import Specs, make_specs, split_flags

_BARRIER = "\x1f"  # no piece may span it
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
    def option(name: str) -> Any:
        return specs.trainer.get(name, file_schema.TRAINER[name].default)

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
    read = (
        input_lines.from_files(option("input"))
        if sentences is None
        else input_lines.from_iterator(sentences)
    )
    batches = input_lines.accepted(read, option)
    if pretokenizer:  # its parts are normalized already
        batches = _pretokenized(batches, specs, option, pretokenizer, consistent)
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
        vocab.write(model, f"{prefix}.vocab")


def _pretokenized(
    batches: Iterable[input_lines.Weighted],
    specs: Specs,
    option: Callable[[str], Any],
    pretokenizer: _Pretokenizer,
    consistent: bool,
) -> Iterator[input_lines.Weighted]:
    """Show the callback each line as the trainer sees it, and put barriers between its parts."""
    normalizer = bare_normalizer(specs.normalizer, suffix=option("treat_whitespace_as_suffix"))
    names = [option(f"{n}_piece") for n in ("unk", "bos", "eos", "pad") if option(f"{n}_id") >= 0]
    names += [*option("control_symbols"), *option("user_defined_symbols")]
    names += [f"<0x{byte:02X}>" for byte in range(256) if option("byte_fallback")]
    reserved = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))

    def split(line: bytes) -> bytes:
        text = reserved.sub(_BARRIER, normalize(normalizer, line).decode())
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
        return _BARRIER.encode().join(parts)

    return ([(split(line), weight) for line, weight in batch] for batch in batches)
