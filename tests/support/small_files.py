"""A tiny file of each format but `.model`."""

import json
from base64 import b64encode

import hf_files as hf

import bpecore
from bpecore.formats.gguf_writer import write as write_gguf
from bpecore.model.alphabet import spell
from bpecore.model.known_patterns import PATTERNS
from bpecore.tokenizer.internal import model_of

TOKENS = [*(bytes([b]) for b in range(256)), b"ab", b"abc"]
VOCAB = {spell(token): i for i, token in enumerate(TOKENS)}


def tekken():
    sizes = {"default_vocab_size": 260, "default_num_special_tokens": 3}
    return {
        "config": {"pattern": PATTERNS["tekken"], "version": "v11", **sizes},
        "vocab": [{"rank": i, "token_bytes": b64encode(t).decode()} for i, t in enumerate(TOKENS)],
        "special_tokens": [{"rank": 0, "token_str": "<unk>"}, {"rank": 1, "token_str": "<s>"}],
    }


def tokenizer_json(family):
    vocab = VOCAB
    if family in hf.CODEPOINT_FAMILIES:
        names = ["<unk>", *(f"<0x{b:02X}>" for b in range(256)), "▁", "a", "b", "c", "ab", "abc"]
        vocab = {name: i for i, name in enumerate(names)}
    template = {
        "type": "TemplateProcessing",
        "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}],
        "special_tokens": {"<s>": {"ids": [len(vocab)]}},
    }
    model = {"vocab": vocab, "merges": [["a", "b"], ["ab", "c"]]}
    added = [("<s>", "special"), ("<x>", "normalized rstrip")]
    return hf.build(family, added, model=model, post_processor=template)


def gguf(family):
    """Export a tokenizer.json's model as GGUF."""
    tok = bpecore.load(json.dumps(tokenizer_json(family)).encode())
    return write_gguf(model_of(tok.with_config(chat_template="x")), "f", [])


def folders():
    """For each text format, its files by name. The first is the one to load."""
    as_json = lambda content: json.dumps(content, indent=1, ensure_ascii=False).encode()  # noqa: E731
    return {
        "ranks": {"f": b"".join(b"%b %d\n" % (b64encode(t), i) for i, t in enumerate(TOKENS))},
        "minbpe": {"f": b"minbpe v1\n\\S+\n1\n<s> 258\n97 98\n256 99\n"},
        "tekken": {"f": as_json(tekken())},
        "bytes": {"f": as_json(tokenizer_json("gpt2"))},
        "codepoints": {"f": as_json(tokenizer_json("first"))},
        "pair": {"vocab.json": as_json(VOCAB), "merges.txt": b"#version: 0.2\na b\nab c\n"},
    }
