"""The Python steps agree with the core's, and keep track of where text came from."""

import pickle
from dataclasses import replace
from functools import cache

import hf_files as hf
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bpecore
from bpecore import ModelError, Tokenizer
from bpecore.steps._pipeline import Pipeline
from bpecore.testing import texts

ADDED = [("<s>", "special lstrip"), ("<s>>", "special"), ("<x>", "rstrip"), ("<n>", "normalized")]
loaded = cache(lambda family: hf.load(hf.build(family, ADDED)))


@cache
def in_python(family):
    """The same tokenizer, with a pattern that has no scanner."""
    model = loaded(family)._model
    return Tokenizer(replace(model, patterns=[f"(?:{p})" for p in model.patterns]).to_bytes())


@given(
    st.sampled_from(["gpt2", "prefix", "llama3"]),
    st.lists(st.binary(max_size=3) | st.sampled_from([b"<s>", b">", b"<x>", b"<n>", b" ", b"the"])),
    st.sampled_from([(), ("<s>",), "all"]),
)
def test_any_bytes_get_the_ids_that_the_core_gives(family, parts, allowed):
    data = b"".join(parts)
    expected = loaded(family).encode(data, allowed_special=allowed)
    assert in_python(family).encode(data, allowed_special=allowed) == expected


@given(st.sampled_from(["qwen", "nfkc", "deepseek", "prepend", "unknowns"]), texts(max_size=40))
def test_offsets_cover_the_text_in_order(family, text):
    tok, text = loaded(family), f"{text}<n>{text} <s>{text}"
    tokens = tok.tokenize(text, allowed_special="all")
    assert [token.id for token in tokens] == tok.encode(text, allowed_special="all")
    edges = [edge for token in tokens for edge in (token.start, token.end)]
    assert [t.start for t in tokens] == sorted(t.start for t in tokens)
    assert (min(edges), max(edges)) == (0, len(text))


def test_segments_point_into_the_text_before_normalization():
    model, data = loaded("nfkc")._model, "ﬁn e\u0301<n>x".encode()
    words, token, rest = Pipeline(model).segments(data, frozenset())
    assert (words.text, words.start, words.end) == (" fin é".encode(), 0, 8)
    assert list(map(words.origin, range(8))) == [0, 0, 0, 3, 4, 5, 5, 8]
    assert (model.tokens[token.id], token.start, token.end) == (b"<n>", 8, 11)
    assert (rest.text, rest.origin(1), rest.end) == (b" x", 11, 12)


def test_batches_and_pickles():
    tok, lines = loaded("deepseek"), hf.MIXED.splitlines()
    batch = pickle.loads(pickle.dumps(tok)).encode_batch(lines, threads=2)
    assert [batch[i] for i in range(len(lines))] == list(map(tok.encode, lines))


@pytest.mark.parametrize("changes", [{"normal_form": "NFX"}, {"patterns": ["("]}])
def test_bad_settings_are_refused_on_loading(changes):
    with pytest.raises(ModelError):
        bpecore.load(replace(loaded("gpt2")._model, **changes).to_bytes())
