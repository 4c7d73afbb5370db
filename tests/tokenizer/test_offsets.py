"""tokenize: each token's place in the caller's text."""

import re

import pytest
import reference
import zoo
from hypothesis import given, settings
from hypothesis import strategies as st

few = settings(max_examples=settings().max_examples // 3)


@pytest.mark.parametrize("name", zoo.NAMES)
@few
@given(data=st.data(), allowed=st.sampled_from([(), "all"]))
def test_tokens_are_the_ids_and_lie_in_order(name, data, allowed):
    tok, text = zoo.get(name), data.draw(zoo.texts(name) | zoo.any_bytes())
    options = {"allowed_special": allowed, "bos": True, "eos": True}
    tokens = tok.tokenize(text, **options)
    assert [token.id for token in tokens] == tok.encode(text, **options)
    assert all(tok.token_to_id(token.text) == token.id for token in tokens)
    places = [at for token in tokens for at in (token.start, token.end)]
    assert places == sorted(places)
    assert (places[0], places[-1]) == (0, len(text))
    if "nfkc" not in name and name not in zoo.BERT_LIKE:  # those trim
        assert text[:0].join(text[token.start : token.end] for token in tokens) == text


@pytest.mark.parametrize("name", zoo.BYTE_EXACT)
@few
@given(data=st.data())
def test_in_byte_mode_a_slice_is_its_token(name, data):
    tok, text = zoo.get(name), data.draw(zoo.texts(name))
    raw = text.encode()
    for in_bytes, in_characters in zip(tok.tokenize(raw), tok.tokenize(text), strict=True):
        assert raw[in_bytes.start : in_bytes.end] == tok.token_bytes(in_bytes.id)
        assert text[: in_characters.end] == raw[: in_bytes.end].decode(errors="ignore")


@pytest.mark.parametrize("name", ["llama", "phrases", "unknown", "nfkc", "suffix"])
@few
@given(data=st.data())
def test_in_codepoint_mode_offsets_are_sentencepieces(name, data):
    tok, text = zoo.get(name), data.draw(zoo.texts(name))
    theirs = reference.as_sentencepiece(tok).encode(text, return_type="offset_mapping")
    assert [(token.start, token.end) for token in tok.tokenize(text)] == theirs["offsets"]


@pytest.mark.parametrize(("name", "word"), [("nfkc", "ｔｈｅ"), ("nfc", "the"), ("gpt2", "the")])
def test_offsets_go_through_normalization_and_surrogate_pairs(name, word):
    text = f"ﬁ   e\u0301\ud83d\ude42 {word}"
    last = zoo.get(name).tokenize(text)[-1]
    assert (last.text[1:], text[last.start : last.end]) == ("the", f" {word}")


@pytest.mark.parametrize("name", ["gpt2", "llama"])
@given(st.text(st.sampled_from("aé中🦊 \ud83e\udd8a")))
def test_characters_are_counted_as_the_str_has_them(name, text):
    tok = zoo.get(name)
    characters = re.findall("[\ud800-\udbff][\udc00-\udfff]|.", text)
    indexes, raw = [], b""
    for number, character in enumerate(characters):
        data = character.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
        indexes += [len("".join(characters[:number]))] * len(data)
        raw += data
    indexes.append(len(text))
    expected = [(i, name, indexes[a], indexes[b]) for i, name, a, b in tok.tokenize(raw)]
    assert tok.tokenize(text) == expected
