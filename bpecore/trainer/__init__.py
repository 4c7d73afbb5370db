"""Training a tokenizer: checks the options, has the corpus counted, and follows a recipe."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from .. import corpus
from .._native._words import PIECE_OPTIONS
from .._util._arguments import switch
from .._util._imports import import_on_use
from .._util._public import public
from .._util._warn import warn
from ..model import Kind, Model, _schema
from ..steps import _patterns
from ..tokenizer import Tokenizer
from ..tokenizer._internal import model_of
from . import _counting
from ._byte import GrowthRecipe, bytes_alone
from ._codepoint import CodepointRecipe
from ._learning import Learned

if TYPE_CHECKING:
    import difflib
    from concurrent import futures

    from ..steps import normalization
else:
    import_on_use(globals(), "difflib", "concurrent.futures", "..steps.normalization")

_LLAMA = {
    "character_coverage": 0.99995,
    "byte_fallback": True,
    "split_digits": True,
    "allow_whitespace_only_pieces": True,
}
# Where codepoint mode's defaults are not sentencepiece's.
CODEPOINT_DEFAULTS = _LLAMA | {
    "remove_extra_whitespaces": False,
    "normalization_rule_name": "identity",
}
_GROWTH_OPTIONS = (
    "character_coverage",
    "required_chars",
    "pretokenization_delimiter",
    *(name for name in PIECE_OPTIONS if name != "treat_whitespace_as_suffix"),
)
_TRAINER_OPTIONS = (
    *_GROWTH_OPTIONS,
    *("treat_whitespace_as_suffix", "byte_fallback", "auto_character_coverage"),
    *("control_symbols", "user_defined_symbols", "unk_surface"),
    *(f"{role}_{what}" for role in ("unk", "bos", "eos", "pad") for what in ("id", "piece")),
)
_NORMALIZER_FLAGS = ("add_dummy_prefix", "remove_extra_whitespaces")
_RULE_OPTIONS = ("normalization_rule_name", "normalization_rule_tsv", "denormalization_rule_tsv")
CODEPOINT_OPTIONS = (*_TRAINER_OPTIONS, *_NORMALIZER_FLAGS, *_RULE_OPTIONS)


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
def train(
    files: corpus.Files = (),
    *,
    texts: Iterable[str | bytes] | None = None,
    counts: Mapping[str, int] | Mapping[bytes, int] | None = None,
    vocab_size: int,
    mode: Literal["codepoint", "byte"] | None = None,
    special_tokens: Iterable[str] = (),
    base: Tokenizer | None = None,
    hard_vocab_limit: bool = True,
    threads: int | None = None,
    executor: futures.Executor | None = None,
    progress: bool = False,
    on_merge: Callable[[Merge], object] | None = None,
    **options: Any,
) -> Tokenizer:
    """Learn a tokenizer of `vocab_size` tokens from `files`, `texts` or `counts` (text to weight).

    `mode` is "codepoint" (the default, with LLaMA's options) or "byte" (with `pattern`). `base` is
    a tokenizer to add tokens to, and then sets the mode. `on_merge` is called with each `Merge` in
    order, once ids are settled. docs/training.md lists the other options.

    >>> train(texts=["abab"], vocab_size=258, mode="byte").merges
    [(97, 98), (256, 256)]
    """
    if base is not None and not isinstance(base, Tokenizer):
        raise ValueError(f"base must be a Tokenizer, not {base!r:.60}: open it with bpecore.load")
    if mode is None:
        mode = base.mode if base else "codepoint"
    if mode not in ("codepoint", "byte"):
        raise ValueError(f'mode must be "codepoint" or "byte", not {mode!r}')
    if base and mode != base.mode:
        raise ValueError(f"base is a {base.mode} model, so mode cannot be {mode!r}")
    if on_merge is not None and not callable(on_merge):
        raise TypeError(
            f"on_merge must be a function, such as a list's append, not {on_merge!r:.60}"
        )
    hard_vocab_limit = switch("hard_vocab_limit", hard_vocab_limit)
    vocab_size = _typed("vocab_size", vocab_size)
    specials = _names("special_tokens", special_tokens)
    given = {name: options.pop(name) for name in corpus.OPTIONS if name in options}
    reading = corpus.Reading(**given, default_document=corpus.default_document(mode))
    _check_names(options, mode, base is not None)

    recipe: GrowthRecipe | CodepointRecipe
    if base:
        settings = _inherited(model_of(base)) | {n: _typed(n, v) for n, v in options.items()}
        recipe = GrowthRecipe(model_of(base), vocab_size, specials, hard_vocab_limit, settings)
    elif mode == "byte":
        first = bytes_alone(_patterns.resolve(options.get("pattern", "cl100k")))
        recipe = GrowthRecipe(first, vocab_size, specials, hard_vocab_limit, {})
    else:
        recipe = _codepoint_recipe(vocab_size, specials, hard_vocab_limit, options)
    _check_special_ids(special_tokens, recipe.special_ids)

    counter = _counting.count_words(
        recipe.count_spec,
        files=files,
        texts=texts,
        counts=counts,
        reading=reading,
        threads=threads,
        executor=executor,
        progress=progress,
    )
    model = recipe.learn(counter, progress=progress)
    del counter
    if not base:  # how the size was reached is not part of the model
        spec = {name: v for name, v in model.trainer_spec.items() if name != "hard_vocab_limit"}
        model = dataclasses.replace(model, trainer_spec=spec)
    tokenizer = Tokenizer(model.to_bytes())
    _check_special_ids(special_tokens, tokenizer.special_tokens)  # it may have stopped early
    if on_merge is not None:
        _report(tokenizer, model, recipe.merges, on_merge)
    return tokenizer


def _check_names(options: Iterable[str], mode: str, has_base: bool) -> None:
    for name in options:
        if name == "pattern":
            home = "byte"
        elif name in CODEPOINT_OPTIONS:
            home = "codepoint"
        else:
            known = [*CODEPOINT_OPTIONS, *corpus.OPTIONS, "pattern", "threads", "special_tokens"]
            near = difflib.get_close_matches(name, known, 1, 0.7)
            hint = f": did you mean {near[0]}?" if near else ""
            raise ValueError(f"train has no option {name}{hint}")
        if home != mode:
            raise ValueError(f'{name} is an option of mode="{home}", not of mode="{mode}"')
        if has_base and name not in _GROWTH_OPTIONS:
            raise ValueError(f"{name} cannot be given with base, which has settled it")


def _check_special_ids(asked: Iterable[str], ids: Mapping[str, int]) -> None:
    """Training places special tokens itself, so a mapping's ids can only confirm its choice."""
    if not isinstance(asked, Mapping):
        return
    for name, wanted in asked.items():
        if ids.get(name) != wanted:
            raise ValueError(
                f"training gives {name!r} id {ids.get(name)}, not {wanted!r}: pass special_tokens "
                "as a list, or choose the ids afterwards with with_special_tokens"
            )


def _warn_of_idle_options(options: Mapping[str, Any], recipe: CodepointRecipe) -> None:
    if options.get("auto_character_coverage") and "character_coverage" in options:
        warn("character_coverage has no effect with auto_character_coverage=True")
    for role in ("unk", "bos", "eos", "pad"):
        name = options.get(f"{role}_piece")
        if name is not None and name not in recipe.special_ids:
            warn(f"{role}_piece has no effect while {role}_id is -1: give {name!r} an id")


def _names(option: str, given: Iterable[str]) -> list[str]:
    if isinstance(given, str | bytes):
        raise ValueError(f"{option} must be a list of names: write [{given!r}]")
    names = sorted(given) if isinstance(given, set | frozenset) else list(given or ())
    seen = set()
    for name in names:
        if not isinstance(name, str) or not name or name in seen:
            raise ValueError(
                f"{option} must be distinct strings that are not empty, but has {name!r}"
            )
        seen.add(name)
    return names


def _typed(name: str, value: Any) -> Any:
    """Check an option against the type of its field."""
    field = _schema.TRAINER.get(name) or _schema.NORMALIZER[name]
    if field.repeated:
        return _names(name, value)
    fits = {
        bool: value in (True, False),
        int: hasattr(value, "__index__") and not isinstance(value, bool),
        float: hasattr(value, "__float__") and not isinstance(value, bool),
        str: isinstance(value, str),
    }
    if not fits[field.type]:
        raise ValueError(f"{name} must be of type {field.type.__name__}, not {value!r}")
    return field.type(value)


def _inherited(base: Model) -> dict[str, Any]:
    """A base that sentencepiece's trainer or ours made knows its split rules; else take LLaMA's."""
    own = {name: base.option(name) for name in _GROWTH_OPTIONS}
    if "vocab_size" not in base.trainer_spec:
        own |= _LLAMA
    return own | {"character_coverage": _LLAMA["character_coverage"], "required_chars": ""}


def _codepoint_recipe(
    vocab_size: int, specials: list[str], hard_vocab_limit: bool, options: Mapping[str, Any]
) -> CodepointRecipe:
    trainer = _LLAMA | {n: _typed(n, options[n]) for n in _TRAINER_OPTIONS if n in options}
    trainer |= {"model_type": _schema.MODEL_TYPES["bpe"], "vocab_size": vocab_size}
    symbols: Any = trainer.pop("control_symbols", [])
    spec: dict[str, Any] = {
        **trainer,
        "hard_vocab_limit": hard_vocab_limit,
        "control_symbols": [*symbols, *specials],
    }
    normalizer = {"remove_extra_whitespaces": False, **_rules(options)}
    normalizer |= {n: _typed(n, options[n]) for n in _NORMALIZER_FLAGS if n in options}
    denormalizer = None
    if path := options.get("denormalization_rule_tsv"):
        off = dict.fromkeys((*_NORMALIZER_FLAGS, "escape_whitespaces"), False)
        denormalizer = _rules({"normalization_rule_tsv": path}) | off
    recipe = CodepointRecipe(spec, normalizer, denormalizer)
    _warn_of_idle_options(options, recipe)
    return recipe


def _rules(options: Mapping[str, Any]) -> dict[str, Any]:
    name, path = options.get("normalization_rule_name"), options.get("normalization_rule_tsv")
    if not path and name in (None, "identity"):
        return {"name": "identity", "precompiled_charsmap": b""}
    if not path:
        return {"name": name, "precompiled_charsmap": normalization.builtin_charsmap(str(name))}
    if name is not None:
        raise ValueError("pass normalization_rule_name or normalization_rule_tsv, not both")
    charsmap = normalization.charsmap_from_tsv(os.fspath(path))
    return {"name": "user_defined", "precompiled_charsmap": charsmap}


def _report(
    tokenizer: Tokenizer, model: Model, merges: Sequence[Learned], tell: Callable[[Merge], object]
) -> None:
    ids = {token: i for i, token in enumerate(model.tokens) if model.kinds[i] == Kind.NORMAL}
    for merge in merges:
        made, left, right = ids[merge.token], ids[merge.left], ids[merge.right]
        tell(Merge(made, left, right, tokenizer.id_to_token(made), merge.occurrences, merge.length))
