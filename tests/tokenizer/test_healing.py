"""heal: the stable ids hold whatever follows, and the allowed ones spell what was taken back."""

import pickle
import random

import pytest
import zoo
from hypothesis import given, settings
from hypothesis import strategies as st

from bpecore.model import Kind

few = settings(max_examples=settings().max_examples // 3)
PARTS = [*"aAsle'  \n\n1./中", "the", " in", "<s>", "<u>", "<|end|>", "a b", "'ll", "é", "🦊", "文"]


def check_every_cut(tok, text, allowed=()):
    whole = tok.encode(text, allowed_special=allowed)
    for cut in range(len(text) + 1):
        ids, prefix, following = tok.heal(text[:cut], allowed_special=allowed)
        assert whole[: len(ids)] == ids, (text, cut)
        if prefix and tok.decode_bytes(whole).startswith(tok.decode_bytes(ids) + prefix):
            assert whole[len(ids)] in following or tok._core.kind(whole[len(ids)]) == Kind.UNKNOWN


@pytest.mark.parametrize("name", [name for name in zoo.NAMES if name not in zoo.BERT_LIKE])
def test_the_stable_ids_start_the_ids_of_any_longer_text(name):
    rng = random.Random(name)
    for line in rng.sample(zoo.LINES, 4):
        check_every_cut(zoo.get(name), line + ".")
    for _ in range(40):
        text = "".join(rng.choices(rng.sample(PARTS, 6), k=6)) + "."
        check_every_cut(zoo.get(name), text.encode(), rng.choice([(), "all"]))


@pytest.mark.parametrize("name", ["llama2.model", "gpt2", "o200k_base.tiktoken", "llama3.tiktoken"])
def test_published_models(name, published, prose):
    tok, rng = published(name), random.Random(0)
    check_every_cut(
        tok, "Don't say we'll see http://a.org/x?\n \n    1234567 中文的一是 HTTPServer"
    )
    for _ in range(30):
        check_every_cut(tok, "".join(rng.choices(rng.sample(PARTS, 5), k=6)).encode())
    for start in ("The answer is", prose[:20_000] + " and it is"):
        for tail in (" ", " someth"):
            healing = tok.heal(start + tail)
            assert (healing.ids, healing.prefix) == (tok.encode(start), tail.encode())
        assert tok.encode("a something")[1] in healing.allowed


@pytest.mark.parametrize("name", zoo.LOSSLESS)
@few
@given(data=st.data(), allowed=st.sampled_from([(), "all"]), rng=st.randoms(use_true_random=False))
def test_any_choice_among_the_allowed_ids_spells_the_prompt(name, data, allowed, rng):
    tok, prompt = zoo.get(name), data.draw(zoo.texts(name)).replace("▁", "").encode()
    healing = tok.heal(prompt, allowed_special=allowed)
    assert tok.decode_bytes(healing.ids) + healing.prefix == prompt
    while healing.prefix:
        healing = healing.after(rng.choice(healing.allowed))
    assert tok.decode_bytes(healing.ids).startswith(prompt)
    assert healing.allowed == list(range(tok.vocab_size))


@pytest.mark.parametrize("name", ["gpt2", "unsplit", "llama"])
@pytest.mark.parametrize("prompt", ["So ", "So th", "So 中", b"So \xe4\xb8", "So <", "So \xff"])
def test_the_allowed_ids_are_all_that_agree_with_the_prefix(name, prompt):
    tok = zoo.get(name)
    _, prefix, allowed = tok.heal(prompt)
    ordinary = (i for i in range(tok.vocab_size) if tok._core.kind(i) in (Kind.NORMAL, Kind.BYTE))
    texts = {i: tok.token_bytes(i) for i in ordinary}
    agree = [i for i, text in texts.items() if text.startswith(prefix) or prefix.startswith(text)]
    assert allowed == (agree if prefix else list(range(tok.vocab_size)))


@pytest.mark.parametrize("name", ["llama", "nfkc", "suffix"])
def test_a_last_space_is_neither_trimmed_nor_added(name):
    tok = zoo.get(name)
    for prompt in ("of the ", "of the"):
        healing = tok.heal(prompt)
        assert tok.decode_bytes(healing.ids) + healing.prefix == prompt.encode()


def test_a_healing_is_a_plain_tuple_that_refuses_other_ids():
    tok = zoo.get("llama")
    healing = tok.heal("th")
    assert healing.prefix == b"th"
    assert tok.token_to_id("▁the") in healing.allowed
    assert pickle.loads(pickle.dumps(healing)).after(tok.token_to_id("▁t")).prefix == b"h"
    with pytest.raises(ValueError, match="not allowed here"):
        healing.after(tok.token_to_id("a"))
