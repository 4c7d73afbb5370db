"""Mistral's tekken.json: a block of special tokens, then tokens that merge by rank."""

from __future__ import annotations

from binascii import a2b_base64
from typing import Any

from ..errors import ModelError
from ..model import Kind, Model, usual_markers
from ..steps.pattern_names import resolve_as_tiktoken
from .reading import Request, check_id, encode, field

_LAST_VERSION_WITH_IMPLIED_NAMES = 7
_IMPLIED_NAMES = """
    <unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS]
    [/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX]
    [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]
"""


def read(content: dict[str, Any], request: Request) -> Model:
    config = content["config"]
    size = check_id(field(config, "default_vocab_size", int) - 1) + 1
    reserved = check_id(field(config, "default_num_special_tokens", int))
    entries = field(content, "vocab", list)[: max(size - reserved, 0)]
    if not entries or len(entries) != size - reserved:
        raise ModelError(f"the config asks for {size - reserved} tokens, not {len(entries)}")
    _check_order(entries, "vocab")
    try:
        tokens = [a2b_base64(entry.get("token_bytes"), strict_mode=True) for entry in entries]
    except (TypeError, ValueError):
        raise ModelError("a token's 'token_bytes' is missing or is not base64") from None
    names = _special_names(content)
    if len(names) > reserved:
        raise ModelError(f"{len(names)} special tokens do not fit the config's {reserved} ids")
    bos, eos = usual_markers({name: i for i, name in enumerate(names)})
    names += [f"<SPECIAL_{i}>" for i in range(len(names), reserved)]
    try:
        is_replaced = request.pattern is not ...
        patterns = () if is_replaced else resolve_as_tiktoken(field(config, "pattern", str))
    except ValueError as error:
        raise ModelError(str(error)) from None
    return Model(
        mode="byte",
        tokens=[*map(encode, names), *tokens],
        kinds=bytes([Kind.CONTROL]) * reserved + bytes([Kind.NORMAL]) * len(tokens),
        whole_words=True,
        patterns=patterns,
        bos_id=bos,
        eos_id=eos,
    )


def _special_names(content: dict[str, Any]) -> list[str]:
    entries = field(content, "special_tokens", list, None)
    if entries is not None:
        _check_order(entries, "special_tokens")
        return [field(entry, "token_str", str) for entry in entries]
    version = field(content["config"], "version", str)
    if version not in [f"v{n + 1}" for n in range(_LAST_VERSION_WITH_IMPLIED_NAMES)]:
        raise ModelError(f"a tekken.json of version {version!r:.20} must list its special_tokens")
    return _IMPLIED_NAMES.split()


def _check_order(entries: list[Any], name: str) -> None:
    for i, entry in enumerate(entries):
        if type(entry) is not dict or entry.get("rank") != i:
            raise ModelError(f"entry {i} of {name!r} must have rank {i}, not {entry!r:.80}")
