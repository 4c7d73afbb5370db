"""Byte mode's options, `min_frequency`, the roles of special tokens, and a second stage."""

import re
import unicodedata
from pathlib import Path

import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st

import bpecore
from bpecore.model.file_schema import without_checksum

TEXTS = st.lists(
    st.text("ab e\u0301é\u212bﬁ1<>\n", min_size=1, max_size=60), min_size=1, max_size=8
)
WIDE = r"\p{N}|\n"


def train(texts, size, **options):
    options = {"mode": "byte", "hard_vocab_limit": False, **options}
    return bpecore.train(texts=texts, vocab_size=size, **options)


@given(
    TEXTS,
    st.sampled_from([None, "gpt2", "deepseek", ["e", "gpt2"]]),
    st.sampled_from([None, "NFC", "NFD", "NFKC", "NFKD"]),
    st.sampled_from([None, 1, 2, 3, 5]),
    st.sampled_from([[], ["<>"], ["ab", "b"]]),
    st.integers(0, 4),
)
def test_byte_options_equal_the_slow_trainer(texts, pattern, form, longest, symbols, least):
    parts = [part for text in texts for part in re.split("|".join(symbols) or "(?!)", text)]
    words = [(unicodedata.normalize(form, part) if form else part).encode() for part in parts]
    if pattern == ["e", "gpt2"]:
        words = [word for text in words for word in re.split(b"(e)", text)]
    last = "gpt2" if isinstance(pattern, list) else pattern
    expected = reference.train_bytes(words, 30, last, longest=longest or 999, least=least)
    options = {"pattern": ["[e]", "gpt2"] if isinstance(pattern, list) else pattern}
    options |= {"normalization": form, "max_token_length": longest, "min_frequency": least}
    size = 256 + 30 + sum(len(symbol) > 1 for symbol in symbols)
    tok = train([*texts, "1"], size, user_defined_symbols=symbols, **options)
    assert tok.merges == list(expected)
    for symbol in symbols:
        assert tok.encode(symbol) == [tok.token_to_id(symbol)]
    assert tok.decode(tok.encode("é\u212b")) == (
        unicodedata.normalize(form, "é\u212b") if form else "é\u212b"
    )


@given(
    st.lists(st.text("abc 1\n", min_size=1, max_size=150), min_size=1, max_size=8),
    st.sampled_from([None, WIDE]),
    st.sampled_from([4, 99]),
)
@settings(max_examples=60)
def test_a_second_stage_equals_the_slow_trainer(texts, pattern, longest):
    first = train(texts, 270, pattern="gpt2")
    tok = train(texts, first.vocab_size + 25, base=first, pattern=pattern, max_token_length=longest)
    documents = [text.encode() for text in texts]
    expected = reference.train_bytes(documents, 25, pattern, longest=longest, earlier=first.merges)
    assert tok.merges == [*first.merges, *expected]


def test_a_second_stage_is_the_detour_through_load(prose):
    lines = prose[:100_000].split("\n")
    first = train(lines, 1000).with_config(chat_template="{{ x }}")
    tok = train(lines, 1200, base=first, pattern=None)
    assert tok == train(lines, 1200, base=bpecore.load(first.to_bytes(), pattern=None))
    assert tok.count(" of the") == 1
    assert tok.config == first.config


def test_a_new_pattern_drops_the_class_that_would_bring_back_the_old(family_folder):
    base = bpecore.load(family_folder("smollm2"))
    assert base.config["tokenizer_class"] == "GPT2Tokenizer"
    tok = train(["a b a b"], base.vocab_size + 1, base=base, pattern=None)
    assert tok.config["tokenizer_class"] == "PreTrainedTokenizerFast"


@pytest.mark.parametrize("mode", ["byte", "codepoint"])
@pytest.mark.parametrize("with_base", [False, True])
@pytest.mark.parametrize("least", [1, 2, 7, 50])
def test_min_frequency_stops_at_the_first_rarer_pair(mode, with_base, least, prose):
    lines, every, some = prose[:30_000].split("\n"), [], []
    options = {"mode": mode, "base": train(lines, 400, mode=mode) if with_base else None}
    train(lines, 9000, on_merge=every.append, **options)
    train(lines, 9000, min_frequency=least, on_merge=some.append, **options)
    assert [merge[3:] for merge in some] == [merge[3:] for merge in every if merge.count >= least]
    assert len(some) < len(every) or least == 1


def test_min_frequency_counts_by_weight_and_is_named_if_it_stops_short(tmp_path):
    (path := tmp_path / "a.txt").write_text("ab\nab\nab\ncd\ncd\n")
    options = {"vocab_size": 258, "mode": "byte", "min_frequency": 3, "document": "line"}
    assert bpecore.train({path: 1.5}, **options).merges == [(97, 98), (99, 100)]
    with pytest.raises(ValueError, match=r"at most 257 tokens.*lower min_frequency"):
        bpecore.train({path: 1.4}, **options)


def test_a_reserved_name_that_normalization_makes_is_not_learned():
    wide = "".join(chr(ord(c) + 0xFEE0) for c in "<s>")
    tok = train([wide] * 9, 300, pattern=None, normalization="NFKC", special_tokens=["<s>"])
    assert tok.special_tokens["<s>"] not in tok.encode(wide)


def test_named_roles_replace_guessing():
    specials = ["<|endoftext|>", "<|stop|>"]
    guessed = train(["abab"], 260, special_tokens=specials)
    assert (guessed.bos_id, guessed.eos_id, guessed.pad_id) == (258, 258, None)
    tok = train(["abab"], 261, special_tokens=specials, eos_token="<|stop|>", pad_token="[PAD]")
    assert (tok.bos_id, tok.eos_id, tok.pad_id, tok.vocab_size) == (None, 259, 260, 261)
    grown = train(["cdcd"], 263, base=tok, bos_token="<|go|>")
    assert (grown.bos_id, grown.eos_id, grown.pad_id) == (262, 259, 260)


def test_roles_in_codepoint_mode():
    tok = train(["abab"], 300, mode="codepoint", eos_token="<|stop|>", pad_token="<unk>")
    assert (tok.bos_id, tok.eos_id, tok.pad_id) == (1, 3, 0)
    tok = train(["abab"], 300, mode="codepoint", eos_token="</s>", pad_token="</s>")
    assert (tok.bos_id, tok.eos_id, tok.pad_id) == (1, 2, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"mode": "codepoint", "normalization": "NFC"},
            'normalization is an option of mode="byte"',
        ),
        ({"mode": "codepoint", "max_token_length": 4}, "max_token_length is an option of"),
        ({"max_sentencepiece_length": 4}, 'is an option of mode="codepoint"'),
        ({"normalization": "nfc"}, "normalization must be one of NFC"),
        ({"max_token_length": 0}, "max_token_length must be"),
        ({"min_frequency": -1}, "min_frequency must be"),
        ({"min_frequency": 1.5}, "min_frequency must be"),
        ({"min_freqency": 2}, "did you mean min_frequency"),
        ({"user_defined_symbols": "<x>"}, "must be a list"),
        ({"user_defined_symbols": ["<x>"], "eos_token": "<x>"}, "both a special token"),
        ({"eos_token": 2}, "eos_token must be the text"),
    ],
    ids=str,
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        train(["hello"], 300, **options)


def test_a_base_has_settled_its_normalization():
    with pytest.raises(ValueError, match="normalization cannot be given with base"):
        train(["hello"], 300, base=train(["hello"], 257), normalization="NFC")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain", {"vocab_size": 300, "mode": "byte", "pattern": "gpt2"}),
        ("codepoint", {"vocab_size": 340}),
    ],
)
def test_without_these_options_the_file_is_the_releases(name, options):
    release = Path(__file__).parents[1] / "data" / "releases" / "9812e07"
    lines = (release / "corpus.txt").read_text("utf-8").splitlines()
    tok = bpecore.train(texts=lines * 3, special_tokens=["<|end|>"], **options)
    assert without_checksum(tok.to_bytes()) == (release / f"{name}.model").read_bytes()


@pytest.mark.parametrize("option", ["control_symbols", "user_defined_symbols", "special_tokens"])
def test_a_generator_of_symbols_is_used(option):
    common = {"texts": ["abab cd"], "vocab_size": 270, "hard_vocab_limit": False}
    tok = bpecore.train(**common, **{option: (name for name in ["<a>", "<b>"])})
    assert tok == bpecore.train(**common, **{option: ["<a>", "<b>"]})
    assert tok.token_to_id("<b>") is not None
