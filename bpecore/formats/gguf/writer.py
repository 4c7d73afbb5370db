"""Writing a GGUF file that holds a vocabulary and no weights.

A model is refused if llama.cpp would give other ids for ordinary text. Where only a kind of text
that can be named gets other ids, a warning names it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._util.warning import warn
from ...errors import ModelError
from ...model import Added, Joining, Kind, Model, Prefix, configuration, plain_patterns
from ...model.draft import SPACE, Draft, ids_of_kind
from ...model.known_patterns import scanner_for
from ...model.last_merge import last_cut
from ..huggingface.writer import token_names
from ..reading import encode
from ..writing import merges_by_rank, shown
from . import container, names
from .container import Metadata

_Pairs = Sequence[tuple[int, int]]
_DEFAULT_EOS = {"byte": 11, "codepoint": 2}
_CASES = "a word that is not ASCII has capitals inside it, or combining marks"
# The patterns that llama.cpp only comes close to, and the text on which it splits otherwise.
_INEXACT = {
    "cl100k": "a text ends in whitespace that goes on after a line break",
    "o200k": _CASES,
    "tekken": _CASES,
}


def write(model: Model, path: str) -> dict[str, bytes]:
    _check_steps(model)
    tokens, types = _vocabulary(model)
    keys = _byte_keys(model, tokens) if model.mode == "byte" else _codepoint_keys(model)
    keys |= {"tokens": tokens, "token_type": types, **_role_keys(model)}
    metadata = {"general.architecture": b"llama"}  # llama.cpp wants one that it knows
    metadata |= {names.PREFIX + key: value for key, value in keys.items()}
    return {path: container.serialize(metadata | _templates(model))}


def _cannot(reason: str) -> ModelError:
    return ModelError(f"llama.cpp cannot run this model, which {reason}")


def _warn_of_other_ids(where: str) -> None:
    warn(f"llama.cpp can give other ids than this model where {where}")


def _check_steps(model: Model) -> None:
    if tuple(model.normalizers) not in ((), ("NFC",)) or model.option("precompiled_charsmap"):
        raise _cannot("normalizes text: train one that does not")
    spaces_words = model.joining in (Joining.SPACES, Joining.SUFFIX)
    if model.word_suffix or spaces_words or model.option("treat_whitespace_as_suffix"):
        raise _cannot("marks the ends of words")
    if model.normalizers:
        _warn_of_other_ids("a text is not in NFC, since it does not normalize")
    for i, flags in model.added.items():
        if flags & (Added.LSTRIP | Added.RSTRIP | Added.SINGLE_WORD):
            _warn_of_other_ids(
                f"a text has a token such as {shown(model.tokens[i])}, since GGUF cannot say "
                "lstrip, rstrip or single_word"
            )
            break


def _vocabulary(model: Model) -> tuple[list[bytes], list[int]]:
    """Return each token's text and type. llama.cpp seeks special and added tokens in raw text."""
    tokens = [encode(name) or names.padding(i) for i, name in enumerate(token_names(model))]
    types, draft = list(model.kinds), Draft(model)
    for i in draft.matched.values():
        flags = draft.flags(i)
        if types[i] == Kind.USER_DEFINED and (flags is None or flags & Added.NORMALIZED):
            if model.mode == "codepoint":
                tokens[i] = tokens[i].replace(SPACE.encode(), b" ")
        elif flags is not None and types[i] != Kind.UNKNOWN:
            types[i] = int(Kind.CONTROL if flags & Added.SPECIAL else Kind.USER_DEFINED)
    if len(set(tokens)) < len(tokens):
        raise _cannot("has two tokens that GGUF spells alike")
    return tokens, types


def _byte_keys(model: Model, tokens: list[bytes]) -> Metadata:
    if model.prefix != Prefix.SPEC:
        raise _cannot("is byte-level and puts a space before the text")
    name = _pre_tokenizer(model)
    merges = model.merges
    if merges is None:
        merges = [pair for pair in merges_by_rank(model).values() if pair]
    if names.PRE_TOKENIZERS[name].whole_words != model.whole_words:
        _warn_of_unbuilt_tokens(model, merges)
    pairs = [b"%b %b" % (tokens[left], tokens[right]) for left, right in merges]
    return {"model": b"gpt2", "pre": name.encode(), "merges": pairs}


def _pre_tokenizer(model: Model) -> str:
    patterns = plain_patterns(model.patterns)
    scanner = scanner_for(patterns) if patterns else ""
    wanted = "llama3" if scanner == "cl100k" else scanner
    fitting = {
        name: pre
        for name, pre in names.PRE_TOKENIZERS.items()
        if pre.patterns == patterns or (wanted and scanner_for(pre.patterns) == wanted)
    }
    if not fitting:
        raise _cannot(
            "does not split text with a pattern that is built into llama.cpp: train with one that "
            'is, such as "llama3", "qwen2" or "gpt2"'
        )
    if scanner in _INEXACT:
        _warn_of_other_ids(
            f'{_INEXACT[scanner]}. It only comes close to the {scanner} pattern, and has "llama3" '
            "exactly"
        )
    return min(fitting, key=lambda name: fitting[name].whole_words != model.whole_words)


def _warn_of_unbuilt_tokens(model: Model, merges: _Pairs) -> None:
    """Looking up whole words changes only the words that are tokens which merging cannot build."""
    ids = model.normal_ids()
    if model.merges is None:
        built = {model.tokens[left] + model.tokens[right] for left, right in merges}
    else:
        rank = {(model.tokens[a], model.tokens[b]): n for n, (a, b) in enumerate(merges)}
        built = {token for token in ids if last_cut(token, lambda a, b: rank.get((a, b)))}
    if unbuilt := [token for token in ids if len(token) > 1 and token not in built]:
        _warn_of_other_ids(
            f"a word is a token that no merge builds. It has {len(unbuilt):,} of them, such as "
            f"{shown(unbuilt[0])}"
        )


def _codepoint_keys(model: Model) -> Metadata:
    if not model.option("byte_fallback"):
        raise _cannot("has no tokens for bytes: train it with byte_fallback=True")
    if model.option("remove_extra_whitespaces"):
        raise _cannot("removes extra spaces: train it with remove_extra_whitespaces=False")
    if model.patterns or model.whole_words or not model.option("escape_whitespaces"):
        raise _cannot("merges characters, but does not treat spaces as SentencePiece does")
    _check_merging_by_score(model)
    has_prefix = bool(model.prefix or model.option("add_dummy_prefix"))
    if has_prefix and model.prefix != Prefix.EVERY:
        _warn_of_extra_spaces(model)
    scores = list(map(float, model.scores))
    return {"model": b"llama", "pre": b"default", "scores": scores, "add_space_prefix": has_prefix}


def _check_merging_by_score(model: Model) -> None:
    """llama.cpp merges any two neighbours that spell a token, be it unused or not in the merges."""
    texts = [token.decode() for token in model.tokens]
    ids = {text: i for i, text in enumerate(texts)}

    def priority(left: str, right: str) -> Any:
        i = ids.get(left + right)
        return None if i is None else -model.scores[i]

    doubtful = ids_of_kind(model.kinds, Kind.UNUSED)
    if model.merges is not None:
        doubtful += ids_of_kind(model.kinds, Kind.NORMAL)
    listed = {(texts[left], texts[right]) for left, right in model.merges or ()}
    for text in map(texts.__getitem__, doubtful):
        cut = last_cut(text, priority)
        if cut and (text[:cut], text[cut:]) not in listed:
            raise _cannot(f"does not merge {text[:cut]!r:.40} and {text[cut:]!r:.40}, as it would")


def _warn_of_extra_spaces(model: Model) -> None:
    roles = set(_role_ids(model).values())
    has_chat_tokens = not roles.issuperset(Draft(model).matched.values())
    if model.prefix != Prefix.SPEC:
        _warn_of_other_ids("a space starts the text or follows a special token: it adds one more ▁")
    if has_chat_tokens or model.config.get("chat_template"):
        warn(
            "llama.cpp puts an extra ▁ after each special or added token, so a chat gets other ids "
            "there. To train on the ids that are served, either encode with bpecore.load(the "
            "exported file), or use a model that adds no ▁: train it with add_dummy_prefix=False, "
            "or call with_config(add_prefix_space=False)"
        )


def _role_ids(model: Model) -> dict[str, int | None]:
    usual = ("bos_token", "eos_token", "unk_token", "pad_token")  # which need no configuration
    return {
        role: configuration.role_id(model, role) if role in usual or role in model.config else None
        for role in names.ROLES
    }


def _role_keys(model: Model) -> Metadata:
    ids = _role_ids(model)
    keys: Metadata = {names.ROLES[role]: i for role, i in ids.items() if i is not None}
    for marker, side in (("bos", "id_before"), ("eos", "id_after")):
        is_added = model.config.get(f"add_{marker}_token")
        if "post_processor" in model.export_settings:  # which transformers obeys instead
            is_added = model.export_settings.get(side) == ids[f"{marker}_token"]
        keys[f"add_{marker}_token"] = bool(is_added) and ids[f"{marker}_token"] is not None
    if ids["eos_token"] is None:
        warn(
            f"this model has no EOS, so llama.cpp will stop at id {_DEFAULT_EOS[model.mode]}: "
            "name one with with_config(eos_token=...)"
        )
    return keys


def _templates(model: Model) -> Metadata:
    """transformers has one template as a text, and several as a list or by name."""
    templates = model.config.get("chat_template") or {}
    if isinstance(templates, str):
        templates = {names.DEFAULT_TEMPLATE: templates}
    elif isinstance(templates, list):
        entries = [entry if isinstance(entry, dict) else {} for entry in templates]
        templates = {str(entry.get("name")): entry.get("template") for entry in entries}
    keys: Metadata = {}
    for name, text in templates.items():
        if not isinstance(text, str):
            raise ModelError(f"the chat template {name!r:.40} is not a text")
        ending = "" if name == names.DEFAULT_TEMPLATE else f".{name}"
        keys[names.CHAT_TEMPLATE + ending] = encode(text)
    if others := [encode(name) for name in templates if name != names.DEFAULT_TEMPLATE]:
        keys[names.CHAT_TEMPLATE + "s"] = others
    return keys
