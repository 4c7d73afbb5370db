"""A translated regex splits as the original does in its own engine."""

from itertools import accumulate

import pytest
from front_end import character_ends
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Regex, pre_tokenizers

from bpecore import ModelError
from bpecore.steps._oniguruma import escape, from_oniguruma, to_oniguruma

ATOMS = r"a b 1 é . \. \n \s \S \d \w \W \p{L} \P{N} \p{Han} [ab] [^a\s] [\w-] [a-c\d] \x61 \u00e9"
ANCHORS = ["^", "$", r"\A", r"\Z", r"\z", r"\b", r"(?!\S)", "(?<=a)"]
REPEATS = [
    "",
    "",
    "",
    "+",
    "*",
    "?",
    "++",
    "+?",
    "{2}",
    "{1,2}",
    "{,2}",
    "{1,2}+",
    "{1,2}?",
    "{2}?",
]
TEXTS = st.lists(st.text("aab1 \n\r.-é²_\u200d中ſS'", max_size=12), min_size=3, max_size=6)


def patterns(extra):
    def repeated(atoms):
        return st.tuples(atoms, st.sampled_from(REPEATS)).map("".join)

    atoms = st.sampled_from([*ATOMS.split(), "(?i:'s)", "(?:ab|1)", "(a[b1])", *extra])
    branch = st.lists(repeated(atoms) | st.sampled_from(ANCHORS), min_size=1, max_size=3)
    return st.lists(branch.map("".join), min_size=1, max_size=3).map("|".join)


def their_ends(pattern, text):
    words = pre_tokenizers.Split(Regex(pattern), "isolated").pre_tokenize_str(text)
    return list(accumulate(len(word) for word, _ in words))


@settings(max_examples=settings().max_examples * 2)
@given(patterns([r"\h", r"\x{4E2D}", r"[^(\s|[.,])]"]), TEXTS)
def test_reading(pattern, texts):
    for text in texts:
        assert character_ends([from_oniguruma(pattern)], text) == their_ends(pattern, text)


@settings(max_examples=settings().max_examples * 2)
@given(patterns([r"\U00004e2d", "[a[]"]), TEXTS)
def test_writing(pattern, texts):
    for text in texts:
        assert character_ends([pattern], text) == their_ends(to_oniguruma(pattern), text)


@given(st.text("ab\\^$.|?*+()[]{}-&# \n", min_size=1, max_size=6))
def test_escape(text):
    assert their_ends(escape(text), f"x{text}x") == [1, len(text) + 1, len(text) + 2]
    assert character_ends([from_oniguruma(escape(text))], f"x{text}x")[:2] == [1, len(text) + 1]


@pytest.mark.parametrize(
    "pattern",
    [
        "(?m).",
        "(?i)a",
        "(?i:ss)",
        "[a&&b]",
        "[a[^b]]",
        "[[:alpha:]]",
        r"\p{Punct}",
        r"\G",
        r"(a)\1",
        "a+*",
    ],
)
def test_what_may_differ_is_refused(pattern):
    with pytest.raises(ModelError, match="is not supported"):
        from_oniguruma(pattern)
