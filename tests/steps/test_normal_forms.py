"""The core's normal forms, character maps and Precompiled equal Hugging Face's."""

import sys
from dataclasses import replace
from functools import cache

import normal_forms
import pytest
import unicodedata2 as newest
import zoo
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import normalizers, pre_tokenizers

from bpecore import Tokenizer
from bpecore.formats.huggingface.steps import BERT_SPLIT
from bpecore.model import Precompiled
from bpecore.steps.normalization import builtin_charsmap
from bpecore.tokenizer.internal import encoding_of, model_of

FORMS = ("NFC", "NFD", "NFKC", "NFKD")
BERT = {
    "bert-cased": ["BertCleanText", "BertChineseChars"],
    "bert-uncased": ["BertCleanText", "BertChineseChars", "NFD", "BertStripAccents", "Lowercase"],
}
STEPS = (*FORMS, "Lowercase", "StripAccents", "Precompiled", *BERT)
TRICKY = "aeA \u0301\u0323\u0345\u0334\u07fd\u1100\u1161\u11a8가각ｶﾞﬁΣİ\r\n"
TRICKY += "Å㋿\u0b47\u0b3e\u0f73\u0344\U00011935\U00011930\u200d\u0600©\u094dक\u00a0ª"
EVERY_CHARACTER = [chr(c) for c in range(sys.maxunicode + 1) if not 0xD800 <= c <= 0xDFFF]


@cache
def theirs(name):
    if name == "Precompiled":
        return normalizers.Precompiled(builtin_charsmap("nmt_nfkc")).normalize_str
    if name in BERT:
        return normalizers.BertNormalizer(lowercase=name == "bert-uncased").normalize_str
    return getattr(normalizers, name)().normalize_str


@cache
def ours(name):
    step = Precompiled(builtin_charsmap("nmt_nfkc")) if name == "Precompiled" else name
    model = replace(model_of(zoo.get("unsplit")), normalizers=BERT.get(name, [step]))
    words = encoding_of(Tokenizer(model.to_bytes())).words
    return lambda text: b"".join(word.text for word in words(text.encode())).decode()


@pytest.mark.parametrize("name", STEPS)
def test_every_code_point(name):
    text = ",".join(EVERY_CHARACTER)
    assert ours(name)(text).split(",") == theirs(name)(text).split(",")


def test_berts_split_on_every_code_point():
    text = "a".join(EVERY_CHARACTER) + " a..b"
    model = replace(model_of(zoo.get("unsplit")), patterns=[BERT_SPLIT])
    words = encoding_of(Tokenizer(model.to_bytes())).words(text.encode())
    expected = pre_tokenizers.BertPreTokenizer().pre_tokenize_str(text)
    assert [word.text.decode() for word in words] == [word for word, _ in expected]


@pytest.mark.parametrize("form", FORMS)
def test_every_character_that_takes_part_among_marks_and_decomposed(form):
    chars = [c for c in EVERY_CHARACTER[:0x30000] if newest.combining(c) or newest.decomposition(c)]
    text = ",".join(f"a\u0345{char}\u0334,{newest.normalize('NFD', char)}" for char in chars)
    expected = theirs(form)(text).split(",")
    assert ours(form)(text).split(",") == expected
    assert normal_forms.normalize(form, text).split(",") == expected


@given(st.sampled_from(STEPS), st.lists(st.text(TRICKY), max_size=9), st.sampled_from([1, 40]))
def test_runs_of_marks(name, texts, times):
    for text in texts:
        assert ours(name)(text * times) == theirs(name)(text * times)


def test_a_long_run_of_marks():
    assert ours("NFC")("\u0301\u0323" * 200_000) == "\u0323" * 200_000 + "\u0301" * 200_000
