"""Encoding a conversation with the model's chat template, as transformers does.

A template writes its own role markers and the messages into one text. Encoded as it stands, a
message that spells a marker would forge a turn. So it takes three steps:

1. Where a message spells a guarded token, a long random number goes after its first character.
   That survives whatever a template does to a string, and other text stays as it is.
2. The template is rendered. Taking the numbers out again tells which characters were marked.
3. The text is cut inside each guarded token that has such a character, and is encoded in parts.
"""

from __future__ import annotations

import dataclasses
import json
import re
import secrets
import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import Any, NoReturn

from .._native import lib
from .._util import require
from ..errors import ModelError
from ..model.configuration import chat_templates
from .encoding import Encoding
from .vocabulary import Vocabulary

_MARK = f"{secrets.randbits(128):039}"
_CONTEXT = 16  # characters on each side of a token, by which a cut in it is judged
_TEMPLATES_KEPT = 8
_ROLE_IN_MARKER = re.compile(r"""(['"]\s*[+~]|{{)\s*[\w.\[\]'"]*role['"\]]*\s*([+~]\s*['"]|}})""")
_REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
# transformers takes these itself. A template would ignore them without a word.
_NOT_VARIABLES = (
    *("tokenize", "padding", "truncation", "max_length", "return_tensors", "return_dict"),
    *("continue_final_message", "return_assistant_tokens_mask", "tokenizer_kwargs"),
)


# ---- The sandbox ----


class _Refusal(Exception):
    """The template has called `raise_exception`."""


def _refuse(message: str) -> NoReturn:
    raise _Refusal(message)


def _to_json(value: Any, ensure_ascii: bool = False, indent: Any = None, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, **options)


@cache
def _sandbox() -> Any:
    """Return the environment that templates are written for."""
    sandbox = require("jinja2.sandbox", "chat", "encode_chat")
    extensions = require("jinja2.ext", "chat", "encode_chat")

    class Generation(extensions.Extension):  # type: ignore[misc, name-defined]
        """`{% generation %}` marks the assistant's text for training, and prints its content."""

        tags = frozenset({"generation"})

        def parse(self, parser: Any) -> Any:
            next(parser.stream)
            body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
            return extensions.nodes.Scope(body)

    def refuse_attribute(owner: object, name: str) -> NoReturn:
        raise sandbox.SecurityError(f"it reads {name!r} of a {type(owner).__name__}")

    environment = sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[Generation, extensions.loopcontrols]
    )
    environment.unsafe_undefined = refuse_attribute  # by default it would print as nothing
    environment.filters["tojson"] = _to_json  # Jinja's own escapes HTML
    environment.globals |= {"raise_exception": _refuse, "strftime_now": lambda f: time.strftime(f)}
    return environment


@lru_cache(_TEMPLATES_KEPT)
def _compiled(source: str) -> Any:
    return _sandbox().from_string(source)


def _render(source: str, variables: Mapping[str, Any]) -> str:
    errors = require("jinja2.exceptions", "chat", "encode_chat")
    try:
        return str(_compiled(source).render(variables))
    except errors.TemplateSyntaxError as error:
        raise ModelError(f"the chat template is invalid at line {error.lineno}: {error}") from None
    except errors.SecurityError as error:
        raise ModelError(f"the chat template tries to leave the sandbox: {error}") from None
    except _Refusal as error:
        reason = str(error).replace(_MARK, "")
        raise ValueError(f"the chat template refuses these messages: {reason}") from None
    except MemoryError:
        raise
    except Exception as error:  # a template is a program, and can fail in any way
        raise ValueError(f"the chat template failed on these messages: {error}") from error


# ---- The messages ----


def _plain(value: Any, change: Callable[[str], str] = str.__str__) -> Any:
    """Copy a value as plain data, whose methods can do no harm, and `change` each string."""
    if isinstance(value, str):
        return change(str.__str__(value))
    if value is None or type(value) in (bool, int, float):
        return value
    if isinstance(value, Mapping):
        return {_plain(key, change): _plain(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, change) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _plain(dataclasses.asdict(value), change)
    if hasattr(value, "model_dump"):  # a pydantic model, as the API clients return
        return _plain(value.model_dump(), change)
    raise TypeError(f"a chat holds only what JSON can, not {value!r:.60}")


def _checked_message(number: int, given: Any) -> dict[str, Any]:
    message = _plain(given)
    if not isinstance(message, dict) or not isinstance(message.get("role"), str):
        raise TypeError(f'message {number} must be a dict with a "role", not {given!r:.60}')
    message = {key: value for key, value in message.items() if value is not None}
    may_be_empty = message["role"] == "assistant" and "content" not in message  # it calls tools
    if not may_be_empty and not isinstance(message.get("content"), str | list | dict):
        raise TypeError(f'message {number} must have text as its "content", but is {given!r:.60}')
    if reasoning := [message[key] for key in _REASONING_KEYS if key in message]:
        return {"thinking": reasoning[0], **message, "reasoning_content": reasoning[0]}
    return message


def _checked_list(name: str, items: Any) -> Sequence[Any]:
    if not isinstance(items, list | tuple):
        raise TypeError(f"{name} must be a list of dicts, not {items!r:.60}")
    return items


class _Guard:
    """The tokens that some text must not spell, by their text and their ids."""

    def __init__(self, encoding: Encoding, tokens: Mapping[str, int]) -> None:
        self.ids = frozenset(tokens.values())
        self._encoding, self._tokens = encoding, tokens
        self._names, self._sizes = sorted(tokens), set(map(len, tokens))
        self._first = re.compile("|".join({re.escape(name[0]) for name in tokens}) or "(?!)")

    def mark(self, text: str) -> str:
        places = {found.start() for found in self._first.finditer(text)}
        places = {
            at for at in places if any(text[at : at + n] in self._tokens for n in self._sizes)
        }
        places.update(self._open_ends(text))
        if not self.ids.isdisjoint(self._encoding.ids(text)):  # normalizing can spell one too
            spans = self._encoding.spans(text)
            places.update(_trimmed(text, start, end)[0] for i, start, end in spans if i in self.ids)
        cuts = [0, *sorted(at + 1 for at in places), len(text)]
        return _MARK.join(text[start:end] for start, end in pairwise(cuts))

    def _open_ends(self, text: str) -> Iterable[int]:
        """Yield where a text ends in the start of a token, which the next text could finish."""
        text = text.rstrip()
        for found in self._first.finditer(text, max(len(text) - max(self._sizes, default=0), 0)):
            rest = text[found.start() :]
            name = self._names[bisect_left(self._names, rest) % len(self._names)]
            if name.startswith(rest) and not rest[0].isalnum() and not rest[0].isspace():
                yield found.start()


def _trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    """Leave out the whitespace that a token has taken from either side."""
    token = text[start:end]
    if token.isspace():
        return start, end
    return end - len(token.lstrip()), start + len(token.rstrip())


# ---- Encoding ----


class Chats:
    """What one tokenizer keeps for `encode_chat`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._core, self._specials = vocabulary.core, vocabulary.specials
        self._as_text = Encoding(self._core, self._specials)
        self._as_tokens = Encoding(self._core, self._specials, allowed_special=self._specials)
        self._for_assistant = _Guard(self._as_tokens, self._specials)
        self._for_others = lru_cache(_TEMPLATES_KEPT)(self._guard_of)

        config = vocabulary.config
        self._templates = chat_templates(config)
        markers = {"bos_token": self._core.bos_id, "eos_token": self._core.eos_id}
        self._named = {
            key: self._core.engine.spell(i) for key, i in markers.items() if i is not None
        }
        extra = config.get("extra_special_tokens")
        for key, name in {**config, **(extra if isinstance(extra, dict) else {})}.items():
            if key.endswith("_token") and isinstance(name, str):
                self._named[key] = name

    def _guard_of(self, source: str) -> _Guard:
        """Guard the special tokens, and the added ones that a template spells."""
        # Some templates build a marker, as in `'<|' + message.role + '|>'`.
        spelled = [_ROLE_IN_MARKER.sub(role, source) for role in ("system", "user", "assistant")]
        text = "\n".join([*spelled, *self._named.values()])
        added = {word.id for word in self._as_tokens.words(text.encode(errors="replace"))}
        tokens = dict(self._specials)
        for i, start, end in self._as_tokens.spans(text):
            is_added = i in added or self._core.kind(i) == lib.BPE_USER_DEFINED
            # Gemma has added tokens for line feeds and the like, which are ordinary text.
            if is_added and len(name := text[start:end].strip()) > 1:
                tokens[name] = i
        return _Guard(self._as_tokens, tokens)

    def _template(self, name: Any, has_tools: bool) -> str:
        if name is None:
            name = "tool_use" if has_tools and "tool_use" in self._templates else "default"
        if not isinstance(name, str):
            raise TypeError(f"chat_template must be a template or its name, not {name!r:.60}")
        if name in self._templates:
            return str(self._templates[name])
        if "{" in name:
            return name
        if not self._templates:
            raise ModelError(
                "this model has no chat template: load the folder that holds its "
                "tokenizer_config.json, or add one with with_config(chat_template=...)"
            )
        raise ModelError(
            f"this model has no chat template named {name!r:.60}: pass chat_template= one of "
            f"{', '.join(map(repr, self._templates))}"
        )

    def encode(self, messages: Any, variables: dict[str, Any]) -> list[int]:
        if unused := [name for name in _NOT_VARIABLES if name in variables]:
            raise TypeError(f"encode_chat has no option {unused[0]}: it returns a list of ids")
        if not _checked_list("messages", messages):
            raise ValueError("messages is empty: a chat needs at least one")
        has_tools = variables.get("tools") is not None
        source = self._template(variables.pop("chat_template", None), has_tools)
        guard = self._for_others(source)

        given: dict[str, Any] = {"messages": [], "tools": None, "documents": None}
        for name in ("tools", "documents"):  # which may come from strangers, as messages do
            if (items := variables.pop(name, None)) is not None:
                given[name] = _plain(_checked_list(name, items), guard.mark)
                if not all(isinstance(item, dict) for item in given[name]):
                    raise TypeError(f"{name} must be a list of dicts, not {items!r:.60}")
        for number, unchecked in enumerate(messages):
            message = _checked_message(number, unchecked)
            role = message["role"]
            marked = _plain(message, (self._for_assistant if role == "assistant" else guard).mark)
            if role.isidentifier():  # the template must recognize it, even if it is a token
                marked["role"] = role
            given["messages"].append(marked)
        for name, value in variables.items():  # `bos_token` and its like are meant as tokens
            given[name] = _plain(value) if name.endswith("_token") else _plain(value, guard.mark)

        parts = _render(source, self._named | given).split(_MARK)
        if len(parts) == 1:
            return self._as_tokens.ids(parts[0])
        text, marks = "".join(parts), [end - 1 for end in accumulate(map(len, parts[:-1]))]
        return self._unforged_ids(text, 0, len(text), marks, guard)

    def _unforged_ids(
        self, text: str, start: int, end: int, marks: list[int], guard: _Guard
    ) -> list[int]:
        place = {"continued": start > 0, "unfinished": end < len(text)}
        spans, cuts = self._as_tokens.spans(text[start:end], **place), set()
        for i, first, last in spans:
            first, last = start + first, start + last
            if i in guard.ids and bisect_left(marks, first) < bisect_left(marks, last):
                cuts.update(self._cuts_in(text, *_trimmed(text, first, last), i))
        if not cuts:
            return [i for i, _, _ in spans]
        if cuts <= {start, end}:  # a token of one character, which cannot be cut
            return self._as_text.ids(text[start:end], **place)
        parts = pairwise(sorted({start, *cuts, end}))
        return [i for part in parts for i in self._unforged_ids(text, *part, marks, guard)]

    def _cuts_in(self, text: str, start: int, end: int, token: int) -> list[int]:
        """Choose where to cut a token's text, so that it gets the ids of ordinary text."""
        if end - start == 1:
            return [start, end]

        def ids(first: int, last: int) -> list[int]:
            return self._as_text.ids(text[first:last], continued=True, unfinished=True)

        # An added token would match, so it is tried without its last character.
        first = max(start - _CONTEXT, 0)
        last = end + _CONTEXT if token in self._for_assistant.ids else end - 1
        whole = ids(first, last)
        inside = range(start + 1, end)
        return [next((at for at in inside if ids(first, at) + ids(at, last) == whole), start + 1)]
