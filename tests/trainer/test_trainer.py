"""Training: against the naive algorithm in byte mode, and sentencepiece in codepoint mode."""

import os
import random
import re
from collections import Counter
from pathlib import Path

import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st

import bpecore
from bpecore._native.words import WordCounter


def train_bytes(texts, merges, **options):
    options = {"mode": "byte", "hard_vocab_limit": False, **options}
    return bpecore.train(texts=texts, vocab_size=256 + merges, **options)


def random_lines(rng, letters, count, longest):
    weights = [1 / (rank + 1) ** 2 for rank in range(len(letters))]
    sizes = (rng.randint(1, longest) for _ in range(count))
    return ["".join(rng.choices(letters, weights, k=size)) for size in sizes]


# ---- Byte mode ----


@given(
    # So few letters that ties, and runs like "aaa", are common.
    st.lists(st.text("ab ", min_size=1, max_size=60) | st.text("abcé1\n'", min_size=1), min_size=1),
    st.sampled_from([None, *reference.PATTERNS, r"[ab]+|[^ab]"]),
    st.integers(0, 60),
    st.sampled_from([1, 2, 8]),
)
def test_byte_training_equals_the_naive_one(texts, pattern, merges, threads):
    expected = reference.train_bytes(map(str.encode, texts), merges, pattern)
    assert train_bytes(texts, merges, pattern=pattern, threads=threads).merges == list(expected)


@pytest.mark.parametrize("seed", range(3))
def test_ties_follow_corpus_order_across_blocks_and_threads(seed):
    rng = random.Random(seed)
    words = [" " + "".join(rng.choices("abcdefgh", k=rng.randint(1, 5))) for _ in range(150)]
    # Every word is as common as every other, and each is first met in another part of 6 MB.
    texts = [word * 1000 + "\n" + "." * 36_000 for word in words]
    expected = list(reference.train_bytes(map(str.encode, texts), 150, "gpt2"))
    for threads in (1, 2, 5):
        assert train_bytes(texts, 150, pattern="gpt2", threads=threads).merges == expected
    assert train_bytes(["".join(texts)], 150, pattern="gpt2", threads=3).merges == list(
        reference.train_bytes(["".join(texts).encode()], 150, "gpt2")
    )


def test_byte_training_on_prose(prose):
    text = prose[:30_000]
    expected = reference.train_bytes([text.encode()], 300, "llama3")
    assert train_bytes([text], 300).merges == list(expected)


@given(st.dictionaries(st.text("abc ", min_size=1, max_size=8), st.integers(1, 4), min_size=1))
@settings(max_examples=25)
def test_a_weight_is_that_many_copies(counts):
    copies = [text for text, count in counts.items() for _ in range(count)]
    for options in ({"mode": "byte"}, {}):
        options = {"vocab_size": 290, "hard_vocab_limit": False, **options}
        assert bpecore.train(counts=counts, **options) == bpecore.train(texts=copies, **options)


def test_a_special_token_in_the_corpus_is_a_boundary():
    tok = train_bytes(["ab<|x|>ab<|x|>cd"], 40, pattern=None, special_tokens=["<|x|>"])
    assert tok.merges == [(97, 98), (99, 100)]
    assert tok.special_tokens == {"<|x|>": 258}


@pytest.mark.parametrize("mode", ["byte", "codepoint"])
@pytest.mark.parametrize("restarts", [False, True])
def test_leaving_rare_pairs_out_changes_nothing(mode, restarts, monkeypatch):
    rng, floors, learn = random.Random(1), [], WordCounter._learn
    counts = Counter(random_lines(rng, "abcdefghijklmnop", 3000, 9))
    if restarts:  # one heavy word lifts the floor above every other pair
        counts["zz"] = 10**9
    options = {"counts": counts, "vocab_size": 330, "mode": mode}
    options |= {"character_coverage": 1.0} if mode == "codepoint" else {}

    def watched(self, core, floor, *options):
        floors.append(floor)
        return learn(self, core, floor, *options)

    monkeypatch.setattr(WordCounter, "_learn", watched)
    tok = bpecore.train(**options)
    assert floors[0] > 1
    assert (len(floors) > 1) == restarts
    merges = WordCounter.merges
    monkeypatch.setattr(
        WordCounter, "merges", lambda self, first, _, *rest: merges(self, first, 0, *rest)
    )
    assert bpecore.train(**options) == tok
    assert floors[-1] <= 1


# ---- Codepoint mode ----


def assert_trains_like_sentencepiece(lines, **options):
    try:
        theirs = reference.train_sentencepiece(lines, **options)
    except (RuntimeError, ValueError):
        with pytest.raises(ValueError, match="vocab_size"):
            bpecore.train(texts=lines, **options)
        return None
    tok = bpecore.train(texts=lines, **options)
    assert reference.pieces(reference.as_sentencepiece(tok)) == reference.pieces(theirs)
    assert tok.encode_batch(lines) == theirs.encode(lines, num_threads=1)
    return tok


@pytest.mark.parametrize("coverage", [0.98, 0.995, 0.99995, 1.0])
@pytest.mark.parametrize("fallback", [True, False])
def test_codepoint_training_equals_sentencepieces(fallback, coverage):
    rng, trained = random.Random(f"{fallback} {coverage}"), 0
    for _ in range(30):
        letters = rng.sample(
            [*"abcdeAB  12.,é\u0301中文あカーд안🦊１٣\t▁", "  ", "<s>", "<0x41>"], 12
        )
        lines = random_lines(
            rng, ["a", *letters][rng.random() < 0.5 :], rng.choice([3, 30, 300]), 30
        )
        trained += bool(
            assert_trains_like_sentencepiece(
                lines,
                vocab_size=256 * fallback + rng.choice([12, 30, 80, 400]),
                hard_vocab_limit=rng.random() < 0.3,
                byte_fallback=fallback,
                character_coverage=coverage,
            )
        )
    assert trained >= 15


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"split_by_whitespace": False},
        {"split_by_unicode_script": False, "split_digits": False},
        {"split_by_number": False, "split_digits": False},
        {"treat_whitespace_as_suffix": True},
        {"allow_whitespace_only_pieces": False, "max_sentencepiece_length": 4},
        {"normalization_rule_name": "nmt_nfkc_cf", "remove_extra_whitespaces": True},
        {"add_dummy_prefix": False, "required_chars": "Ω"},
        {"user_defined_symbols": ["the"], "control_symbols": ["<c>"], "pad_id": 5, "bos_id": -1},
        {"auto_character_coverage": True},
        {"pretokenization_delimiter": "e"},
    ],
    ids=lambda options: ",".join(options) or "llama",
)
def test_codepoint_options_on_prose(options, prose):
    lines = [line for line in prose[:80_000].split("\n") if line]
    assert assert_trains_like_sentencepiece(lines, vocab_size=1200, **options)


@pytest.mark.parametrize("fallback", [True, False])
def test_a_toy_corpus_that_needs_pairs_that_no_longer_occur(fallback):
    text = (
        "A tokenizer cuts text into pieces (e.g., words, parts of words [or single letters]) and "
        "gives each piece a number. Byte-pair encoding learns its pieces from raw sentences: it "
        "joins the commonest two neighbours, counts again, and goes on until the vocabulary is "
        "full. Nothing in that procedure depends on the language, so one program serves English, "
        "Korean and Python source alike, with hardly any pre/postprocessing."
    )
    tok = assert_trains_like_sentencepiece([text], vocab_size=400, byte_fallback=fallback)
    assert (tok.decode(tok.encode("hello 안녕하세요")) == "hello 안녕하세요") == fallback


def test_the_toy_example_of_karpathys_lecture():
    if not (notes := os.environ.get("BPECORE_LECTURE")):
        pytest.skip("set BPECORE_LECTURE to the text of the tokenizer lecture's notebook")
    text = re.search(r'f\.write\("(.*)"\)', Path(notes).read_text(encoding="utf-8"))[1]
    korean = [byte + 3 for byte in "안녕하세요".encode()]
    expected = {True: [362, 378, 361, 372, 358, 362, *korean], False: [362, 378, 252, 102, 362, 0]}
    for fallback, ids in expected.items():
        tok = assert_trains_like_sentencepiece([text], vocab_size=400, byte_fallback=fallback)
        assert tok.encode("hello 안녕하세요") == ids


def test_coverage_one_keeps_every_character():
    counts = {"a": 40_000_000, "b": 1}  # sentencepiece's rounding loses the b
    tok = bpecore.train(counts=counts, vocab_size=263, character_coverage=1.0)
    assert tok.token_to_id("b") is not None


# ---- Both modes ----


@pytest.mark.parametrize("mode", ["byte", "codepoint"])
def test_on_merge_tells_each_step(mode, prose):
    texts, steps = prose[:20_000].splitlines(), []
    tok = bpecore.train(texts=texts, vocab_size=500, mode=mode, on_merge=steps.append)
    assert len(steps) > 100
    for step in steps:
        assert step.token == tok.id_to_token(step.id)
        assert step.token == tok.id_to_token(step.left) + tok.id_to_token(step.right)
    counts = [step.count for step in steps]
    assert counts == sorted(counts, reverse=True)
    if mode == "byte":
        expected = reference.train_bytes(map(str.encode, texts), 244, "llama3")
        assert {(step.left, step.right): step.count for step in steps} == expected
        assert steps[-1].length == len(tok.encode_batch(texts).ids)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vocab_size": 100}, "100 is too small.*259"),
        ({"vocab_size": 100, "mode": "byte"}, "100 is too small.*256"),
        ({"vocab_size": 9999}, "9999 cannot be reached.*at most 2"),
        ({"vocab_size": 9999, "mode": "byte"}, "9999 cannot be reached.*at most 2"),
        ({"vocab_size": 10**9}, "vocab_size must be"),
        ({"vocab_size": 10**9, "mode": "byte"}, "vocab_size must be"),
        ({"vocab_size": 300.0}, "vocab_size must be of type int"),
        ({"texts": []}, "empty"),
        ({"texts": ["", ""], "mode": "byte"}, "empty"),
        ({"texts": None}, "files.*texts"),
        ({"counts": {"a": 1}}, "files.*texts"),
        ({"mode": "unigram"}, "mode must be"),
        ({"pattern": "gpt2"}, 'pattern is an option of mode="byte"'),
        ({"mode": "byte", "byte_fallback": True}, 'option of mode="codepoint"'),
        ({"mode": "byte", "pattern": "gpt5"}, "unknown pattern 'gpt5'"),
        ({"mode": "byte", "pattern": "(a"}, "pattern"),
        ({"character_coverge": 1}, "did you mean character_coverage"),
        ({"character_coverage": 0.5}, "from 0.98 to 1"),
        ({"character_coverage": float("nan")}, "from 0.98 to 1"),
        ({"byte_fallback": "no"}, "must be of type bool"),
        ({"special_tokens": "<x>"}, "must be a list"),
        ({"special_tokens": ["<x>", "<x>"]}, "distinct"),
        ({"special_tokens": [""]}, "not empty"),
        ({"normalization_rule_name": "nfx"}, "nfx"),
        ({"threads": 0}, "threads"),
        ({"base": "my.model"}, "bpecore.load"),
        ({"bos_id": 0}, "bos_id 0 is taken"),
    ],
    ids=str,
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        bpecore.train(**{"texts": ["hello world"], "vocab_size": 270, **options})
