"""heal: the stable ids hold whatever follows, and the allowed ones spell what was taken back."""

import pickle
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import zoo
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import bpecore
from bpecore.model import Added, Kind
from bpecore.tokenizer.healing import Healer

few = settings(max_examples=settings().max_examples // 3)
PARTS = [
    *"aAsle'  \n\n1./中",
    "the",
    " in",
    "<s>",
    "<u>",
    "<unk>",
    "<|end|>",
    "a b",
    "'ll",
    "é",
    "🦊",
    "文",
]


def check_every_cut(tok, text, allowed=()):
    whole = tok.encode(text, allowed_special=allowed)
    for cut in range(len(text) + 1):
        ids, prefix, following = tok.heal(text[:cut], allowed_special=allowed)
        assert whole[: len(ids)] == ids, (text, cut)
        if prefix and tok.decode_bytes(whole).startswith(tok.decode_bytes(ids) + prefix):
            is_unknown = tok._core.kind(whole[len(ids)]) == Kind.UNKNOWN
            assert whole[len(ids)] in following or is_unknown, (text, cut)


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
    assume(not allowed or b"<unk>" not in prompt)  # that is the unknown token, which spells nothing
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


@pytest.mark.parametrize(
    ("pattern", "text"),
    [(r"-+|\w+|\s+|.", "a --- b"), (r"<<=|\.\.\.|\w+|\s+|.", "a <<= ... b"), (r"ab=\d|.", "ab=1")],
)
def test_a_custom_pattern_may_join_any_characters(pattern, text):
    tok = bpecore.train(
        texts=[text, "-- << .. ab"] * 9, vocab_size=270, mode="byte", pattern=r"\S+|\s+",
        hard_vocab_limit=False,
    )  # fmt: skip
    tok = bpecore.Tokenizer(replace(tok._model, patterns=[pattern]).to_bytes())
    check_every_cut(tok, text)


@pytest.mark.parametrize("name", ["gpt2", "o200k", "unsplit", "llama", "metaspace", "unigram"])
def test_added_tokens_that_strip_spaces_or_stand_alone(name):
    rng, names = random.Random(name), ["<m>", "<m>x", "<mask>", "ing", "e<"]
    base = zoo.get(name).with_tokens(names)
    flags = [
        Added(0),
        Added.LSTRIP,
        Added.RSTRIP,
        Added.SINGLE_WORD,
        Added.LSTRIP | Added.SINGLE_WORD,
    ]
    for _ in range(6):
        added = {base.encode(text)[-1]: rng.choice(flags) for text in names}
        tok = bpecore.Tokenizer(replace(base._model, added=base._model.added | added).to_bytes())
        for _ in range(12):
            parts = rng.choices([*names, *"  \n\tas.", "the", " th", "r"], k=6)
            check_every_cut(tok, "".join(parts))


def test_threads_that_all_make_the_first_call_share_one_sort(monkeypatch):
    tok, made, build = bpecore.Tokenizer(zoo.get("llama").to_bytes()), [], Healer.__init__

    def slowly(*arguments):
        made.append(time.sleep(0.05))
        build(*arguments)

    monkeypatch.setattr(Healer, "__init__", slowly)
    with ThreadPoolExecutor(32) as pool:
        assert len({result.prefix for result in pool.map(tok.heal, ["of th"] * 32)}) == 1
    assert len(made) == 1


@pytest.mark.parametrize("name", zoo.BERT_LIKE)
def test_a_model_whose_tokens_do_not_spell_the_prompt_is_refused(name):
    with pytest.raises(ValueError, match="heal needs tokens that spell the prompt"):
        zoo.get(name).heal("of th")
