"""Rank files: a line for each token, with its bytes in base64 and its rank, which is its id.

A file holds no pattern and no special tokens, so the published ones are known by their digests.
Mistral's tekken.json is the same table as JSON, with a pattern and a block of special tokens first.
"""

from __future__ import annotations

import hashlib
import json
import re
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from .._util import import_on_use
from ..errors import ModelError
from ..model import Kind, Model, usual_markers
from ..model.alphabet import unspell
from ..model.known_patterns import scanner_for
from ..model.tokens import add_special_tokens
from ..steps.pattern_names import resolve, resolve_as_tiktoken
from . import openai
from .reading import Request, by_id, check_id, encode, field, kinds_of

if TYPE_CHECKING:
    from ..steps import translation
    from . import writing
else:
    import_on_use(globals(), ".writing", "..steps.translation")

_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_LINE = re.compile(
    rb"\s*(((?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?|=)\s+\d{1,99}\s*)?"
)


def _reserved(group: str, start: int, stop: int) -> list[str]:
    return [f"{group}reserved_special_token_{n}" for n in range(start, stop)]


def _llama3() -> dict[str, int]:
    names = ["begin_of_text", "end_of_text", *_reserved("", 0, 2), "finetune_right_pad_id"]
    names += ["step_id", "start_header_id", "end_header_id", "eom_id", "eot_id", "python_tag"]
    return openai.numbered(128000, [*names, "image", *_reserved("", 2, 246)])


def _llama4() -> dict[str, int]:
    names = ["begin_of_text", "end_of_text", "fim_prefix", "fim_middle", "fim_suffix"]
    names += ["header_start", "header_end", "eom", "eot", "step"]
    names += [*_reserved("text_post_train_", 0, 6), "python_start", "python_end"]
    names += ["finetune_right_pad", *_reserved("text_post_train_", 8, 69)]
    names += ["image_start", "image_end", *_reserved("vision_", 0, 2)]
    names += ["tile_x_separator", "tile_y_separator", *_reserved("vision_", 2, 6), "image"]
    names += [*_reserved("vision_", 6, 7), "patch", *_reserved("vision_", 7, 1048)]
    names += [*_reserved("reasoning_", 0, 8), "reasoning_thinking_start", "reasoning_thinking_end"]
    return openai.numbered(200000, names + _reserved("", 0, 2048 - len(names)))


# The pattern and the special tokens of Meta's files, by the start of their SHA-256
_LLAMA = {
    "82e9d31979e92ab929cd544440f129d9": ("llama3", _llama3),
    "d0bdbaf59b0762c8c807617e2d8ea514": ("o200k", _llama4),
}


def _published(data: bytes) -> tuple[str, dict[str, int]] | None:
    """Return the pattern and the special tokens of a published file."""
    digest = hashlib.sha256(data).hexdigest()
    for encoding in openai.ENCODINGS.values():
        if encoding.sha256 == digest:
            return encoding.pattern, encoding.special_tokens()
    if digest[:32] in _LLAMA:
        pattern, special_tokens = _LLAMA[digest[:32]]
        return pattern, special_tokens()
    return None


def read(data: bytes, request: Request) -> Model:
    """Read a rank file. A published one gets its special tokens, unless the caller has a table."""
    published = _published(data)
    tokens = by_id(*entries(data, is_trusted=published is not None), "rank")
    if not published:  # it may be one whose line ends were changed
        published = _published(_lines((token, i) for i, token in enumerate(tokens) if token))
    if not published and request.pattern is ...:
        raise ModelError(
            f"this rank file of {len(tokens):,} tokens is not a published one, or is a truncated "
            'copy. A rank file holds no split pattern: pass one, as in pattern="cl100k"'
        )
    if not published:
        return _model(tokens, None)
    pattern, special_tokens = published
    if isinstance(request.special_tokens, Mapping):
        return _model(tokens, pattern)
    return add_special_tokens(_model(tokens, pattern), special_tokens)


def read_encoding(name: str, request: Request) -> Model:
    """Download one of OpenAI's encodings, unless it is in tiktoken's cache, and read it."""
    encoding = openai.ENCODINGS[name]
    model = _model(by_id(*ranks_of(encoding), "rank"), encoding.pattern)
    if isinstance(request.special_tokens, Mapping):
        return model
    # Where two names share an id, the first is the token.
    names = {i: text for text, i in reversed(encoding.special_tokens().items())}
    return add_special_tokens(model, {names[i]: i for i in sorted(names)})


def ranks_of(encoding: openai.Published) -> tuple[list[bytes], list[int]]:
    """Return the ordinary tokens of one of OpenAI's encodings, and their ranks."""
    data = openai.read_file_cached(openai.SITE + encoding.file, encoding.sha256)
    if not encoding.file.endswith(".json"):
        return entries(data, is_trusted=True)
    vocab = json.loads(data)
    del vocab["<|endoftext|>"]
    return [unspell(name) or b"" for name in vocab], list(vocab.values())


def entries(data: bytes, *, is_trusted: bool = False) -> tuple[list[bytes], list[int]]:
    """Return a rank file's tokens and their ranks. A token may be empty, as Whisper's last is."""
    fields = data.split()
    if not is_trusted and not _looks_tidy(data, fields):
        _check_lines(data)
    try:
        return list(map(a2b_base64, fields[::2])), list(map(int, fields[1::2]))
    except ValueError:
        _check_lines(data)
        raise ModelError("the file is damaged: each line must be base64 and a rank") from None


def _model(tokens: list[bytes], pattern: str | None) -> Model:
    kinds = bytes(kinds_of(tokens))
    return Model(
        mode="byte", tokens=tokens, kinds=kinds, whole_words=True, patterns=resolve(pattern)
    )


def _looks_tidy(data: bytes, fields: list[bytes]) -> bool:
    """Check in bulk what `a2b_base64` and `int` would let through."""
    gaps = data.translate(None, _BASE64)
    return (
        gaps == b" \n" * (len(fields) // 2)
        and len(gaps) == len(fields)
        and b"".join(fields[1::2]).isdigit()
        and data.count(b"=") == data.count(b"= ") + data.count(b"== ")
    )


def _check_lines(data: bytes) -> None:
    for number, line in enumerate(data.splitlines(), 1):
        if not _LINE.fullmatch(line.strip()) or len(line.split()) == 1:
            raise ModelError(
                f"the file is truncated or damaged: line {number} should be base64 and a rank, "
                f"not {line[:40]!r}"
            ) from None


def _lines(ranks: Iterable[tuple[bytes, int]]) -> bytes:
    return b"".join([b"%b %d\n" % (b2a_base64(token, newline=False), i) for token, i in ranks])


def pattern_of(model: Model) -> str:
    """Return the `pat_str` with which tiktoken splits as a model that `write` accepts does."""
    pattern = writing.only_pattern(model)
    if not pattern:
        return r"[\s\S]+"
    return pattern if scanner_for([pattern]) else translation.to_tiktoken(pattern)


def write(model: Model, path: str, differences: writing.Differences) -> dict[str, bytes]:
    writing.require_plain_bytes(model)
    if model.merges is not None or not model.whole_words:
        unbuilt = writing.unbuilt_tokens(model, writing.merges_by_rank(model))
        if unbuilt and not model.whole_words:
            differences.append(
                f"no merge builds the token {writing.shown(unbuilt[0])}, yet tiktoken gives it for "
                'that word: use "huggingface"'
            )
    if model.patterns and pattern_of(model) != writing.only_pattern(model):
        differences.append(
            f"tiktoken reads the model's pattern differently, and needs {pattern_of(model)!r}"
        )
    writing.check_gaps(model, "tiktoken", differences)
    return {path: _lines(model.normal_ids().items())}


# ---- tekken.json ----

_LAST_VERSION_WITH_IMPLIED_NAMES = 7
_IMPLIED_NAMES = """
    <unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS]
    [/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX]
    [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]
"""


def read_tekken(content: dict[str, Any], request: Request) -> Model:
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
    is_replaced = request.pattern is not ...
    patterns = () if is_replaced else resolve_as_tiktoken(field(config, "pattern", str))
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
