"""The options of `train`: which belong where, their checks, and the recipe that they make."""

from __future__ import annotations

import difflib
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from .. import corpus
from .._native.words import PIECE_OPTIONS
from .._util.arguments import whole_number
from ..model import Model, file_schema
from ..model.configuration import with_plain_class
from ..model.step_types import NORMAL_FORMS
from ..model.tokens import Draft
from ..steps import normalization, pattern_names
from .byte import GrowthRecipe, bytes_alone
from .codepoint import NO_SPACE_RULES, CodepointRecipe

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
_UNIGRAM_OPTIONS = ("seed_sentencepiece_size", "num_sub_iterations", "shrinking_factor")
_TRAINER_OPTIONS = (
    *_GROWTH_OPTIONS,
    *("treat_whitespace_as_suffix", "byte_fallback", "auto_character_coverage"),
    *("control_symbols", "user_defined_symbols", "unk_surface"),
    *_UNIGRAM_OPTIONS,
    *(f"{role}_{what}" for role in ("unk", "bos", "eos", "pad") for what in ("id", "piece")),
)
_NORMALIZER_FLAGS = ("add_dummy_prefix", "remove_extra_whitespaces")
_RULE_OPTIONS = ("normalization_rule_name", "normalization_rule_tsv", "denormalization_rule_tsv")
CODEPOINT_OPTIONS = (*_TRAINER_OPTIONS, *_NORMALIZER_FLAGS, *_RULE_OPTIONS)
BYTE_OPTIONS = ("pattern", "normalization", "max_token_length", "user_defined_symbols")
ROLES = ("bos_token", "eos_token", "pad_token")
_OPTIONS_WITH_BASE = (*_GROWTH_OPTIONS, "pattern", "max_token_length", "user_defined_symbols")
_COMMON_OPTIONS = (
    "algorithm",
    "threads",
    "special_tokens",
    "balance",
    "max_bytes",
    "min_frequency",
    *ROLES,
)


def make_recipe(
    mode: str,
    algorithm: str,
    base: Model | None,
    vocab_size: int,
    special_tokens: Iterable[str],
    roles: Mapping[str, str],
    hard_vocab_limit: bool,
    options: dict[str, Any],
) -> GrowthRecipe | CodepointRecipe:
    """Check the options. A token that `roles` names becomes a special token, if it is new."""
    vocab_size = _typed("vocab_size", vocab_size)
    specials = _names("special_tokens", special_tokens)
    _check_names(options, mode, algorithm, base is not None)
    for name in ("control_symbols", "user_defined_symbols"):
        if name in options:  # it may be a generator, which can be read only once
            options[name] = _names(name, options[name])
    for role, name in roles.items():
        if not isinstance(name, str) or not name:
            raise ValueError(f"{role} must be the text of a token, not {name!r:.60}")
    unlisted = [name for name in dict.fromkeys(roles.values()) if name not in specials]
    if base is None and mode == "codepoint":
        reserved = [options.get("unk_piece", "<unk>"), *options.get("control_symbols", ())]
        specials += [name for name in unlisted if name not in reserved]
        return _codepoint_recipe(algorithm, vocab_size, specials, hard_vocab_limit, options)

    symbols = options.pop("user_defined_symbols", [])
    if mode == "byte":
        first, settings = _first_byte_model(base, options), {}
        if options.get("max_token_length") is not None:
            longest = whole_number("max_token_length", options["max_token_length"], 1)
            settings = {"max_token_length": longest}
    else:
        assert base is not None
        first, settings = base, _inherited(base) | {n: _typed(n, v) for n, v in options.items()}
    specials += [name for name in unlisted if Draft(first).find(name) is None]
    if both := set(symbols).intersection(specials):
        raise ValueError(f"{min(both)!r} is both a special token and in user_defined_symbols")
    return GrowthRecipe(first, vocab_size, specials, symbols, hard_vocab_limit, settings)


def _check_names(options: Iterable[str], mode: str, algorithm: str, has_base: bool) -> None:
    options_of = {"byte": BYTE_OPTIONS, "codepoint": CODEPOINT_OPTIONS}
    other_mode = "codepoint" if mode == "byte" else "byte"
    for name in options:
        if name in _UNIGRAM_OPTIONS and algorithm != "unigram":
            raise ValueError(f'{name} is an option of algorithm="unigram"')
        if name in options_of[mode]:
            if has_base and name not in _OPTIONS_WITH_BASE:
                raise ValueError(f"{name} cannot be given with base: the base model's own is kept")
        elif name in options_of[other_mode]:
            raise ValueError(f'{name} is an option of mode="{other_mode}", not of mode="{mode}"')
        else:
            known = [*CODEPOINT_OPTIONS, *BYTE_OPTIONS, *corpus.OPTIONS, *_COMMON_OPTIONS]
            near = difflib.get_close_matches(name, known, 1, 0.7)
            hint = f": did you mean {near[0]}?" if near else ""
            raise ValueError(f"train has no option {name}{hint}")


def _first_byte_model(base: Model | None, options: Mapping[str, Any]) -> Model:
    if base is not None:
        patterns = (
            pattern_names.resolve(options["pattern"]) if "pattern" in options else base.patterns
        )
        if tuple(patterns) == tuple(base.patterns):
            return base
        return with_plain_class(replace(base, patterns=patterns))
    first = bytes_alone(pattern_names.resolve(options.get("pattern", "llama3")))
    form = options.get("normalization")
    if form is None:
        return first
    if form not in NORMAL_FORMS:
        raise ValueError(
            f"normalization must be one of {', '.join(NORMAL_FORMS)}, not {form!r:.60}"
        )
    return replace(first, normalizers=(form,))


def check_special_ids(asked: Iterable[str], ids: Mapping[str, int]) -> None:
    """Training places special tokens itself, so a mapping's ids can only confirm its choice."""
    if not isinstance(asked, Mapping):
        return
    for name, wanted in asked.items():
        if ids.get(name) != wanted:
            raise ValueError(
                f"training gives {name!r} id {ids.get(name)}, not {wanted!r}: pass special_tokens "
                "as a list, or choose the ids afterwards with with_special_tokens"
            )


def _refuse_unused_options(options: Mapping[str, Any], recipe: CodepointRecipe) -> None:
    if options.get("auto_character_coverage") and "character_coverage" in options:
        raise ValueError("pass character_coverage or auto_character_coverage=True, not both")
    for role in ("unk", "bos", "eos", "pad"):
        name = options.get(f"{role}_piece")
        if name is not None and name not in recipe.special_ids:
            raise ValueError(f"{role}_piece needs {role}_id, which is -1: give {name!r} an id")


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
    field = file_schema.TRAINER.get(name) or file_schema.NORMALIZER[name]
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
    """Return the options for growing a base: its own if it records its training, else LLaMA's."""
    own = {name: base.option(name) for name in _GROWTH_OPTIONS}
    if "vocab_size" not in base.trainer_spec:
        own |= _LLAMA
    return own | {"character_coverage": _LLAMA["character_coverage"], "required_chars": ""}


def _codepoint_recipe(
    algorithm: str,
    vocab_size: int,
    specials: list[str],
    hard_vocab_limit: bool,
    options: Mapping[str, Any],
) -> CodepointRecipe:
    trainer = _LLAMA | {n: _typed(n, options[n]) for n in _TRAINER_OPTIONS if n in options}
    trainer |= {"model_type": file_schema.MODEL_TYPES[algorithm], "vocab_size": vocab_size}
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
        denormalizer = _rules({"normalization_rule_tsv": path}) | NO_SPACE_RULES
    recipe = CodepointRecipe(spec, normalizer, denormalizer)
    _refuse_unused_options(options, recipe)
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
