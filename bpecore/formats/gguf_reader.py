"""Reads the tokenizer in a GGUF file's metadata, as llama.cpp runs it.

llama.cpp has three kinds of BPE. "llama" merges characters by score, as SentencePiece does. "gpt2"
and "gemma4" hold the vocabulary and the merges of a tokenizer.json, and are read as one.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .._util.warning import warn
from ..errors import ModelError
from ..model import Added, Kind, Model, Prefix, Strip, configuration
from ..model.alphabet import SPACE
from ..model.configuration import DEFAULT_TEMPLATE
from ..model.tokens import MATCHED_KINDS, Draft, ids_of_kind, text_of
from . import huggingface, llama_cpp
from .gguf_container import Metadata, parse
from .huggingface.steps import ESCAPE_SPACES, RESTORE_SPACES
from .reading import Request, check_id, codepoint_model

_OTHER_KINDS = {"bert": "WordPiece", "t5": "Unigram"}
_TYPE_NAMES = {bytes: "string", int: "integer", float: "number", bool: "bool"}
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}


def read(data: bytes, request: Request) -> Model:
    metadata = parse(data)
    kind = _text(metadata, llama_cpp.PREFIX + "model")
    if kind in ("", "none", "no_vocab"):
        raise ModelError(
            "this GGUF file holds no tokenizer: load the language model's own file, or its first "
            "part if it has several"
        )
    if kind not in ("llama", "gpt2", "gemma4"):
        raise ModelError(
            f"this is a {_OTHER_KINDS.get(kind, kind)!r:.40} model, and bpecore reads only "
            "BPE from GGUF: load the model's tokenizer.json"
        )
    tokens, kinds = _vocabulary(metadata)
    name = kind if kind == "gemma4" else _text(metadata, llama_cpp.PREFIX + "pre")
    if kind == "llama":
        model, adds_bos = _by_score(metadata, tokens, kinds), True
    elif name in llama_cpp.OF_CHARACTERS:
        model, adds_bos = (
            _characters_by_merges(metadata, tokens, kinds),
            llama_cpp.OF_CHARACTERS[name],
        )
    else:
        pre = _pre_tokenizer(name, request)
        model, adds_bos = _bytes_by_merges(metadata, tokens, kinds, pre), pre.adds_bos
    return _configured(_with_stripping(model, metadata, name), metadata, adds_bos)


def _value(metadata: Metadata, key: str, kind: type, default: Any = None) -> Any:
    if key in metadata and type(metadata[key]) is not kind:
        raise ModelError(f"{key} must be one {_TYPE_NAMES[kind]}, not {metadata[key]!r:.60}")
    return metadata.get(key, default)


def _text(metadata: Metadata, key: str) -> str:
    return _decoded([_value(metadata, key, bytes, b"")], key)[0]


def _decoded(values: list[bytes], key: str) -> list[str]:
    try:
        return list(map(bytes.decode, values))
    except UnicodeDecodeError as error:
        raise ModelError(f"{key} holds {error.object!r:.60}, which is not UTF-8") from None


def _array(metadata: Metadata, name: str, *kinds: type, size: int | None = None) -> list[Any]:
    key = llama_cpp.PREFIX + name
    if key not in metadata:
        raise ModelError(f"the key {key} is missing")
    items = metadata[key]
    if not isinstance(items, list) or (items and type(items[0]) not in kinds):
        raise ModelError(f"{key} must be an array of {_TYPE_NAMES[kinds[0]]}s, not {items!r:.60}")
    if size is not None and len(items) < size:
        raise ModelError(f"{key} has {len(items):,} items for {size:,} tokens")
    return items[:size]


def _vocabulary(metadata: Metadata) -> tuple[list[bytes], bytearray]:
    """Return the tokens and their kinds, which GGUF numbers as SentencePiece does."""
    tokens = _array(metadata, "tokens", bytes)
    if not tokens:
        raise ModelError("the vocabulary is empty")
    check_id(len(tokens) - 1)
    types = [Kind.NORMAL] * len(tokens)
    if llama_cpp.PREFIX + "token_type" in metadata:
        types = _array(metadata, "token_type", int, size=len(tokens))
    if strange := set(types).difference(Kind):
        raise ModelError(f"the file is damaged: {min(strange)} is not a type of token")
    kinds = bytearray(types)
    for i, token in enumerate(tokens):
        # Older converters gave their padding other types.
        if not token or (kinds[i] != Kind.NORMAL and token == llama_cpp.padding(i)):
            tokens[i], kinds[i] = llama_cpp.padding(i), Kind.UNUSED
    if len(set(tokens)) < len(tokens):
        last = {token: i for i, token in enumerate(tokens)}
        first = next(i for i, token in enumerate(tokens) if last[token] != i)
        raise ModelError(f"ids {first} and {last[tokens[first]]} are both {tokens[first]!r:.60}")
    for i, is_special in llama_cpp.special_by_name(tokens, metadata).items():
        if kinds[i] != Kind.UNKNOWN:
            kinds[i] = Kind.CONTROL if is_special else Kind.NORMAL
    if pair := llama_cpp.overlap(
        [tokens[i] for kind in MATCHED_KINDS for i in ids_of_kind(kinds, kind)]
    ):
        first_text, second_text = (token.decode(errors="replace") for token in pair)
        raise ModelError(
            f"the added tokens {first_text!r:.60} and {second_text!r:.60} can overlap, and there "
            "llama.cpp takes the longer, which bpecore cannot: load the model's tokenizer.json"
        )
    return tokens, kinds


def _pre_tokenizer(name: str, request: Request) -> llama_cpp.PreTokenizer:
    if name in llama_cpp.PRE_TOKENIZERS:
        return llama_cpp.PRE_TOKENIZERS[name]
    if request.pattern is not ...:
        return llama_cpp.PreTokenizer(())
    cause = f"the pre-tokenizer {name!r:.60} is not supported"
    if name in ("", "default"):
        cause = "the file names no pre-tokenizer"
    raise ModelError(
        f"{cause}, and a GGUF file holds no split pattern: pass the one in the model's "
        'tokenizer.json, as in pattern="llama3"'
    )


def _as_tokenizer_json(
    metadata: Metadata, tokens: list[bytes], kinds: bytearray, **bpe: Any
) -> dict[str, Any]:
    texts = _decoded(tokens, llama_cpp.PREFIX + "tokens")
    merges = _decoded(_array(metadata, "merges", bytes), llama_cpp.PREFIX + "merges")
    added = [
        {"id": i, "content": texts[i], "special": kind != Kind.USER_DEFINED}
        for kind in MATCHED_KINDS
        for i in ids_of_kind(kinds, kind)
    ]
    vocab = {text: i for i, text in enumerate(texts)}
    return {"model": {"vocab": vocab, "merges": merges, **bpe}, "added_tokens": added}


def _bytes_by_merges(
    metadata: Metadata, tokens: list[bytes], kinds: bytearray, pre: llama_cpp.PreTokenizer
) -> Model:
    content = _as_tokenizer_json(metadata, tokens, kinds, ignore_merges=pre.whole_words)
    draft = Draft(huggingface.read(content | {"pre_tokenizer": _BYTE_LEVEL}))
    for i in ids_of_kind(kinds, Kind.UNUSED):
        if tokens[i] == llama_cpp.padding(i):
            draft.tokens[i], draft.kinds[i] = b"", Kind.UNUSED
    return replace(
        draft.finish(), normalizers=pre.normalizers, patterns=pre.patterns, export_settings={}
    )


def _characters_by_merges(metadata: Metadata, tokens: list[bytes], kinds: bytearray) -> Model:
    content = _as_tokenizer_json(metadata, tokens, kinds, byte_fallback=True)
    decoders = [RESTORE_SPACES, {"type": "ByteFallback"}, {"type": "Fuse"}]
    content |= {"normalizer": ESCAPE_SPACES, "decoder": {"type": "Sequence", "decoders": decoders}}
    model = huggingface.read(content)
    crosses_lines = any(b"\n" in token and token.strip(b"\n") for token in tokens)
    return replace(model, patterns=(llama_cpp.LINES,)) if crosses_lines else model


def _by_score(metadata: Metadata, tokens: list[bytes], kinds: bytearray) -> Model:
    texts = _decoded(tokens, llama_cpp.PREFIX + "tokens")
    scores = _array(metadata, "scores", float, int, size=len(tokens))
    learned = [scores[i] for i in ids_of_kind(kinds, Kind.NORMAL)]
    if len(learned) > 1 and min(learned) == max(learned):
        warn(
            "every token of this file has the same score, so neither llama.cpp nor bpecore gives "
            "the original model's ids: convert it again, from a folder that has a tokenizer.model"
        )
    added = {}
    for i in ids_of_kind(kinds, Kind.USER_DEFINED):
        added[i] = Added(0)
        if SPACE in texts[i]:  # only a typed `▁` matches it, so spaces reach it by merging
            kinds[i] = Kind.NORMAL
    unknown = _role(metadata, "unk_token", len(tokens), default=kinds.find(Kind.UNKNOWN))
    kinds = kinds.replace(bytes([Kind.UNKNOWN]), bytes([Kind.CONTROL]))
    if unknown is not None and kinds[unknown] == Kind.CONTROL:
        kinds[unknown], added[unknown] = Kind.UNKNOWN, Added.SPECIAL
    has_prefix = _value(metadata, llama_cpp.PREFIX + "add_space_prefix", bool, True)
    return codepoint_model(
        tokens,
        kinds,
        has_prefix=has_prefix,
        escapes=True,
        scores=scores,
        added=added,
        prefix=Prefix.EVERY if has_prefix else Prefix.SPEC,
        strip=Strip.ONE_SPACE if has_prefix else Strip.NONE,
    )


def _with_stripping(model: Model, metadata: Metadata, pre_name: str) -> Model:
    """GGUF cannot say that a token takes the whitespace beside it. llama.cpp goes by names."""
    name, draft = _value(metadata, "general.name", bytes, b"").lower(), Draft(model)
    if pre_name in ("jina-v2-de", "jina-v2-es", "jina-v2-code"):
        flag, texts = Added.LSTRIP, {"<mask>"}
    elif b"phi-3" in name or b"phi3" in name:
        flag, texts = Added.RSTRIP, draft.matched.keys() - {"<unk>", "<s>", "<|endoftext|>"}
    elif b"modern-bert" in name:
        flag, texts = Added.LSTRIP, {"[MASK]"}
    else:
        return model
    for text, i in draft.matched.items():
        if text in texts:
            draft.match(i, flag | (draft.flags(i) or 0))
    return draft.finish()


def _role(metadata: Metadata, role: str, size: int, default: int = -1) -> int | None:
    """Return a role's id. Converters write -1, signed or not, for a role that no token has."""
    i: int = _value(metadata, llama_cpp.PREFIX + llama_cpp.ROLES[role], int, default)
    if i in (-1, 2**32 - 1):
        return None
    if not 0 <= i < size:
        raise ModelError(
            f"{llama_cpp.PREFIX}{llama_cpp.ROLES[role]} is {i}, but there are {size:,} tokens"
        )
    return i


def _configured(model: Model, metadata: Metadata, adds_bos: bool) -> Model:
    """Enter the special ids and the chat templates under tokenizer_config.json's keys."""
    ids = {role: _role(metadata, role, len(model.tokens)) for role in llama_cpp.ROLES}
    no_token = (b"", llama_cpp.NO_EOS[model.mode])
    ids = {role: i for role, i in ids.items() if i is not None and model.tokens[i] not in no_token}
    # To name an ordinary token would make it a special one in an export.
    matched = set(Draft(model).matched.values())
    config: dict[str, Any] = {role: text_of(model, i) for role, i in ids.items() if i in matched}
    model = replace(
        model, bos_id=ids.get("bos_token", model.bos_id), eos_id=ids.get("eos_token", model.eos_id)
    )
    for key, default in (("add_bos_token", adds_bos), ("add_eos_token", False)):
        config[key] = _value(metadata, llama_cpp.PREFIX + key, bool, default)
    templates = {
        key.removeprefix(llama_cpp.CHAT_TEMPLATE)[1:] or DEFAULT_TEMPLATE: _text(metadata, key)
        for key in metadata
        if f"{key}.".startswith(f"{llama_cpp.CHAT_TEMPLATE}.")
    }
    if templates:
        config["chat_template"] = configuration.chat_template_value(templates)
    return replace(model, config=config)
