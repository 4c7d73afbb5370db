"""Writes a GGUF file with a tokenizer and no weights, and finds where llama.cpp would differ."""

from __future__ import annotations

from ..errors import ModelError
from ..model import Added, Joining, Kind, Model, Prefix, configuration
from ..model.alphabet import SPACE, SPACE_BYTES
from ..model.configuration import DEFAULT_TEMPLATE
from ..model.known_patterns import scanner_for
from ..model.tokens import Draft, ids_of_kind
from . import llama_cpp, writing
from .gguf_container import Metadata, serialize
from .reading import codepoint_model, encode
from .writing import Differences, shown

_CASES = "a word has capitals that are not ASCII, or in older builds combining marks"
# The patterns that llama.cpp only comes close to: its name for each, and where it splits otherwise
_INEXACT = {
    "cl100k": ("llama-bpe", "a text ends in whitespace that goes on after a line break"),
    "o200k": ("gpt-4o", _CASES),
    "tekken": ("tekken", _CASES),
    "deepseek": ("deepseek-v3", "a text has a `~`, in older builds"),
    "kimi": ("kimi-k2", "a word has capitals inside it, or combining marks as in Hindi"),
}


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


# ---- Tokens ----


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


# ---- Byte mode ----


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


# ---- Codepoint mode ----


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


# ---- The configuration ----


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
