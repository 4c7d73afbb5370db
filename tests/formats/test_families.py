"""Twenty published tokenizers give the ids and the text of their own libraries."""

import json
import warnings
from base64 import b64decode
from functools import partial

import hf_files as hf
import pytest
import sentencepiece
import tiktoken
import tokenizers
from hypothesis import given

import bpecore
from bpecore.formats.huggingface import writer
from bpecore.model.known_patterns import KIMI_AS_PUBLISHED, PATTERNS
from bpecore.testing import check_round_trip, texts

TOKENIZER_JSON = """
    chatglm3 clip command-r deepseek falcon gemma3 gpt-oss llama2-json llama3.1 neox phi-2
    phi-3-mini qwen3 smollm2 tortoise
"""
EXPORTED = ("chatglm3", "clip", "command-r", "falcon", "tortoise")  # the others' steps are common
KNOWN_IDS = {
    "command-r": ("Hello world", [28339, 3845]),
    "falcon": ("pay 12345, ok?!", [9216, 204, 10963, 2617, 23, 4469, 10350]),
    "clip": ("A red kite, really.", [320, 736, 19867, 267, 1414, 269]),
    "kimi": ("Hello world", [19180, 2695]),
}


def check(name, ours, same):
    for text in [hf.TEXT[-20_000:], *hf.AWKWARD]:
        same(text)
    check_round_trip(ours, "a</w> </W>")  # the text of CLIP's suffix

    @given(texts(ours))
    def on_generated_text(text):
        same(text)
        check_round_trip(ours, text)

    on_generated_text()
    if name in KNOWN_IDS:
        text, ids = KNOWN_IDS[name]
        assert ours.encode(text) == ids


@pytest.mark.parametrize("name", TOKENIZER_JSON.split())
def test_hugging_face(family_folder, name):
    path = family_folder(name) / "tokenizer.json"
    with warnings.catch_warnings(action="ignore"):
        ours = bpecore.load(path)
    check(name, ours, partial(hf.assert_same, ours, tokenizers.Tokenizer.from_file(str(path))))
    if name in EXPORTED:
        content = writer.tokenizer_json(ours._model, differences := [])
        assert not differences
        assert content["model"]["vocab"] == json.loads(path.read_bytes())["model"]["vocab"]
        exported = tokenizers.Tokenizer.from_str(json.dumps(content))
        for text in [hf.TEXT[-20_000:], *hf.AWKWARD]:
            hf.assert_same(ours, exported, text)


@pytest.mark.parametrize("name", ["chinese-llama2", "internlm2"])
def test_sentencepiece(family_folder, name):
    path = family_folder(name) / "tokenizer.model"
    ours, theirs = bpecore.load(path), sentencepiece.SentencePieceProcessor(model_file=str(path))

    def same(text):
        ids = theirs.encode(text)
        assert (ours.encode(text), ours.decode(ids)) == (ids, theirs.decode(ids))

    check(name, ours, same)


@pytest.mark.parametrize(
    ("name", "file", "pattern"),
    [
        ("kimi", "tiktoken.model", KIMI_AS_PUBLISHED),
        ("qwen3.5", "qwen3_6.tiktoken", PATTERNS["qwen3.5"]),
        ("phi-3-small", "cl100k_base.tiktoken", PATTERNS["cl100k"]),
    ],
    ids=["kimi", "qwen3.5", "phi-3-small"],
)
def test_tiktoken(family_folder, name, file, pattern):
    path = family_folder(name) / file
    lines = map(bytes.split, path.read_bytes().splitlines())
    ranks = {b64decode(token): int(rank) for token, rank in lines}
    theirs = tiktoken.Encoding(name, pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    ours = bpecore.load(path, pattern=pattern)

    def same(text):
        ids = theirs.encode_ordinary(text)
        assert (ours.encode(text), ours.decode(ids)) == (ids, theirs.decode(ids))

    check(name, ours, same)
