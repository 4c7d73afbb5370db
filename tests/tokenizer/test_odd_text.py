"""Text that has broken other tokenizers, in both modes and on every route."""

from dataclasses import replace

import pytest
import reference
import zoo
from routes import both_modes, encode, small, train

import bpecore
from bpecore.model import Kind


@both_modes
def test_surrogates_follow_one_rule(mode):
    for odd, repaired in (("a\ud800b", "a\ufffdb"), ("\ud83d\ude42", "🙂")):
        assert encode(small(mode), odd) == small(mode).encode(repaired)
        assert train(mode, texts=[odd]) == train(mode, texts=[repaired])


@both_modes
def test_arbitrary_bytes(mode):
    tok, data = small(mode), b"caf\xe9 \xff"
    assert tok.decode_bytes(encode(tok, data, lossless=True)) == data
    expected = data if mode == "byte" else "caf\ufffd \ufffd".encode()
    assert tok.decode_bytes(encode(tok, data)) == expected


def test_a_token_that_merges_cannot_reach(published, model_path):
    tok, theirs = published("llama3.tiktoken"), reference.encoder(model_path("llama3.tiktoken"))
    assert encode(tok, " soubor") == [127539]
    # The ids below these are cl100k's, which merges do reach.
    texts = [tok.token_bytes(i).decode(errors="ignore") for i in range(100_000, 128_000)]
    assert tok.encode_batch(texts) == list(map(theirs, texts))


@both_modes
@pytest.mark.parametrize("text", ["<s>go</s> on", " <s> go </s>  ", "<s></s>", "a<s>b"])
def test_spaces_next_to_special_tokens(mode, text):
    ids = encode(small(mode), text, allowed_special="all")
    assert small(mode).bos_id in ids
    assert small(mode).decode(ids) == text


@both_modes
def test_a_literal_u2581(mode):
    tok = small(mode)
    assert tok.decode(encode(tok, "a▁b", lossless=True)) == "a▁b"
    assert tok.decode(encode(tok, "a▁b")) == ("a▁b" if mode == "byte" else "a b")


@pytest.mark.parametrize("name", ["llama", "unknown"])
def test_a_nul_piece(name):
    model = zoo.get(name)._model
    kinds = model.kinds + bytes([Kind.NORMAL])
    model = replace(model, tokens=[*model.tokens, b"\0"], kinds=kinds, scores=[*model.scores, -999])
    tok = bpecore.load(model.to_bytes())
    assert tok.decode(encode(tok, "a\0b")) == "a\0b"
