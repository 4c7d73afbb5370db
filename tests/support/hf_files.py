"""Small tokenizer.json files of every family, and comparisons with Hugging Face."""

import json
import warnings
from functools import cache
from pydoc_data.topics import topics

import pytest
import tokenizers
from tokenizers import pre_tokenizers

import bpecore
from bpecore.model.known_patterns import PATTERNS

MIXED = (
    "Café naïve Ångström 你好，世界 こんにちは 안녕하세요 привет 12345 3.14 👍🏽\n    x = 1\n" * 30
)
TEXT = "\n".join(topics.values())[:60_000] + MIXED
AWKWARD = [
    "",
    " ",
    "  a",
    " a b ",
    "a\n\n  b\t",
    "def f():\n" + " " * 37 + "return 1234567\n",
    MIXED,
]

DEEPSEEK = [
    r"\p{N}{1,3}",
    "[一-龥\u3040-ゟ゠-ヿ]+",
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
    "| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
]
PREPEND = {"type": "Prepend", "prepend": "▁"}
REPLACE = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
RESTORE = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
UNDO = [RESTORE, {"type": "ByteFallback"}, {"type": "Fuse"}]
STRIP = {"type": "Strip", "content": " ", "start": 1, "stop": 0}


def byte_level(prefix=False, regex=True):
    return {
        "type": "ByteLevel",
        "add_prefix_space": prefix,
        "trim_offsets": True,
        "use_regex": regex,
    }


def split(pattern, behavior="Isolated", invert=False, kind="Regex"):
    return {"type": "Split", "pattern": {kind: pattern}, "behavior": behavior, "invert": invert}


def metaspace(scheme, split=False):
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}


def in_turn(*steps, key="pretokenizers"):
    return {"type": "Sequence", key: list(steps)}


def after_splits(*steps):
    return {"pre_tokenizer": in_turn(*steps, byte_level(regex=False))}


BYTE_FAMILIES = {
    "gpt2": {},
    "prefix": {"pre_tokenizer": byte_level(prefix=True)},
    "smollm2": {
        "pre_tokenizer": in_turn({"type": "Digits", "individual_digits": True}, byte_level())
    },
    "numbers": {
        "pre_tokenizer": in_turn({"type": "Digits", "individual_digits": False}, byte_level())
    },
    "llama3": after_splits(split(PATTERNS["llama3"])) | {"model": {"ignore_merges": True}},
    "qwen": after_splits(split(PATTERNS["qwen2"])) | {"normalizer": {"type": "NFC"}},
    "nfkc": {"normalizer": {"type": "NFKC"}, "pre_tokenizer": byte_level(prefix=True)},
    "deepseek": after_splits(*map(split, DEEPSEEK)) | {"normalizer": in_turn(key="normalizers")},
    "cl100k-as-tiktoken-spells-it": after_splits(split(PATTERNS["cl100k"])),
    "inverted": after_splits(split(PATTERNS["o200k"], "Removed", invert=True)),
    "unsplit": after_splits(),
}
CODEPOINT_FAMILIES = {
    "prepend": {"normalizer": in_turn(PREPEND, REPLACE, key="normalizers")},
    "first": {"pre_tokenizer": metaspace("first")},
    "always": {"pre_tokenizer": metaspace("always")},
    "gemma": {
        "normalizer": REPLACE,
        "pre_tokenizer": split(" ", "MergedWithPrevious", kind="String"),
        "decoder": in_turn(*UNDO, key="decoders"),
    },
    "split": {
        "pre_tokenizer": metaspace("always", split=True),
        "decoder": in_turn(metaspace("always"), {"type": "ByteFallback"}, key="decoders"),
    },
    "unknowns": {
        "normalizer": {"type": "NFKC"},
        "pre_tokenizer": metaspace("first", split=True),
        "decoder": metaspace("first"),
        "model": {"byte_fallback": False},
    },
    "whole-words": {
        "pre_tokenizer": metaspace("always", split=True),
        "model": {"ignore_merges": True},
    },
}
FAMILIES = [*BYTE_FAMILIES, *CODEPOINT_FAMILIES]


@cache
def _trained(in_bytes):
    """A vocabulary from Hugging Face's trainer, with no splitting so that tokens cross words."""
    tok = tokenizers.Tokenizer(tokenizers.models.BPE())
    if in_bytes:
        tok.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        options = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
    else:
        tok.pre_tokenizer = pre_tokenizers.Metaspace(split=False)
        options = {"special_tokens": ["<unk>", *(f"<0x{b:02X}>" for b in range(256))]}
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=800, show_progress=False, **options)
    tok.train_from_iterator(TEXT.splitlines(keepends=True), trainer)
    return json.dumps(json.loads(tok.to_str())["model"])


def build(family, added=(("<s>", "special"), ("</s>", "special")), **changes):
    """Return a tokenizer.json's content. `added` holds each added token's text and flag names."""
    in_bytes = family in BYTE_FAMILIES
    model = json.loads(_trained(in_bytes))
    if in_bytes:
        content = {"pre_tokenizer": byte_level(), "decoder": byte_level()} | BYTE_FAMILIES[family]
    else:
        model |= {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
        content = {"decoder": in_turn(*UNDO, STRIP, key="decoders")} | CODEPOINT_FAMILIES[family]
    model |= content.get("model", {}) | changes.pop("model", {})
    ids, entries = dict(model["vocab"]), []
    for name, flags in added:
        names = ("special", "lstrip", "rstrip", "single_word", "normalized")
        entry = {"id": ids.setdefault(name, len(ids)), "content": name}
        entries.append(entry | {flag: flag in flags.split() for flag in names})
    content |= {"version": "1.0", "added_tokens": entries, "model": model} | changes
    return json.loads(json.dumps(content))


def load(content, **options):
    return bpecore.load(json.dumps(content).encode(), **options)


def both(content):
    return load(content), tokenizers.Tokenizer.from_str(json.dumps(content))


def assert_same(ours, theirs, text, decoded=True):
    ids = theirs.encode(text, add_special_tokens=False).ids
    assert ours.encode(text, allowed_special="all") == ids
    if decoded:
        assert ours.decode(ids) == theirs.decode(ids, skip_special_tokens=False)


def quietly(function, *args, **options):
    """Call `function`, and fail if it warns."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return function(*args, **options)


def hub_file(repo, name):
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(repo, name)
    except OSError as error:
        pytest.skip(f"cannot download {name} of {repo}: {error}")
