"""The files beside a tokenizer's main file, read as `transformers.AutoTokenizer` reads them.

They do two things to the `Model` of the main file, whatever its format: they list added tokens by
id, and they give the configuration. A configuration with an `added_tokens_decoder` is whole. An
older one is completed by special_tokens_map.json and added_tokens.json.

A tokenizer.json that is named on its own keeps its ids, and takes only what a chat needs from them.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from .._util.cached import cached_property
from .._util.warning import warn
from ..errors import ModelError
from ..model import Added, Kind, Model, configuration
from ..model.alphabet import SPACE
from ..model.known_patterns import PATTERNS
from ..model.tokens import Draft
from .huggingface import classes
from .huggingface.classes import bert_normalizer, class_of
from .huggingface.steps import read_normalizer
from .reading import Request, added_flags, blaming, check_id, field, template_text

CONFIG = "tokenizer_config.json"
SPECIAL_TOKENS_MAP = "special_tokens_map.json"
ADDED_TOKENS = "added_tokens.json"
CHAT_TEMPLATE = "chat_template.jinja"
MORE_TEMPLATES = "additional_chat_templates"  # a folder
MODEL_CONFIG = "config.json"

_ROLES = ("bos_token", "eos_token", "pad_token")
_T5_SENTINELS = 100
# transformers obeys `fix_mistral_regex` only for larger vocabularies, and for these model types.
_MISTRAL_FIX_SIZE = 100_000
_MISTRAL_TYPES = (None, "mistral", "mistral3", "voxtral", "ministral", "pixtral")


class Listed(NamedTuple):
    """An added token with the id that a side file gives it."""

    id: int
    text: str
    flags: Added


def _chat_templates(request: Request) -> dict[str, str]:
    files = {configuration.DEFAULT_TEMPLATE: CHAT_TEMPLATE}
    for name in request.names_in(MORE_TEMPLATES):
        if name.endswith(".jinja"):
            files[name.removesuffix(".jinja")] = f"{MORE_TEMPLATES}/{name}"
    templates = {}
    for name, file in files.items():
        if (data := request.beside(file)) is not None:
            with blaming(file):
                templates[name] = template_text(data)
    return templates


class SideFiles:
    """What a folder says of its tokenizer. Call `add_listed` first, and then `configure`."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._is_tokenizer_json = request.name.endswith("tokenizer.json")
        self._file_of: dict[str, str] = {}  # by key of the configuration
        self.config: dict[str, Any] = {}
        self._enter(CONFIG, request.json_beside(CONFIG))
        self.lists_tokens = "added_tokens_decoder" in self.config
        self._list_file = CONFIG if self.lists_tokens else ADDED_TOKENS
        self._decoder = self.config.pop("added_tokens_decoder", None)
        if not self.lists_tokens:
            self._enter(SPECIAL_TOKENS_MAP, request.json_beside(SPECIAL_TOKENS_MAP))
        if templates := _chat_templates(request):
            self.config["chat_template"] = configuration.chat_template_value(templates)
        if not self.config.get("tokenizer_class"):
            language_model = request.json_beside(MODEL_CONFIG)
            name = language_model.get("tokenizer_class")
            if name := name or classes.name_for(language_model.get("model_type")):
                self._enter(MODEL_CONFIG, {"tokenizer_class": name})

    def _enter(self, file: str, keys: dict[str, Any]) -> None:
        with blaming(file):
            configuration.check_types(keys)
            for _, token in configuration.named_tokens(keys):
                added_flags(token)
        self.config |= keys
        self._file_of |= dict.fromkeys(keys, file)

    @cached_property
    def listed(self) -> list[Listed]:
        """The added tokens that the side files give an id, in order of id."""
        if self.lists_tokens:
            with blaming(CONFIG):
                return self._read_decoder()
        ids = self._request.json_beside(ADDED_TOKENS)
        with blaming(ADDED_TOKENS):
            return self._read_added_tokens(ids)

    def _read_decoder(self) -> list[Listed]:
        name, listed = "added_tokens_decoder", []
        for key, token in field({name: self._decoder}, name, dict, {}).items():
            i = check_id(int(key) if key.isdecimal() and len(key) < 20 else key)
            listed.append(Listed(i, field(token, "content", str), added_flags(token)))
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
        with blaming(self._list_file):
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
        if self._request.name.endswith(".model") and "tokenizer_class" not in model.config:
            self._number_as_the_class_does(draft)
        # A key's flags count only for a token that no list has given flags.
        has_flags = {token.text for token in self.listed}
        if self._is_tokenizer_json:
            has_flags.update(draft.matched)
        for key, token in configuration.named_tokens(self.config):
            with blaming(self._file_of[key]):
                _add_named(draft, key, token, has_flags)
        implied = {
            key: text
            for key, text in kind.tokens.items()
            if key not in model.config and draft.find(text) is not None
        }
        with blaming(CONFIG):
            model = configuration.configured(draft.finish(), implied | self.config)
            wanted = self.config.get("add_prefix_space")
            if wanted is not None and (kind.obeys_add_prefix_space or not self._is_tokenizer_json):
                model = configuration.with_prefix_space(model, wanted)
            has_berts_normalizer = "BertCleanText" in model.normalizers
            if (
                kind.steps == classes.BERT_STEPS
                and has_berts_normalizer
                and self._is_tokenizer_json
            ):
                model = replace(model, normalizers=read_normalizer(bert_normalizer(self.config)))
            if self.config.get("fix_mistral_regex"):
                model = self._with_mistral_fix(model)
        return model

    def _number_as_the_class_does(self, draft: Draft) -> None:
        """Some classes give the language model other ids than their SentencePiece model has."""
        kind = class_of(self.config)
        if kind.renumbers:
            raise ModelError(
                f"{self.config['tokenizer_class']} gives these tokens other ids. For those, load "
                "the tokenizer.json that transformers saves; for sentencepiece's, this file alone"
            )
        if kind.has_sentinels:
            with blaming(CONFIG):
                count = check_id(field(self.config, "extra_ids", int, _T5_SENTINELS), "extra_ids")
                for name in map("<extra_id_{}>".format, reversed(range(count))):
                    if draft.find(name) is None and draft.find(SPACE + name) is None:
                        draft.put(len(draft.tokens), name, Added.SPECIAL)

    def _with_mistral_fix(self, model: Model) -> Model:
        """Split as Mistral does. Its models were first converted with another pattern."""
        if self._request.pattern is not ...:  # an export must not bring Mistral's pattern back
            config = {key: model.config[key] for key in model.config if key != "fix_mistral_regex"}
            return replace(model, config=config)
        if len(model.tokens) <= _MISTRAL_FIX_SIZE or self._request.beside(MODEL_CONFIG) is None:
            return model
        language_model = self._request.json_beside(MODEL_CONFIG)
        major_version = field(language_model, "transformers_version", str, "").partition(".")[0]
        was_converted_well = major_version.isdecimal() and int(major_version) >= 5
        if was_converted_well or language_model.get("model_type") not in _MISTRAL_TYPES:
            return model
        if model.mode != "byte" or model.prefix:
            raise ValueError("fix_mistral_regex is for Mistral's byte models: take that key out")
        # transformers replaces the first of several pre-tokenizers, and keeps a lone ByteLevel.
        is_lone_byte_level = tuple(model.patterns) == (PATTERNS["gpt2"],)
        kept = model.patterns if is_lone_byte_level else model.patterns[1:]
        return replace(model, patterns=(PATTERNS["tekken"], *kept))

    def for_chat(self, model: Model) -> Model:
        """Apply only BOS, EOS, pad and the chat template, none of which changes an id."""
        with blaming(CONFIG):
            return with_roles(model, self.config)


def with_roles(model: Model, config: Mapping[str, Any]) -> Model:
    """Take the keys of `config` that `for_chat` names, and leave every token as it is."""
    if not config:
        return model
    draft = Draft(model)
    implied = {key: text for key, text in class_of(config).tokens.items() if text in draft.matched}
    known = {**implied, **config}
    keys = {key: known[key] for key in (*_ROLES, "chat_template") if key in known}
    configuration.check_types(keys)
    for key, token in list(configuration.named_tokens(keys)):
        if draft.find(token["content"]) is None:
            keys[key] = None  # the file's own would be the wrong one
            warn(
                f"the {key} {token['content']!r:.60} is not in tokenizer.json, so this tokenizer "
                "has none: load the folder, whose side files add it"
            )
    return replace(configuration.configured(model, keys), added=model.added)


def _in_force(model: Model, flags: Added) -> Added:
    """Drop NORMALIZED unless the model has a normalizer that `transformers` runs before it."""
    return flags if model.normalizers else flags & ~Added.NORMALIZED


def _add_named(draft: Draft, key: str, token: dict[str, Any], has_flags: set[str]) -> None:
    """Make a token that a key names special, unless it is an added token already.

    It takes the key's flags, such as `lstrip`, if it is not yet in `has_flags`.
    """
    text, flags = token["content"], _in_force(draft.model, added_flags(token) | Added.SPECIAL)
    brings_flags = flags != Added.SPECIAL and text not in has_flags
    if brings_flags:
        has_flags.add(text)
    i = draft.find(text)
    if i is None:
        i = len(draft.tokens)
        draft.put(i, text, flags)
        warn(
            f"the folder's {key} {text!r:.60} is not in the vocabulary: it gets id {i}, as in "
            "transformers, and the language model may have no row for it"
        )
    elif (brings_flags or draft.flags(i) is None) and draft.kinds[i] != Kind.UNKNOWN:
        draft.match(i, flags)
