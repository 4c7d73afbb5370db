"""The tokenizer's options, look-ups and errors."""

from array import array

import numpy as np
import pytest
import zoo
from hypothesis import given
from hypothesis import strategies as st

import bpecore

both_modes = pytest.mark.parametrize("name", ["gpt2", "llama", "regex"])


@pytest.mark.parametrize("name", zoo.LOSSLESS)
@given(data=zoo.any_bytes(), allowed=st.sampled_from([(), "all"]))
def test_lossless_brings_any_bytes_back(name, data, allowed):
    tok = zoo.get(name)
    ids = tok.encode(data, lossless=True, allowed_special=allowed)
    assert tok.decode_bytes(ids) == data
    if data.decode(errors="ignore").replace("▁", "").encode() == data:
        assert ids == tok.encode(data, allowed_special=allowed)


@pytest.mark.parametrize("name", [name for name in zoo.NAMES if name not in zoo.LOSSLESS])
def test_a_model_that_cannot_promise_it_refuses_lossless(name):
    with pytest.raises(ValueError, match="lossless"):
        zoo.get(name).encode("a", lossless=True)


@both_modes
def test_a_special_tokens_text_is_text_unless_allowed(name):
    tok, text = zoo.get(name), "<s>a<|end|>"
    start, end = tok.special_tokens["<s>"], tok.special_tokens["<|end|>"]
    for allowed, found in [((), set()), ({"<|end|>"}, {end}), ("all", {start, end})]:
        ids = tok.encode(text, allowed_special=allowed)
        assert {start, end} & set(ids) == found
        assert tok.decode(ids) == text
    assert tok.decode(ids, skip_special=True) == "a"
    assert tok.encode("", bos=True, eos=True) == [tok.bos_id, tok.eos_id]


@both_modes
def test_look_ups_agree(name):
    tok = zoo.get(name)
    assert all(tok.token_to_id(tok.id_to_token(i)) == i for i in range(tok.vocab_size))
    assert tok.token_to_id("no such token") is None
    for left, right in tok.merges:
        made = tok.token_to_id(tok.id_to_token(left) + tok.id_to_token(right))
        assert tok.token_bytes(made) == tok.token_bytes(left) + tok.token_bytes(right)
    assert repr(tok) == f"<bpecore.Tokenizer: {tok.mode} mode, {tok.vocab_size} tokens>"
    assert {tok, bpecore.Tokenizer(tok.to_bytes())} == {tok}


def test_ranks_give_the_merges_that_made_them():
    assert zoo.get("ranks").merges == zoo.get("cl100k").merges


@both_modes
def test_decode_takes_any_sequence_or_buffer(name):
    tok = zoo.get(name)
    ids = tok.encode("the café 中")
    shapes = [tuple(ids), iter(ids), array("H", ids), list(np.array(ids)), np.repeat(ids, 2)[::2]]
    for given_ids in shapes + [np.array(ids, dtype) for dtype in ("u2", "i4", ">u4", "i8")]:
        assert tok.decode(given_ids) == "the café 中"
    assert tok.decode_bytes(list(np.array(ids))) == "the café 中".encode()


@both_modes
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda tok: tok.encode(None), TypeError, "str or bytes"),
        (lambda tok: tok.encode(["a"]), TypeError, "str or bytes"),
        (lambda tok: tok.encode("a", allowed_special="<s>"), ValueError, "write {'<s>'}"),
        (lambda tok: tok.encode("a", allowed_special=["<x>"]), ValueError, "not a special"),
        (lambda tok: tok.encode("a", dropout=2), ValueError, "from 0 to 1"),
        (lambda tok: tok.encode_batch("ab"), TypeError, "list of texts"),
        (lambda tok: tok.encode_batch(["a", 1]), TypeError, "text 1 must be"),
        (lambda tok: tok.encode_batch(["a"], threads=0), ValueError, "threads"),
        (lambda tok: tok.decode("ab"), TypeError, "sequence of integers"),
        (lambda tok: tok.decode(5), TypeError, "sequence of integers"),
        (lambda tok: tok.decode([1, 2.0]), TypeError, "position 1 is not an integer"),
        (lambda tok: tok.decode(np.zeros((2, 2), "u4")), ValueError, "row by row"),
        (lambda tok: tok.decode(tok.encode("🙂")[:-1], errors="strict"), UnicodeError, "utf-8"),
        (lambda tok: tok.id_to_token(-1), ValueError, "out of range"),
        (lambda tok: tok.token_to_id(b"a"), TypeError, "str"),
        (lambda tok: bpecore.Tokenizer("my.model"), TypeError, "bpecore.load"),
    ],
)
def test_a_mistake_is_named(name, call, error, message):
    with pytest.raises(error, match=message):
        call(zoo.get(name))


def test_a_missing_marker_is_named():
    tok = bpecore.train(texts=["ab"], vocab_size=257, mode="byte")
    assert tok.bos_id is tok.eos_id is None
    with pytest.raises(ValueError, match="no EOS token"):
        tok.encode("ab", eos=True)


def test_allowing_special_tokens_in_one_call_does_not_carry_over_to_the_next():
    base = bpecore.train(texts=["ab"], vocab_size=256, mode="byte")
    tok = base.with_special_tokens(["<a>", "<b>"])
    plain = list(b"<a><b>")
    cases = [("all", [256, 257]), ((), plain), ({"<a>"}, [256, *plain[3:]]), (set(), plain)]
    for allowed, ids in cases * 2:
        assert tok.encode("<a><b>", allowed_special=allowed) == ids
