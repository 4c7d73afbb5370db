"""The configuration: the keys of tokenizer_config.json, and what they do to a model.

Most keys are only carried. Those that name tokens, and `add_prefix_space`, also change the fields
that the core reads, so the core and the last release need not know of a configuration at all.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from .._util.warning import warn
from ..errors import ModelError
from .known_patterns import scanner_for
from .model import Added, Kind, Model, Prefix, Strip
from .step_types import Replace
from .tokens import Draft, markers, special_tokens

# Any other class of `transformers` builds its own steps, whatever tokenizer.json says.
PLAIN_CLASS = "PreTrainedTokenizerFast"
_PLAIN_CLASSES = (PLAIN_CLASS, "PreTrainedTokenizer", "TokenizersBackend")

DEFAULT_TEMPLATE = "default"  # the name of a model's only chat template, or its main one

_TOKEN_LISTS = ("additional_special_tokens", "extra_special_tokens")
_NOT_TOKENS = ("add_bos_token", "add_eos_token", "use_auth_token")
USUAL_ROLES = ("bos_token", "eos_token", "unk_token", "pad_token")
_SWITCH = (bool,), "true or false"
_TYPES = {
    "add_bos_token": _SWITCH,
    "add_eos_token": _SWITCH,
    "add_prefix_space": _SWITCH,
    "chat_template": ((str, list, dict), "a template's text, or several by name"),
    "model_max_length": ((int, float), "a number"),
    "tokenizer_class": ((str,), "a class's name"),
    **dict.fromkeys(_TOKEN_LISTS, ((list, dict), "a list of tokens")),
    **dict.fromkeys(USUAL_ROLES, ((str, dict), "a token's text")),
}


def check_types(keys: Mapping[str, Any]) -> None:
    for key, (types, expected) in _TYPES.items():
        if keys.get(key) is not None and type(keys[key]) not in types:
            raise ValueError(f"{key} must be {expected}, not {keys[key]!r:.60}")


def named_class(config: Mapping[str, Any]) -> str | None:
    """Return the class of `transformers` that a configuration names, if it has steps of its own."""
    name = config.get("tokenizer_class")
    return name if isinstance(name, str) and name not in _PLAIN_CLASSES else None


def with_plain_class(model: Model) -> Model:
    """Forget the class of a model whose steps have changed, since it would bring the old back."""
    if named_class(model.config) is None:
        return model
    config = {key: value for key, value in model.config.items() if key != "auto_map"}
    return replace(model, config=config | {"tokenizer_class": PLAIN_CLASS})


def names_tokens(key: str) -> bool:
    return key in _TOKEN_LISTS or (key.endswith("_token") and key not in _NOT_TOKENS)


def plain_tokens(value: Any) -> Any:
    """Reduce each token in a key's value to its text. `transformers` may add flags to it."""
    if isinstance(value, list):
        return [plain_tokens(item) for item in value]
    if isinstance(value, dict) and "content" not in value:
        return {role: plain_tokens(item) for role, item in value.items()}
    return value["content"] if isinstance(value, dict) else value


def named_tokens(config: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each token that a key names, with the key. A token has "content" and may have flags."""
    for key, value in config.items():
        if not names_tokens(key):
            continue
        if key in _TOKEN_LISTS and isinstance(value, list | dict):
            items = list(value.values()) if isinstance(value, dict) else value
        else:
            items = [value] if isinstance(value, str | dict) else []
        for item in items:
            token = item if isinstance(item, dict) else {"content": item}
            if not isinstance(token.get("content"), str):
                raise ValueError(f"{key} must name a token by its text, not {item!r:.60}")
            if token["content"]:
                yield key, token


def chat_templates(config: Mapping[str, Any]) -> dict[str, str]:
    """Return the templates by name. transformers keeps one as a text, and several as a list."""
    templates = config.get("chat_template") or {}
    if isinstance(templates, str):
        return {DEFAULT_TEMPLATE: templates}
    if isinstance(templates, list):
        entries = [entry if isinstance(entry, dict) else {} for entry in templates]
        templates = {str(entry.get("name")): entry.get("template") for entry in entries}
    for name, text in templates.items():
        if not isinstance(text, str):
            raise ModelError(f"the chat template {name!r:.40} is not a text")
    return dict(templates)


def chat_template_value(templates: Mapping[str, str]) -> str | list[dict[str, str]]:
    """Undo `chat_templates`."""
    if list(templates) == [DEFAULT_TEMPLATE]:
        return templates[DEFAULT_TEMPLATE]
    return [{"name": name, "template": text} for name, text in templates.items()]


def role_id(model: Model, key: str) -> int | None:
    """Return the id of "bos_token", "eos_token", "unk_token" or "pad_token"."""
    if key in ("bos_token", "eos_token"):
        return markers(model)[key == "eos_token"]
    if key in model.config:
        name = model.config[key]
        return Draft(model).matched.get(name) if isinstance(name, str) else None
    if key == "unk_token":
        return model.kinds.index(Kind.UNKNOWN) if Kind.UNKNOWN in model.kinds else None
    padding = model.export_settings.get("padding")
    name = padding.get("pad_token") if isinstance(padding, dict) else None
    return special_tokens(model).get(name if isinstance(name, str) else model.option("pad_piece"))


def configured(model: Model, keys: Mapping[str, Any]) -> Model:
    """Enter `keys` in the configuration. A token that they name becomes special, if ordinary."""
    draft = Draft(model)
    for key, token in named_tokens(keys):
        i = draft.find(token["content"])
        if i is None:
            raise ValueError(
                f"{key} names {token['content']!r:.60}, which is not a token: add it first, with "
                "with_special_tokens"
            )
        if draft.flags(i) is None and draft.kinds[i] != Kind.UNKNOWN:
            draft.match(i, Added.SPECIAL)
    plain = {key: plain_tokens(value) for key, value in keys.items() if names_tokens(key)}
    model = replace(draft.finish(), config={**model.config, **keys, **plain})
    for marker in ("bos", "eos"):
        if f"{marker}_token" in keys:
            name = plain[f"{marker}_token"]
            model = _with_marker(model, marker, draft.find(name) if name else None)
    return model


def _with_marker(model: Model, marker: str, i: int | None) -> Model:
    if role_id(model, f"{marker}_token") == i:
        return model
    changes: dict[str, Any] = {f"{marker}_id": i}
    if i is None and model.mode == "codepoint":  # the core would fall back on this piece
        changes["trainer_spec"] = {**model.trainer_spec, f"{marker}_piece": "", f"{marker}_id": -1}
    return replace(model, **changes)


def adds_prefix(step: object) -> bool:
    """Tell a step that puts something before a text, or before each word."""
    return isinstance(step, Replace) and step.pattern.startswith(r"\A")


def with_prefix_space(model: Model, wanted: bool) -> Model:
    """Turn the space before a text on or off, as `add_prefix_space` does."""
    is_codepoint = model.mode == "codepoint"
    if is_codepoint and any(map(adds_prefix, model.patterns)):  # as in T5, where each word gets one
        others = [step for step in model.patterns if not adds_prefix(step)]
        return model if wanted else replace(model, patterns=others, strip=Strip.NONE)
    has_dummy = is_codepoint and model.option("add_dummy_prefix")
    if wanted == (has_dummy or model.prefix != Prefix.SPEC):
        return model
    if not is_codepoint:
        if wanted and scanner_for(model.patterns) not in ("gpt2", "none"):
            raise ValueError("add_prefix_space is supported only with the gpt2 pattern or none")
        return replace(model, prefix=Prefix.EVERY_IF_MISSING if wanted else Prefix.SPEC)
    model = replace(model, normalizer_spec={**model.normalizer_spec, "add_dummy_prefix": wanted})
    if model.is_sentencepiece():
        return model
    if wanted:
        return replace(model, prefix=Prefix.START_IF_MISSING, strip=Strip.ONE_SPACE)
    return replace(model, prefix=Prefix.SPEC, strip=Strip.NONE)


def with_config(model: Model, keys: Mapping[str, Any]) -> Model:
    """Set keys that a caller gave."""
    try:
        keys = json.loads(json.dumps(keys, ensure_ascii=False).encode())
    except (TypeError, ValueError) as error:
        raise ValueError(f"a configuration holds only what JSON can: {error}") from None
    if "added_tokens_decoder" in keys:
        raise ValueError("added_tokens_decoder follows the vocabulary: use with_tokens or rename")
    check_types(keys)
    if named_class(keys) not in (None, named_class(model.config)):
        warn(
            f"{keys['tokenizer_class']} builds its own steps, so an export names this class only "
            f"if they are this model's, and otherwise {PLAIN_CLASS}"
        )
    changed = configured(model, keys)
    if keys.get("add_prefix_space") is not None:
        changed = with_prefix_space(changed, keys["add_prefix_space"])
    for marker in ("bos", "eos"):
        if keys.get(f"add_{marker}_token") and role_id(changed, f"{marker}_token") is None:
            raise ValueError(f"add_{marker}_token is on, but there is none: set {marker}_token too")
    return _without_outdated_template(model, changed, keys)


def _without_outdated_template(old: Model, new: Model, keys: Mapping[str, Any]) -> Model:
    """Drop a post-processor that `keys` contradict. The export then writes one that obeys them."""
    settings = dict(new.export_settings)
    if settings.pop("post_processor", None) is None:
        return new
    is_outdated, switches = False, {}
    for marker, side in (("bos", "id_before"), ("eos", "id_after")):
        old_id, new_id = role_id(old, f"{marker}_token"), role_id(new, f"{marker}_token")
        put = settings.pop(side, None)
        was_added = put is not None and put == old_id
        is_added = keys.get(f"add_{marker}_token", was_added)
        is_outdated |= bool(is_added) != was_added or (was_added and old_id != new_id)
        switches[f"add_{marker}_token"] = is_added
    if not is_outdated:
        return new
    return replace(new, export_settings=settings, config={**new.config, **switches})
