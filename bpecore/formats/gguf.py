"""GGUF, llama.cpp's format: a tokenizer in the metadata that comes before a model's weights.

A file is read as llama.cpp runs it, and written with no weights.

llama.cpp has three kinds of BPE. "llama" merges characters by score, as SentencePiece does. "gpt2"
and "gemma4" hold the vocabulary and the merges of a tokenizer.json, and are read as one.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .._util.warning import warn
from ..errors import ModelError
from ..model import Added, Joining, Kind, Model, Prefix, Strip, configuration
from ..model.alphabet import SPACE, SPACE_BYTES
from ..model.configuration import DEFAULT_TEMPLATE
from ..model.known_patterns import scanner_for
from ..model.tokens import MATCHED_KINDS, Draft, ids_of_kind, text_of
from . import huggingface, llama_cpp, writing
from .gguf_container import Metadata, parse, serialize
from .huggingface.steps import ESCAPE_SPACES, RESTORE_SPACES
from .reading import Request, check_id, codepoint_model, encode
from .writing import Differences, shown

_OTHER_KINDS = {"bert": "WordPiece", "t5": "Unigram"}
_TYPE_NAMES = {bytes: "string", int: "integer", float: "number", bool: "bool"}
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
_CASES = "a word has capitals that are not ASCII, or in older builds combining marks"
# The patterns that llama.cpp only comes close to: its name for each, and where it splits otherwise
_INEXACT = {
    "cl100k": ("llama-bpe", "a text ends in whitespace that goes on after a line break"),
    "o200k": ("gpt-4o", _CASES),
    "tekken": ("tekken", _CASES),
    "deepseek": ("deepseek-v3", "a text has a `~`, in older builds"),
    "kimi": ("kimi-k2", "a word has capitals inside it, or combining marks as in Hindi"),
}


# ---- Reading ----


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


# ---- Writing ----


def write(model: Model, path: str, differences: Differences) -> dict[str, bytes]:
    if model.algorithm != "bpe":
        raise ModelError(f'this {model.algorithm} model has no merges: use "huggingface"')
    spaces_words = model.joining not in (Joining.PLAIN, Joining.VERBATIM)
    has_marks = model.word_suffix or model.subword_prefix
    if has_marks or spaces_words or model.option("treat_whitespace_as_suffix"):
        raise _cannot('marks the starts or ends of words: use "huggingface"')
    tokens, types = _tokens_and_types(model)
    if model.mode == "byte":
        keys = _byte_keys(model, tokens, differences)
    else:
        keys = _codepoint_keys(model, differences)
    _check_added_tokens(model, tokens, differences)
    keys |= {"tokens": tokens, "token_type": types, **_role_keys(model, differences)}
    metadata = {"general.architecture": b"llama"}  # llama.cpp wants one that it knows
    metadata |= {llama_cpp.PREFIX + key: value for key, value in keys.items()}
    return {path: serialize(metadata | _templates(model))}


def _cannot(reason: str) -> ModelError:
    return ModelError(f"llama.cpp cannot run this model, which {reason}")


def _other_ids(where: str) -> str:
    return f"llama.cpp gives other ids where {where}"


def _not_normalized(model: Model) -> str:
    text = "is not in NFC" if tuple(model.normalizers) == ("NFC",) else "changes when normalized"
    return _other_ids(f"a text {text}, since it does not normalize")


# ---- Writing: tokens ----


def _tokens_and_types(model: Model) -> tuple[list[bytes], list[int]]:
    """Return each token's text and type. llama.cpp seeks special and added tokens in raw text."""
    texts = writing.token_names(model)
    tokens = [encode(text) or llama_cpp.padding(i) for i, text in enumerate(texts)]
    types, draft = list(model.kinds), Draft(model)
    for i in draft.matched.values():
        flags = draft.flags(i)
        if types[i] == Kind.USER_DEFINED and _is_matched_late(draft, i):
            if model.mode == "codepoint":
                tokens[i] = tokens[i].replace(SPACE_BYTES, b" ")
        elif types[i] == Kind.UNKNOWN:
            if flags is None and model.is_from_tokenizer_json():
                types[i] = int(Kind.UNUSED)  # its text is ordinary text
        elif flags is not None:
            types[i] = int(Kind.CONTROL if flags & Added.SPECIAL else Kind.USER_DEFINED)
    if len(set(tokens)) < len(tokens):
        raise _cannot("has two tokens that GGUF spells alike: rename the added one")
    return tokens, types


def _is_matched_late(draft: Draft, i: int) -> bool:
    """Tell a token that is sought in normalized text, after the other added tokens."""
    flags = draft.flags(i)
    return draft.kinds[i] == Kind.USER_DEFINED if flags is None else Added.NORMALIZED in flags


def _check_added_tokens(model: Model, tokens: list[bytes], differences: Differences) -> None:
    draft = Draft(model)
    matched = set(draft.matched.values())
    for i, flags in model.added.items():
        if flags & (Added.LSTRIP | Added.RSTRIP | Added.SINGLE_WORD):
            reason = "GGUF cannot express lstrip, rstrip or single_word"
            differences.append(_other_ids(f"a text has {shown(tokens[i])}, since {reason}"))
            break
    for i, is_special in llama_cpp.special_by_name(tokens, ()).items():
        if is_special != (i in matched):
            kind = "a special" if is_special else "an ordinary"
            differences.append(
                _other_ids(f"a text has {shown(tokens[i])}, which it takes for {kind} token")
            )
    late = {tokens[i] for i in matched if _is_matched_late(draft, i)}
    if pair := llama_cpp.overlap([tokens[i] for i in matched], late):
        differences.append(
            _other_ids(f"the added tokens {shown(pair[0])} and {shown(pair[1])} overlap")
            + ", since it takes the longer and not the leftmost: leave one out"
        )


# ---- Writing: byte mode ----


def _byte_keys(model: Model, tokens: list[bytes], differences: Differences) -> Metadata:
    name = _pre_tokenizer_name(model, differences)
    pre = llama_cpp.PRE_TOKENIZERS[name]
    if tuple(model.normalizers) != pre.normalizers:
        differences.append(_not_normalized(model))
    if model.prefix != Prefix.SPEC:
        differences.append("llama.cpp puts no space before the text of a byte-level model")
    if Kind.UNKNOWN in model.kinds:
        differences.append(_other_ids("a byte has no token, since it gives no unknown token"))
    merges = model.merges
    if merges is None:
        merges = list(model.last_merges().values())
    if pre.whole_words != model.whole_words and (
        unbuilt := writing.unbuilt_tokens(model, model.last_merges())
    ):
        differences.append(
            _other_ids(f"a word is one of the {len(unbuilt):,} tokens that no merge builds")
            + f", such as {shown(unbuilt[0])}"
        )
    pairs = [b"%b %b" % (tokens[left], tokens[right]) for left, right in merges]
    return {"model": b"gpt2", "pre": name.encode(), "merges": pairs}


def _pre_tokenizer_name(model: Model, differences: Differences) -> str:
    """Name the pre-tokenizer that comes closest to the model's steps."""
    patterns = tuple(model.patterns)
    if (scanner := scanner_for(patterns)) in _INEXACT:
        name, where = _INEXACT[scanner]
        patterns = llama_cpp.PRE_TOKENIZERS[name].patterns
        differences.append(
            f"{_other_ids(where)}, since it only comes close to the {scanner} pattern: train "
            'with pattern="llama3"'
        )
    split = scanner_for(patterns) or patterns
    mismatches = {
        name: (pre.normalizers != tuple(model.normalizers), pre.whole_words != model.whole_words)
        for name, pre in llama_cpp.PRE_TOKENIZERS.items()
        if (scanner_for(pre.patterns) or pre.patterns) == split
    }
    if not mismatches:
        raise _cannot(
            "does not split text with a pattern that is built into llama.cpp: train with one that "
            'is, such as "llama3", "qwen2" or "gpt2"'
        )
    return min(mismatches, key=mismatches.__getitem__)


# ---- Writing: codepoint mode ----


def _codepoint_keys(model: Model, differences: Differences) -> Metadata:
    if not model.option("byte_fallback"):
        raise _cannot("has no tokens for bytes: train it with byte_fallback=True")
    if model.patterns or model.whole_words or not model.option("escape_whitespaces"):
        raise _cannot("merges characters, but does not treat spaces as SentencePiece does")
    if model.normalizers or model.option("precompiled_charsmap"):
        differences.append(_not_normalized(model))
    if model.option("remove_extra_whitespaces"):
        differences.append(
            _other_ids("a text has extra spaces: train with remove_extra_whitespaces=False")
        )
    _check_merging_by_score(model, differences)
    has_prefix = bool(model.prefix or model.option("add_dummy_prefix"))
    if has_prefix:
        _check_prefix(model, differences)
    scores = list(map(float, model.scores))
    return {"model": b"llama", "pre": b"default", "scores": scores, "add_space_prefix": has_prefix}


def _check_prefix(model: Model, differences: Differences) -> None:
    """llama.cpp puts a `▁` before each stretch of text between added tokens."""
    draft = Draft(model)
    ids = draft.matched.values()
    if model.prefix not in (Prefix.SPEC, Prefix.EVERY):
        differences.append(_other_ids("a text starts with a space, since it adds one more ▁"))
    has_late_tokens = any(_is_matched_late(draft, i) for i in ids)
    does_the_same = model.prefix == Prefix.EVERY and not has_late_tokens
    if not does_the_same and writing.is_for_chat(model, model.config, ids):
        differences.append(writing.extra_spaces("llama.cpp"))


def _check_merging_by_score(model: Model, differences: Differences) -> None:
    """llama.cpp merges any two neighbours that spell a token, by its score and of any kind."""
    size = len(model.tokens)
    tokens = [*model.tokens, llama_cpp.padding(size)]
    kinds, scores = bytearray([Kind.NORMAL] * size + [Kind.UNKNOWN]), [*model.scores, 0.0]
    as_llama_cpp = codepoint_model(tokens, kinds, has_prefix=False, escapes=True, scores=scores)
    theirs = as_llama_cpp.last_merges()
    never_merged = ids_of_kind(model.kinds, Kind.UNUSED) + ids_of_kind(model.kinds, Kind.BYTE)
    wrong = [i for i in never_merged if i in theirs]
    if model.merges is not None:
        # The list must hold the same last merges, in the same order.
        place, last = {pair: n for n, pair in enumerate(model.merges)}, -1
        ordinary = theirs.keys() & ids_of_kind(model.kinds, Kind.NORMAL)
        for i in sorted(ordinary - model.added.keys(), key=lambda i: -model.scores[i]):
            is_run_of_spaces = not model.tokens[i].decode().strip(SPACE)
            if place.get(theirs[i], -1) <= last and not is_run_of_spaces:
                wrong.append(i)
            last = place.get(theirs[i], last)
    if wrong:
        token = shown(model.tokens[wrong[0]])
        differences.append(_other_ids(f"a text has {token}, which it merges by score"))


# ---- Writing: the configuration ----


def _role_keys(model: Model, differences: Differences) -> Metadata:
    ids = {
        role: configuration.role_id(model, role)
        for role in llama_cpp.ROLES
        if role in configuration.USUAL_ROLES or role in model.config
    }
    keys: Metadata = {llama_cpp.ROLES[role]: i for role, i in ids.items() if i is not None}
    for marker, side in (("bos", "id_before"), ("eos", "id_after")):
        is_added = model.config.get(f"add_{marker}_token")
        if "post_processor" in model.export_settings:  # which transformers obeys instead
            is_added = model.export_settings.get(side) == ids[f"{marker}_token"]
        keys[f"add_{marker}_token"] = bool(is_added) and ids[f"{marker}_token"] is not None
    if ids["eos_token"] is None and llama_cpp.NO_EOS[model.mode] in model.tokens:
        keys[llama_cpp.ROLES["eos_token"]] = model.tokens.index(llama_cpp.NO_EOS[model.mode])
    elif ids["eos_token"] is None:
        differences.append(
            "this model has no EOS, so llama.cpp would stop generating at an ordinary token: name "
            "one with tok.with_config(eos_token=...)"
        )
    return keys


def _templates(model: Model) -> Metadata:
    keys: Metadata = {}
    others = []
    for name, text in configuration.chat_templates(model.config).items():
        if name == DEFAULT_TEMPLATE:
            keys[llama_cpp.CHAT_TEMPLATE] = encode(text)
        else:
            keys[f"{llama_cpp.CHAT_TEMPLATE}.{name}"] = encode(text)
            others.append(encode(name))
    return keys | {llama_cpp.CHAT_TEMPLATE + "s": others} if others else keys
