"""The files beside a tokenizer's main file, read as `transformers.AutoTokenizer` reads them.

They do two things to the `Model` of the main file, whatever its format: they list added tokens by
id, and they give the configuration. A configuration with an `added_tokens_decoder` is whole. An
older one is completed by special_tokens_map.json and added_tokens.json.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from .._util.warning import warn
from ..errors import ModelError
from ..model import Added, Kind, Model, configuration
from ..model.draft import Draft
from .classes import class_name_for, class_of
from .reading import Request, check_id, field, template_text

CONFIG = "tokenizer_config.json"
SPECIAL_TOKENS_MAP = "special_tokens_map.json"
ADDED_TOKENS = "added_tokens.json"
CHAT_TEMPLATE = "chat_template.jinja"
MODEL_CONFIG = "config.json"


class Listed(NamedTuple):
    """An added token with the id that a side file gives it."""

    id: int
    text: str
    flags: Added


@contextmanager
def _blaming(file: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ModelError(f"{file} beside it: {error}") from None


def _flags(token: dict[str, Any]) -> Added:
    return Added(sum(flag for flag in Added if field(token, str(flag.name).lower(), bool, False)))


class SideFiles:
    """What a folder says of its tokenizer. Call `add_listed` first, and then `configure`."""

    def __init__(self, request: Request) -> None:
        self._is_tokenizer_json = request.name.endswith("tokenizer.json")
        self._file_of: dict[str, str] = {}  # by key of the configuration
        self.config: dict[str, Any] = {}
        self._enter(CONFIG, request.json_beside(CONFIG))
        self.lists_tokens = "added_tokens_decoder" in self.config
        if self.lists_tokens:
            self._list_file = CONFIG
            with _blaming(CONFIG):
                self.listed = self._read_decoder()
        else:
            self._enter(SPECIAL_TOKENS_MAP, request.json_beside(SPECIAL_TOKENS_MAP))
            self._list_file = ADDED_TOKENS
            ids = request.json_beside(ADDED_TOKENS)
            with _blaming(ADDED_TOKENS):
                self.listed = self._read_added_tokens(ids)
        if (template := request.beside(CHAT_TEMPLATE)) is not None:
            with _blaming(CHAT_TEMPLATE):
                self.config["chat_template"] = template_text(template)
        if not self.config.get("tokenizer_class"):
            language_model = request.json_beside(MODEL_CONFIG)
            name = language_model.get("tokenizer_class")
            if name := name or class_name_for(language_model.get("model_type")):
                self._enter(MODEL_CONFIG, {"tokenizer_class": name})

    def _enter(self, file: str, keys: dict[str, Any]) -> None:
        with _blaming(file):
            configuration.check_types(keys)
            for _, token in configuration.named_tokens(keys):
                _flags(token)
        self.config |= keys
        self._file_of |= dict.fromkeys(keys, file)

    def _read_decoder(self) -> list[Listed]:
        listed = []
        for key, token in field(self.config, "added_tokens_decoder", dict, {}).items():
            i = check_id(int(key) if key.isdecimal() and len(key) < 20 else key)
            listed.append(Listed(i, field(token, "content", str), _flags(token)))
        del self.config["added_tokens_decoder"]
        return sorted(token for token in listed if token.text)

    def _read_added_tokens(self, ids: Mapping[str, Any]) -> list[Listed]:
        named = {token["content"] for _, token in configuration.named_tokens(self.config)}
        return sorted(
            Listed(check_id(i), text, Added.SPECIAL if text in named else Added.NORMALIZED)
            for text, i in ids.items()
            if text
        )

    def add_listed(self, model: Model) -> Model:
        """Put each listed token at its id."""
        if not self.listed:
            return model
        draft = Draft(model)
        with _blaming(self._list_file):
            listed = [self._settled(draft, token) for token in self.listed]
            for token in listed:
                self._place(draft, token)
        return draft.finish()

    def _settled(self, draft: Draft, token: Listed) -> Listed:
        """Free a token's id of another token, if that one may give way."""
        i, text, _ = token
        if i >= len(draft.tokens) or not draft.tokens[i] or draft.find(text) == i:
            return token
        holder = draft.tokens[i].decode(errors="backslashreplace")
        conflict = f"it names id {i} {text!r:.60}, but that id is {holder!r:.60}"
        if not self._is_tokenizer_json and draft.is_placeholder(i):
            draft.clear(i)  # such a file has no room for the names that a chat model gave later
            return token
        if "auto_map" in self.config and draft.is_placeholder(i):
            # The repository's own code wrote the list, and someone else the tokenizer.json.
            warn(f"{self._list_file}: {conflict}; it gets the next free id, as in transformers")
            return token._replace(id=-1)
        raise ValueError(f"{conflict}: the two files belong to different tokenizers")

    def _place(self, draft: Draft, token: Listed) -> None:
        i, text, flags = token
        found, size = draft.find(text), len(draft.tokens)
        if i < 0:
            i = size if found is None else found
        if found not in (None, i):
            raise ValueError(f"it gives {text!r:.60} id {i}, but that token has id {found}")
        if found is None and i > size and self._is_tokenizer_json:
            raise ValueError(f"it gives {text!r:.60} id {i}, but the next free id is {size}")
        if found is None:
            draft.put(i, text, _in_force(draft.model, flags))
            return
        old = draft.flags(i)
        if old is None and draft.kinds[i] == Kind.UNKNOWN:
            return
        if old is None:
            draft.match(i, _in_force(draft.model, flags))
        elif self.lists_tokens:  # added_tokens.json has no flags to set against the main file's
            draft.match(i, flags & ~Added.NORMALIZED | old & Added.NORMALIZED)

    def configure(self, model: Model) -> Model:
        """Apply the configuration, with what its class takes for granted."""
        if not self.config:
            return model
        draft, kind = Draft(model), class_of(self.config)
        for key, token in configuration.named_tokens(self.config):
            with _blaming(self._file_of[key]):
                _add_named(draft, key, token)
        implied = {
            key: text
            for key, text in kind.tokens.items()
            if key not in model.config and draft.find(text) is not None
        }
        with _blaming(CONFIG):
            model = configuration.configured(draft.finish(), implied | self.config)
            wanted = self.config.get("add_prefix_space")
            if wanted is not None and (kind.obeys_add_prefix_space or not self._is_tokenizer_json):
                model = configuration.with_prefix_space(model, wanted)
        return model


def _in_force(model: Model, flags: Added) -> Added:
    """Drop NORMALIZED unless the model has a normalizer that `transformers` runs before it."""
    return flags if model.normalizers else flags & ~Added.NORMALIZED


def _add_named(draft: Draft, key: str, token: dict[str, Any]) -> None:
    """Make a token that a key names special, unless it is an added token already."""
    text, flags = token["content"], _in_force(draft.model, _flags(token) | Added.SPECIAL)
    i = draft.find(text)
    if i is None:
        i = len(draft.tokens)
        draft.put(i, text, flags)
        warn(
            f"the folder's {key} {text!r:.60} is not in the vocabulary: it gets id {i}, as in "
            "transformers, and the language model may have no row for it"
        )
    elif draft.flags(i) is None and draft.kinds[i] != Kind.UNKNOWN:
        draft.match(i, flags)
