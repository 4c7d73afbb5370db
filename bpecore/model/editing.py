"""Edits that keep every old id: adding tokens, and renaming them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from .._util.warning import warn
from .alphabet import SPACE
from .configuration import adds_prefix, names_tokens
from .model import Added, Kind, Model, Prefix
from .tokens import Draft, check_name, in_fixed_order

# The fields of the trainer spec that hold the text of tokens.
_PIECE_FIELDS = ("unk_piece", "bos_piece", "eos_piece", "pad_piece", "unk_surface")
_SYMBOL_FIELDS = ("control_symbols", "user_defined_symbols")
_JINJA_SYNTAX = frozenset("\"'\\{}")


def add_tokens(model: Model, names: Iterable[str]) -> Model:
    """Add tokens that always match. A name that is a token already keeps its id."""
    if isinstance(names, str | bytes | Mapping):
        raise ValueError(f"tokens come as a list, such as ['<tool>'], not {names!r:.60}")
    draft = Draft(model)
    for name in in_fixed_order(names):
        check_name(name)
        i = draft.find(name)
        if i is None:
            _warn_if_spelled(draft, name)
            draft.put(len(draft.tokens), name, _plain_flags(model, name))
        elif draft.kinds[i] in (Kind.UNKNOWN, Kind.BYTE) or (draft.flags(i) or 0) & Added.SPECIAL:
            raise ValueError(f"{name!r} is already the special token {i}: pick another name")
        elif draft.kinds[i] != Kind.USER_DEFINED and i not in draft.added:
            draft.match(i, Added(0))
    return draft.finish()


def _plain_flags(model: Model, name: str) -> Added | None:
    """Give a SentencePiece model a user-defined symbol if possible, so that it remains one."""
    return None if model.is_sentencepiece() and name.split() == [name] else Added(0)


def _warn_if_spelled(draft: Draft, name: str) -> None:
    token = name if draft.model.mode == "byte" else name.replace(" ", SPACE)
    if (i := draft.ordinary.get(token.encode())) is not None:
        warn(
            f"token {i} already spells {name!r:.60}, which now gets a new id, as in transformers: "
            "leave it out to keep what the language model has learned of it"
        )


def rename(model: Model, names: Mapping[str, str]) -> Model:
    """Give special, added and placeholder tokens another text. Two may swap theirs."""
    if not isinstance(names, Mapping):
        raise ValueError(f"rename takes a mapping, such as {{'<old>': '<new>'}}, not {names!r:.60}")
    draft = Draft(model)
    ids = {old: _id_to_rename(draft, old) for old in names}
    for i in ids.values():
        draft.clear(i)
    for old, new in names.items():
        check_name(new)
        if (taken := draft.find(new)) is not None:
            raise ValueError(f"{new!r} is already token {taken}: pick another name")
        flags = draft.flags(ids[old])
        if flags is None and draft.kinds[ids[old]] != Kind.UNKNOWN:
            flags = _plain_flags(model, new)
        elif flags is not None and model.prefix == Prefix.EVERY:
            flags &= ~Added.NORMALIZED  # it would match only after a space
        draft.put(ids[old], new, flags)
    return _with_names_replaced(draft.finish(), names)


def _id_to_rename(draft: Draft, name: str) -> int:
    check_name(name)
    i = draft.find(name)
    if i is None:
        raise ValueError(f"there is no special, added or placeholder token {name!r:.60} to rename")
    if not draft.is_placeholder(i):
        raise ValueError(
            f"token {i}, {name!r:.60}, spells ordinary text: only a special, added or placeholder "
            "token can be renamed"
        )
    return i


def _renamed_template(template: Any, names: Mapping[str, str]) -> Any:
    """Put the new names in a chat template, or in each of several."""
    if isinstance(template, list):
        return [_renamed_template(item, names) for item in template]
    if isinstance(template, dict):
        return {key: _renamed_template(item, names) for key, item in template.items()}
    if not isinstance(template, str):
        return template

    def new_name(found: re.Match[str]) -> str:
        old, new = found[0], names[found[0]]
        if old.isalnum() or not _JINJA_SYNTAX.isdisjoint(new):
            raise ValueError(
                f"the chat template spells {old!r}, and writing {new!r} there could break it: "
                "set the new template first, with with_config"
            )
        return new

    longest_first = sorted(names, key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), new_name, template)


def _with_names_replaced(model: Model, names: Mapping[str, str]) -> Model:
    """Follow renamed tokens in each setting that names them."""

    def follow(value: Any) -> Any:
        if isinstance(value, list):
            return [follow(item) for item in value]
        if isinstance(value, dict):
            return {follow(key): follow(item) for key, item in value.items()}
        return names.get(value, value) if isinstance(value, str) else value

    config = {key: follow(value) for key, value in model.config.items() if names_tokens(key)}
    if names and "chat_template" in model.config:
        config["chat_template"] = _renamed_template(model.config["chat_template"], names)
    spec = dict(model.trainer_spec)
    if model.mode == "codepoint":
        spec |= {key: names[old] for key in _PIECE_FIELDS if (old := model.option(key)) in names}
        spec |= {key: follow(list(spec[key])) for key in _SYMBOL_FIELDS if key in spec}
    elif model.option("pad_piece") in names:
        config.setdefault("pad_token", names[model.option("pad_piece")])
    return replace(
        model,
        trainer_spec=spec,
        config={**model.config, **config},
        export_settings=follow(dict(model.export_settings)),
    )


def id_map(old: Model, new: Model) -> dict[int, int]:
    """Map each id of `old` to the same token's id in `new`. A token that `new` lacks is absent."""
    if old.mode != new.mode:
        raise ValueError(f"a {old.mode} model and a {new.mode} model have no tokens in common")
    new_ids = _ids(new)
    found = {i: new_ids[key] for key, i in _ids(old).items() if key in new_ids}
    if any(i != new_id for i, new_id in found.items()):
        return found
    # No token has moved, so a placeholder that has another text at its id was renamed.
    draft, matched = Draft(old), Draft(new).matched.values()
    in_old = [i for i in matched if i < len(old.tokens) and old.tokens[i]]
    return found | {i: i for i in in_old if draft.is_placeholder(i)}


def _ids(model: Model) -> dict[tuple[bytes, bool], int]:
    """In byte mode an added token may have the bytes of an ordinary one, and is another token."""
    return {
        (token, model.mode == "byte" and kind != Kind.NORMAL): i
        for i, (token, kind) in enumerate(zip(model.tokens, model.kinds, strict=True))
        if token
    }


def parts(
    old: Model, new: Model, encoder_of: Callable[[Model], Callable[[bytes], list[int]]]
) -> dict[int, list[int]]:
    """Map each id of `new` that `old` lacks to the ids of `old` that spell the token.

    The token is encoded as it stands. Only if `old` then lacks a character is it normalized first,
    as when an uncased model gets a capital letter.
    """
    known = set(id_map(old, new).values())
    spaceless = _without_added_spaces(old)
    verbatim_spec = {**spaceless.normalizer_spec, "precompiled_charsmap": b""}
    encode = encoder_of(replace(spaceless, normalizers=(), normalizer_spec=verbatim_spec))
    encode_normalized = encoder_of(spaceless)
    marks_spaces = old.mode == "codepoint" and SPACE.encode() in old.tokens
    found = {}
    for i, token in enumerate(new.tokens):
        if not token or i in known:
            continue
        text = token.removeprefix(new.subword_prefix.encode()) or token
        text = text.removesuffix(new.word_suffix.encode()) or text
        if marks_spaces:  # a split at whitespace would drop a real space
            text = text.replace(b" ", SPACE.encode())
        found[i] = encode(text)
        if any(old.kinds[part] == Kind.UNKNOWN for part in found[i]):
            found[i] = encode_normalized(text)
    return found


def _without_added_spaces(model: Model) -> Model:
    """Take out whatever puts a space before a text or a word, or trims the spaces of a text."""
    spec = {**model.normalizer_spec, "add_dummy_prefix": False, "remove_extra_whitespaces": False}
    return replace(
        model,
        prefix=Prefix.SPEC,
        normalizers=[step for step in model.normalizers if not adds_prefix(step)],
        patterns=[step for step in model.patterns if not adds_prefix(step)],
        normalizer_spec=spec,
    )
