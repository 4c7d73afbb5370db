"""N-best and sampled encoding of Unigram models. Their slow twin is sentencepiece's list."""

import math
import random
from collections import Counter

import pytest
import sentencepiece

from bpecore import sentencepiece as dropin
from bpecore.model import Kind, Model


def random_pair(rng):
    """Both libraries' processors for a small model, which has no piece for "c" or for "中"."""
    pieces = {"".join(rng.choices("ab▁éc", k=rng.randint(2, 3))) for _ in range(25)}
    pieces = sorted(pieces | set(rng.sample("ab▁é", 3)))
    kinds = rng.choices([Kind.NORMAL, Kind.USER_DEFINED, Kind.UNUSED], [20, 2, 1], k=len(pieces))
    fallback = rng.random() < 0.5
    reserved = ["<unk>", "<s>", "</s>", *(f"<0x{b:02X}>" for b in range(256) if fallback)]
    reserved_kinds = [Kind.UNKNOWN, Kind.CONTROL, Kind.CONTROL] + [Kind.BYTE] * 256
    data = Model(
        mode="codepoint",
        algorithm="unigram",
        tokens=[token.encode() for token in reserved + pieces],
        kinds=bytes(reserved_kinds[: len(reserved)] + kinds),
        scores=[0.0] * len(reserved) + [rng.uniform(-9, -1) for _ in pieces],
        trainer_spec={"byte_fallback": fallback},
        normalizer_spec={"name": "identity"},
    ).to_bytes()
    return [spm.SentencePieceProcessor(model_proto=data) for spm in (dropin, sentencepiece)]


def ranked(sp, text, size):
    """Return the scores in order, and the rest of each result in an order that ignores ties."""
    found = sp.nbest_encode_as_proto(text, size).nbests
    return [one.score for one in found], sorted(str(list(one.pieces)) for one in found)


@pytest.mark.parametrize("seed", range(40))
def test_the_n_best_are_sentencepieces(seed):
    rng = random.Random(seed)
    ours, theirs = random_pair(rng)
    for length in (0, 1, 3, 6, 8, 8):  # so short that the 512 best are all there are
        text = "".join(rng.choices("aabb é c中", k=length))
        scores, results = ranked(ours, text, 512)
        expected_scores, expected = ranked(theirs, text, 512)
        assert results == expected
        assert scores == pytest.approx(expected_scores, abs=1e-4)
        for form in (int, str, bytes):
            options = {"nbest_size": 512, "out_type": form, "add_bos": True, "reverse": True}
            rows = [sorted(sp.nbest_encode([text], **options)[0]) for sp in (ours, theirs)]
            assert rows[0] == rows[1]
    text = "".join(rng.choices("ab é", k=200))
    for size in (-1, 0, 1, 2, 7, 100):
        assert ranked(ours, text, size)[0] == pytest.approx(ranked(theirs, text, size)[0], rel=1e-5)


@pytest.mark.parametrize(("nbest_size", "alpha"), [(-1, 0.0), (-1, 0.2), (3, 0.2), (-1, 50.0)])
def test_a_path_is_drawn_with_the_odds_of_its_score(nbest_size, alpha):
    ours, theirs = random_pair(random.Random(3))
    text, draws = "abab éaab", 4000
    odds = Counter()
    for path in theirs.nbest_encode_as_proto(text, 512 if nbest_size < 0 else nbest_size).nbests:
        best = theirs.nbest_encode_as_proto(text, 2).nbests[0].score
        odds[tuple(piece.id for piece in path.pieces)] += math.exp(alpha * (path.score - best))
    assert 3 <= len(odds) < 512
    dropin.set_random_generator_seed(1)
    seen = Counter(map(tuple, ours.sample_encode_as_ids([text] * draws, nbest_size, alpha)))
    assert seen.keys() <= odds.keys()
    for path, weight in odds.items():
        expected = draws * weight / odds.total()
        assert abs(seen[path] - expected) <= 4 * math.sqrt(expected) + 1


def test_every_form_of_a_sample_shows_the_same_draw():
    ours, _ = random_pair(random.Random(5))
    text = "abab  é中中 cab" * 20

    def draw(form):
        dropin.set_random_generator_seed(2)
        return ours.encode(text, enable_sampling=True, out_type=form)

    mapping = draw("offset_mapping")
    assert mapping["ids"] == draw(int) != ours.encode(text)
    assert mapping["pieces"] == draw(str)
    assert "".join(text[begin:end] for begin, end in mapping["offsets"]) == text


def test_a_long_text_gets_all_its_n_best():
    ours, _ = random_pair(random.Random(3))
    found = ours.nbest_encode_as_ids("abab éaab " * 5000, 10)
    assert len(set(map(tuple, found))) == 10
