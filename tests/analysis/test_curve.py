import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bpecore
from bpecore.analysis import length_curve
from bpecore.analysis.curve import Curve
from bpecore.analysis.merges import Merges
from bpecore.corpus import read_options


def length(tok, texts):
    return sum(map(tok.count, texts))


def assert_equals_shrink(tok, texts, sizes=None):
    points = length_curve(tok, texts=texts, sizes=sizes)
    assert points
    for point in points:
        assert point["tokens"] == length(tok.shrink(point["vocab_size"]), texts), point


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "codepoint"},
        {"mode": "codepoint", "byte_fallback": False, "user_defined_symbols": ["object"]},
        {"mode": "byte", "special_tokens": ["<|end|>"]},
        {"mode": "byte", "pattern": None},
    ],
)
def test_every_point_is_the_length_under_a_model_trained_to_that_size(lines, options):
    texts = lines[:150] + lines[-3:]
    unseen = [*lines[300:400], "ЖЖЖ unknown ЮЮ runs"]
    tok = bpecore.train(texts=texts, vocab_size=520, **options)
    assert Curve(Merges(tok)).in_order
    curves = length_curve(tok, texts=texts), length_curve(tok, texts=unseen)
    assert len(curves[0]) > 80 and curves[0][-1]["vocab_size"] == 520
    for seen, other in zip(*curves, strict=True):
        shorter = bpecore.train(texts=texts, vocab_size=seen["vocab_size"], **options)
        assert seen["tokens"] == length(shorter, texts)
        assert other["tokens"] == length(shorter, unseen)


@given(
    st.lists(st.text("ab ", min_size=2, max_size=5), unique=True, max_size=14),
    st.lists(st.text("ab ", min_size=1, max_size=30), min_size=1, max_size=4),
)
def test_any_rank_file_agrees_with_shrink(tokens, texts):
    """Random ranks give tokens that come before their parts, and whole words no merge makes."""
    ranks = [bytes([byte]) for byte in range(256)] + [token.encode() for token in tokens]
    file = b"".join(b"%s %d\n" % (base64.b64encode(t), i) for i, t in enumerate(ranks))
    tok = bpecore.load(file, pattern="gpt2")
    assert_equals_shrink(tok, texts + tokens, range(256, len(ranks) + 1))


@pytest.mark.parametrize(("name", "in_order"), [("gpt2", True), ("llama2.model", False)])
def test_published_models_agree_with_shrink(published, lines, name, in_order):
    assert Curve(Merges(published(name))).in_order is in_order
    assert_equals_shrink(published(name), lines[:300] + lines[-2:], [2400, 9000])


def test_blocks_and_threads_change_nothing(trained, lines, tmp_path, monkeypatch):
    texts = ["\n".join(lines[:200])]
    (tmp_path / "a.txt").write_text("\n".join(texts), "utf-8")
    expected = length_curve(trained, texts=texts, threads=1)
    monkeypatch.setattr(read_options, "BLOCK_SIZE", 32)
    assert length_curve(trained, tmp_path / "a.txt", threads=3) == expected


def test_mistakes(trained):
    with pytest.raises(ValueError, match=r"sizes must be from \d+ .* to 900"):
        length_curve(trained, texts=["a"], sizes=[901])
    with pytest.raises(ValueError, match="either files or texts"):
        length_curve(trained)
    with pytest.raises(bpecore.CorpusError, match="empty"):
        length_curve(trained, texts=[""])
    with pytest.raises(TypeError, match=r"bpecore\.load"):
        length_curve("my.model", texts=["a"])
    with pytest.raises(ValueError, match="no option documnet: use document"):
        length_curve(trained, texts=["a"], documnet="line")
