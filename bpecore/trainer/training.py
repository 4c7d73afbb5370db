"""`train`: check the options, count the corpus's words, and learn a model from the counts.

The options become a *recipe*, which says how to count and then learns from the result. byte.py has
the recipe that adds merges to a model, and codepoint.py the one that makes a SentencePiece model.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, Literal, NamedTuple

from .. import corpus
from .._util import public
from .._util.arguments import switch, whole_number
from .._util.threads import thread_count
from ..model import Model
from ..model.configuration import role_id, with_config
from ..tokenizer import Tokenizer
from ..tokenizer.internal import model_of
from . import counting, train_options
from .learning import Effort, Learned


@public
class Merge(NamedTuple):
    """One step of training: tokens `left` and `right` make `id`, which is spelled `token`."""

    id: int
    left: int
    right: int
    token: str
    count: int  # type: ignore[assignment]  # how often the pair occurred
    length: int  # of the corpus, in tokens, after this merge


@public
class Source(NamedTuple):
    """What one source of a mix gave to training, and how well the result serves it."""

    name: str
    size: int  # of its text, in bytes
    sampled: int  # the bytes that were counted
    share: float  # of all counted text, by weight
    bytes_per_token: float  # on an even sample of about a megabyte


@public
def train(
    files: corpus.Files | counting.WeightedFiles = (),
    *,
    texts: Iterable[str | bytes] | None = None,
    counts: Mapping[str, int] | Mapping[bytes, int] | None = None,
    vocab_size: int,
    mode: Literal["codepoint", "byte"] | None = None,
    algorithm: Literal["bpe", "unigram"] = "bpe",
    balance: bool = False,
    max_bytes: int | None = None,
    min_frequency: int = 0,
    special_tokens: Iterable[str] = (),
    bos_token: str | None = None,
    eos_token: str | None = None,
    pad_token: str | None = None,
    base: Tokenizer | None = None,
    hard_vocab_limit: bool = True,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
    on_merge: Callable[[Merge], object] | None = None,
    on_source: Callable[[Source], object] | None = None,
    **options: Any,
) -> Tokenizer:
    """Learn a tokenizer of `vocab_size` tokens from `files`, `texts` or `counts` (text to weight).

    `files` may map each source to a weight, which multiplies its counts or, with `balance`, is its
    share of the text. `max_bytes` takes an even sample of each source. `mode` is "codepoint" (the
    default, with LLaMA's options) or "byte" (with `pattern`). `algorithm="unigram"` needs codepoint
    mode. `base` is a BPE tokenizer to add tokens to, and then sets the mode. At the end, `on_merge`
    is called with each `Merge` in order, and `on_source` with each `Source`.
    docs/guides/training.md lists the other options.

    >>> train(texts=["abab"], vocab_size=258, mode="byte").merges
    [(97, 98), (256, 256)]
    """
    mode = _checked_mode(mode, base)
    _check_algorithm(algorithm, mode, base, on_merge)
    for name, callback in {"on_merge": on_merge, "on_source": on_source}.items():
        if callback is not None and not callable(callback):
            raise TypeError(
                f"{name} must be a function, such as a list's append, not {callback!r:.60}"
            )
    hard_vocab_limit = switch("hard_vocab_limit", hard_vocab_limit)
    min_frequency = whole_number("min_frequency", min_frequency, 0)
    if max_bytes is not None:
        max_bytes = whole_number("max_bytes", max_bytes, 1)
    named = zip(train_options.ROLES, (bos_token, eos_token, pad_token), strict=True)
    roles = {role: name for role, name in named if name is not None}
    given = {name: options.pop(name) for name in corpus.OPTIONS if name in options}
    reading = corpus.Reading(**given, default_document=corpus.default_document(mode))
    start = None if base is None else model_of(base)
    recipe = train_options.make_recipe(
        mode, algorithm, start, vocab_size, special_tokens, roles, hard_vocab_limit, options
    )
    train_options.check_special_ids(special_tokens, recipe.special_ids)

    words, unit, ingredients = counting.count_words(
        recipe.count_spec,
        files=files,
        texts=texts,
        counts=counts,
        mix=counting.Mix(switch("balance", balance), max_bytes, on_source is not None),
        reading=reading,
        threads=threads,
        executor=executor,
        progress=progress,
    )
    model = recipe.learn(words, Effort(min_frequency, unit, thread_count(threads), progress))
    del words
    model = _finished(model, start, roles)
    tokenizer = Tokenizer(model.to_bytes())
    train_options.check_special_ids(special_tokens, tokenizer.special_tokens)  # if it stopped early
    if on_merge is not None:
        for merge in _merges(tokenizer, model, recipe.merges, unit):
            on_merge(merge)
    if on_source is not None:
        for ingredient in ingredients:
            on_source(_source_report(ingredient, tokenizer))
    return tokenizer


def _checked_mode(
    mode: Literal["codepoint", "byte"] | None, base: Tokenizer | None
) -> Literal["codepoint", "byte"]:
    if base is not None and not isinstance(base, Tokenizer):
        raise ValueError(f"base must be a Tokenizer, not {base!r:.60}: open it with bpecore.load")
    if mode is None:
        mode = base.mode if base else "codepoint"
    if mode not in ("codepoint", "byte"):
        raise ValueError(f'mode must be "codepoint" or "byte", not {mode!r}')
    if base and mode != base.mode:
        raise ValueError(f"base is a {base.mode} model, so mode cannot be {mode!r}")
    return mode


def _check_algorithm(algorithm: str, mode: str, base: Tokenizer | None, on_merge: object) -> None:
    if algorithm not in ("bpe", "unigram"):
        raise ValueError(f'algorithm must be "bpe" or "unigram", not {algorithm!r:.60}')
    if base:
        model_of(base).require_merges("train(base=...)")
    if algorithm == "bpe":
        return
    if base:
        raise ValueError('algorithm="unigram" learns a whole vocabulary, so it takes no base')
    if mode != "codepoint":
        raise ValueError('algorithm="unigram" needs mode="codepoint"')
    if on_merge is not None:
        raise ValueError('algorithm="unigram" makes no merges, so it has none to report')


def _finished(model: Model, base: Model | None, roles: Mapping[str, str]) -> Model:
    if base is None:  # how the size was reached is not part of the model
        spec = {name: v for name, v in model.trainer_spec.items() if name != "hard_vocab_limit"}
        model = dataclasses.replace(model, trainer_spec=spec)
    if not roles:
        return model
    # Once one role is named, no other is guessed from the spelling of a new token.
    model = dataclasses.replace(
        model, bos_id=base.bos_id if base else None, eos_id=base.eos_id if base else None
    )
    absent = [role for role in ("bos_token", "eos_token") if role_id(model, role) is None]
    return with_config(model, {**dict.fromkeys(absent), **roles})


def _merges(
    tokenizer: Tokenizer, model: Model, merges: Sequence[Learned], unit: int
) -> Iterable[Merge]:
    ids = model.normal_ids()
    for merge in merges:
        made, left, right = ids[merge.token], ids[merge.left], ids[merge.right]
        count, length = merge.occurrences // unit, merge.length // unit
        yield Merge(made, left, right, tokenizer.id_to_token(made), count, length)


def _source_report(ingredient: counting.Ingredient, tokenizer: Tokenizer) -> Source:
    name, size, sampled, share, excerpt = ingredient
    tokens = len(tokenizer.encode_batch(excerpt, allowed_special="all", threads=1).ids)
    return Source(name, size, sampled, share, sum(map(len, excerpt)) / max(tokens, 1))
