"""The core finds the pair that makes each token, from ranks, scores or a list of merges."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from bpecore.model import Kind, Model

words = st.lists(st.text("ab", min_size=2, max_size=6), unique=True, max_size=20)


def obvious_last_merges(tokens, priority):
    found = {}
    for i, token in enumerate(tokens):
        parts = [bytes([byte]) for byte in token]
        while ranked := [
            (priority[pair], at) for at, pair in enumerate(pairwise(parts)) if pair in priority
        ]:
            _, at = min(ranked)
            left, right = parts[at : at + 2]
            parts[at : at + 2] = [left + right]
            if len(parts) == 1:
                found[i] = tokens.index(left), tokens.index(right)
    return found


@given(words, st.randoms(use_true_random=False))
def test_they_are_those_of_the_obvious_loop(words, rng):
    tokens = [word.encode() for word in ["a", "b", *words]]
    fields = {"mode": "byte", "tokens": tokens, "kinds": bytes([Kind.NORMAL]) * len(tokens)}
    pairs = [(left, right) for left in tokens for right in tokens if left + right in tokens]
    ranks = {(left, right): tokens.index(left + right) for left, right in pairs}
    assert Model(**fields).last_merges() == obvious_last_merges(tokens, ranks)

    listed = rng.sample(pairs, len(pairs) * 3 // 4)
    merges = [(tokens.index(left), tokens.index(right)) for left, right in listed]
    places = {pair: place for place, pair in enumerate(listed)}
    assert Model(**fields, merges=merges).last_merges() == obvious_last_merges(tokens, places)


def test_a_subword_prefix_and_a_word_suffix_are_no_symbols():
    tokens = [b"<unk>", b"a", b"##b", b"##c</w>", b"ab", b"##bc</w>", b"abc</w>"]
    model = Model(
        mode="codepoint",
        tokens=tokens,
        kinds=bytes([Kind.UNKNOWN, *[Kind.NORMAL] * 6]),
        scores=[0.0] * 7,
        merges=[(2, 3), (1, 2), (4, 3), (1, 5)],
        subword_prefix="##",
        word_suffix="</w>",
    )
    assert model.last_merges() == {4: (1, 2), 5: (2, 3), 6: (1, 5)}
