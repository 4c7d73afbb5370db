import pytest
from hypothesis import given
from hypothesis import strategies as st

import bpecore
from bpecore.analysis import explain
from bpecore.testing import texts


def spelled(tokens):
    return [token["text"] for token in tokens]


def assert_replay_ends_in_the_encoding(tok, text):
    result = explain(tok, text, steps=True)
    assert [token["id"] for token in result["tokens"]] == tok.encode(text)
    ends = []
    for word in result["words"]:
        states = [word["symbols"], *(step["tokens"] for step in word["steps"])]
        for n, step in enumerate(word["steps"]):
            assert "reason" not in step and len(states[n + 1]) == len(states[n]) - 1
        ends += states[-1]
    assert ends == result["tokens"]


@given(text=texts(max_size=60) | st.binary(max_size=20))
def test_replay_ends_in_the_encoding(trained, text):
    assert_replay_ends_in_the_encoding(trained, text)


@pytest.mark.parametrize("name", ["gpt2", "llama2.model"])
def test_replay_of_published_models(published, lines, name):
    assert_replay_ends_in_the_encoding(published(name), "\n".join(lines[:60] + lines[-2:]))


def test_steps_come_in_the_order_of_the_merges():
    tok = bpecore.train(counts={"cd": 3, "ab": 2, "abcd": 1}, vocab_size=259, mode="byte")
    word, other = explain(tok, "abcd x", steps=True)["words"]
    assert [(step["at"], spelled(step["tokens"])) for step in word["steps"]] == [
        (2, ["a", "b", "cd"]),
        (0, ["ab", "cd"]),
        (0, ["abcd"]),
    ]
    assert (spelled(other["symbols"]), other["steps"]) == ([" ", "x"], [])


def test_a_whole_word_that_no_merge_makes(published):
    last = explain(published("llama3.tiktoken"), " soubor", steps=True)["words"][0]["steps"][-1]
    assert spelled(last["tokens"]) == [" soubor"] and "whole word" in last["reason"]


def test_a_huge_word_is_not_replayed(trained):
    (step,) = explain(trained, "the" * 5000, steps=True)["words"][0]["steps"]
    assert "too long" in step["reason"]


def test_partial_characters(trained):
    tokens = explain(trained, "Ж")["tokens"][-2:]
    assert [(t["text"], t["partial"]) for t in tokens] == [("\\xd0", True), ("\\x96", True)]


def test_warnings(trained):
    tok = trained.with_special_tokens(["<|end|>"])
    assert explain(tok, "fine\n")["warnings"] == []
    assert "ends in a space" in explain(tok, "once upon a ")["warnings"][0]
    assert "'<|end|>' spells special token 900" in explain(tok, "a<|end|>")["warnings"][0]
    assert explain(tok, "a<|end|>", allowed_special="all")["warnings"] == []


@pytest.mark.parametrize(("suffix", "words"), [(False, [" it", " is"]), (True, ["it ", "is "])])
def test_words_keep_their_space_on_the_model_s_side(lines, suffix, words):
    tok = bpecore.train(texts=lines[:300], vocab_size=500, treat_whitespace_as_suffix=suffix)
    found = explain(tok, "it is", steps=True)["words"]
    assert ["".join(spelled(word["symbols"])) for word in found] == words
