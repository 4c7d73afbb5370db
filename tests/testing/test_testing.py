"""The public strategies reach awkward text, and the round-trip check tells faults from loss."""

import unicodedata
from dataclasses import replace

import pytest
import zoo
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import bpecore
from bpecore import Tokenizer
from bpecore.model import Prefix, Strip
from bpecore.testing import check_round_trip, texts

pytestmark = pytest.mark.filterwarnings("ignore:the text holds bytes")
OPTIONS = {
    "llama": {"special_tokens": ["<|mine|>"]},
    "byte": {"mode": "byte"},
    "folding": {"normalization_rule_name": "nmt_nfkc_cf", "remove_extra_whitespaces": True},
    "unknown": {"byte_fallback": False},
    "suffix": {"treat_whitespace_as_suffix": True},
}


@pytest.fixture(scope="module")
def models(prose):
    lines = prose[:30_000].splitlines()
    made = {name: bpecore.train(texts=lines, vocab_size=500, **o) for name, o in OPTIONS.items()}
    tokens = [b"\xf1\xf1" if token == b"\xf1" else token for token in made["byte"]._model.tokens]
    for name, base, changes in [
        ("holed", "byte", {"tokens": tokens}),
        ("nfc", "byte", {"normalizers": ["NFC"]}),
        ("spaced", "byte", {"prefix": Prefix.EVERY_IF_MISSING}),
        ("metaspace", "unknown", {"prefix": Prefix.START_IF_MISSING, "strip": Strip.FIRST_TOKEN}),
    ]:
        made[name] = Tokenizer(replace(made[base]._model, **changes).to_bytes())
    return made | {name: zoo.get(name) for name in ("unigram", "unigram-json", "wordpiece")}


@pytest.mark.parametrize(
    "wanted",
    [
        lambda text: "<|mine|>" in text,
        lambda text: " " * 20 in text,
        lambda text: "\u200d👩" in text,
        lambda text: any(map(unicodedata.combining, text)),
        lambda text: "中" in text,
    ],
)
def test_texts_reach(models, wanted):
    quick = settings(max_examples=2000, phases=[Phase.generate])
    assert wanted(find(texts(models["llama"]), wanted, settings=quick))


@given(texts(max_size=7))
def test_texts_keep_to_their_size_and_are_valid(text):
    assert len(text.encode().decode()) <= 7


@given(data=st.data())
def test_a_right_tokenizer_never_fails(models, data):
    text = data.draw(texts(models["llama"]))
    for tokenizer in models.values():
        unchanged = tokenizer.decode(tokenizer.encode(text)) == text
        assert (check_round_trip(tokenizer, text) is None) == unchanged


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("llama", "a▁b", "a literal ▁"),
        ("byte", "a\ud800", "a surrogate"),
        ("folding", " The  end", "normalization"),
        ("nfc", "e\u0301", "normalization"),
        ("unknown", "the 안녕 end", "unknown characters"),
        ("holed", "a\U00076933", "bytes with no token"),
        ("suffix", "the", "the dummy suffix"),
        ("spaced", "the", "spaces added or stripped"),
        ("unigram", "a▁b", "a literal ▁"),
        ("unigram-json", "the ꙮ end", "unknown characters"),
        ("wordpiece", "The end", "normalization"),
        ("wordpiece", "a(b", "spaces added or stripped"),
    ],
)
def test_loss_is_named_and_does_not_hide_a_fault(models, monkeypatch, name, text, cause):
    tokenizer = models[name]
    assert check_round_trip(tokenizer, text) == cause
    with pytest.raises(AssertionError, match=cause):
        check_round_trip(tokenizer, text, exact=True)
    encode, decode = Tokenizer.encode, Tokenizer.decode
    for method, wrong in [
        ("encode", lambda self, text: encode(self, text + "s")),
        ("decode", lambda self, ids: decode(self, ids) + "s"),
    ]:
        with monkeypatch.context() as patch, pytest.raises(AssertionError, match="nothing"):
            patch.setattr(Tokenizer, method, wrong)
            check_round_trip(tokenizer, text)


def test_a_known_character_encoded_as_unknown_is_a_fault(models, monkeypatch):
    tokenizer = models["unknown"]
    ids = [*tokenizer.encode("the"), 0]
    monkeypatch.setattr(Tokenizer, "encode", lambda self, text: ids)
    assert check_round_trip(tokenizer, "the안") == "unknown characters"
    with pytest.raises(AssertionError, match="nothing"):
        check_round_trip(tokenizer, "thee")
