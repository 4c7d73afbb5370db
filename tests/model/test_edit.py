"""Adding special tokens, extending and shrinking."""

import random

import hf_files as hf
import pytest
import sentencepiece
import tokenizers
import zoo
from hypothesis import given
from hypothesis import strategies as st

import bpecore
from bpecore.model import Model

LINES = hf.TEXT.splitlines(keepends=True)
MODES = ["byte", "codepoint"]


def train(vocab_size, texts=LINES, **options):
    return bpecore.train(texts=texts, vocab_size=vocab_size, **options)


@pytest.mark.parametrize("mode", MODES)
def test_a_renamed_token_is_not_new(mode):
    old = train(600, mode=mode, special_tokens=["<a>"])
    new = old.rename({"<a>": "<b>"}).with_tokens(["<c>"])
    assert new.ids_from(old) == {i: i for i in range(600)}
    assert list(new.parts_from(old)) == [600]
    smaller = old.shrink(500).with_tokens(["<c>"])  # whose id was an ordinary token's
    assert list(smaller.parts_from(old)) == [500]


@pytest.mark.parametrize("mode", MODES)
def test_special_tokens_keep_every_old_id(mode):
    old = train(600, mode=mode, special_tokens=["<a>"])
    new = old.with_special_tokens(["<b>", "<a>", "<c c>", "<b>"])
    assert new.special_tokens == {**old.special_tokens, "<b>": 600, "<c c>": 601}
    assert new.ids_from(old) == {i: i for i in range(600)}
    assert new.encode(hf.TEXT + "<b>") == old.encode(hf.TEXT + "<b>")
    ids = new.encode("a<c c> b", allowed_special="all")
    assert 601 in ids
    assert new.decode(ids) == "a<c c> b"
    assert old.vocab_size == 600
    if mode == "codepoint":
        assert sentencepiece.SentencePieceProcessor(model_proto=new.to_bytes()).is_control(600)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("<a>", "list"),
        ([""], "not empty"),
        ([3], "str"),
        (["in"], "already token"),
        ({"<a>": 5}, "taken"),
    ],
)
def test_bad_special_tokens(names, cause):
    with pytest.raises(ValueError, match=cause):
        train(500).with_special_tokens(names)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byte_fallback": False, "user_defined_symbols": ["<u>"], "special_tokens": ["<c>"]},
        {"pad_id": 450, "eos_id": 300},
        {"mode": "byte"},
        {"mode": "byte", "pattern": "gpt2", "special_tokens": ["<|endoftext|>", "<|b|>"]},
    ],
    ids=str,
)
def test_shrinking_equals_training_to_that_size(options):
    large = train(1200, **options)
    for size in (1200, 1199, 700, 460):
        assert large.shrink(size).to_bytes() == train(size, **options).to_bytes()


@given(st.sampled_from(MODES), st.text("ab c", min_size=1, max_size=60), st.integers(0, 30))
def test_shrinking_tie_heavy_models_down_to_no_merges(mode, text, fewer):
    options = {"texts": [text + "a"], "mode": mode, "hard_vocab_limit": False}
    large = train(300, **options)
    size = max(large.vocab_size - fewer, 256 if mode == "byte" else 259 + len({*text, "a", " "}))
    assert large.shrink(size).to_bytes() == train(size, **options).to_bytes()


@pytest.mark.parametrize("family", ["gpt2", "llama3", "qwen", "first"])
def test_shrinking_tells_how_ids_moved(family):
    old = hf.load(hf.build(family, [("<s>", "special"), ("<x>", "rstrip")]))
    new = old.shrink(600)
    moved = new.ids_from(old)
    assert sorted(moved.values()) == list(range(600))
    assert all(old.id_to_token(a) == new.id_to_token(b) for a, b in moved.items())
    assert (new.bos_id, new.encode("<x> ")[-1]) == (moved[old.bos_id], moved[801]) == (598, 599)
    assert new.decode(new.encode(hf.TEXT)) == old.decode(old.encode(hf.TEXT))


def test_shrinking_closes_gaps_first_and_names_the_range():
    tok = train(300, mode="byte").with_special_tokens({"<a>": 310})
    assert tok.shrink(301).merges == tok.merges
    for size in (256, 312):
        with pytest.raises(ValueError, match=r"from 257 .* to 311"):
            tok.shrink(size)


@pytest.mark.filterwarnings("ignore:.*extra ▁")
@pytest.mark.parametrize("mode", MODES)
def test_extending_keeps_ids_and_every_new_token_is_reachable(tmp_path, mode):
    rng = random.Random(0)
    words = [
        "".join(rng.choices("山川日月火水木金土人口手", k=rng.randint(2, 4))) for _ in range(60)
    ]
    lines = ["".join(rng.choices(words, k=9)) for _ in range(400)]
    old = train(600, mode=mode, special_tokens=["<a>"])
    new = bpecore.train(texts=lines[:300], vocab_size=700, base=old)
    assert new.ids_from(old) == {i: i for i in range(600)}
    assert new.merges[: len(old.merges)] == old.merges
    assert new.encode(hf.TEXT[:9000]) == old.encode(hf.TEXT[:9000])
    unseen = "\n".join(lines[300:])
    assert new.count(unseen) < 0.5 * old.count(unseen)
    built = {new.token_bytes(a) + new.token_bytes(b) for a, b in new.merges}
    assert all(new.token_bytes(i) in built or len(new.id_to_token(i)) == 1 for i in range(600, 700))
    served = new.with_config(add_prefix_space=False)
    served.export(tmp_path, "huggingface")
    hf.assert_same(served, tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")), unseen)
    if mode == "codepoint":
        theirs = sentencepiece.SentencePieceProcessor(model_proto=new.to_bytes())
        assert theirs.encode(unseen) == new.encode(unseen)
    assert new.shrink(660) == bpecore.train(texts=lines[:300], vocab_size=660, base=old)


@given(
    st.lists(st.text("abc", min_size=3, max_size=4), unique=True, min_size=4, max_size=12),
    st.lists(st.text("abc", min_size=6, max_size=30), min_size=3, max_size=6),
)
def test_old_tokens_that_merging_missed_hide_no_new_token(words, corpus):
    tokens = [*(bytes([b]) for b in range(256)), *map(str.encode, words)]
    model = Model(mode="byte", tokens=tokens, kinds=b"\1" * len(tokens), whole_words=True)
    base = bpecore.Tokenizer(model.to_bytes())
    new = train(len(tokens) + 12, corpus, base=base, hard_vocab_limit=False)
    built = {new.token_bytes(a) + new.token_bytes(b) for a, b in new.merges}
    assert built.issuperset(map(new.token_bytes, range(len(tokens), new.vocab_size)))
    assert new.vocab_size == len(tokens) + 12 or all(new.count(text) == 1 for text in corpus)


@pytest.mark.parametrize("name", ["cl100k", "stripping", "llama", "nfkc", "suffix", "metaspace"])
def test_parts_spell_each_new_token_with_no_space_added(name):
    new = zoo.get(name)
    old = new.shrink(new.vocab_size - 200)
    parts = new.parts_from(old)
    assert len(parts) == 200 and parts.keys().isdisjoint(new.ids_from(old).values())
    for i, ids in parts.items():
        assert len(ids) > 1
        assert b"".join(map(old.token_bytes, ids)) == new.token_bytes(i)


@pytest.mark.parametrize(
    ("name", "spelled"),
    [("unigram", "the  Class"), ("unigram-nfkc", "the  Class"), ("wordpiece", "theclass")],
)
def test_parts_of_added_tokens(name, spelled):
    old = zoo.get(name)
    new = old.with_tokens(["the  Class"]).with_special_tokens(["again."])
    first, second = map(new.parts_from(old).get, (old.vocab_size, old.vocab_size + 1))
    texts = ["".join(map(old.id_to_token, ids)) for ids in (first, second)]
    assert [text.replace("▁", " ").replace("##", "") for text in texts] == [spelled, "again."]


@pytest.mark.parametrize("name", ["New York", " x y", "\n\n", "the"])
@pytest.mark.parametrize("rest", ["", "er", " is"])
def test_an_added_token_that_starts_the_text_is_followed_by_no_dummy_prefix(published, name, rest):
    tok = published("llama2.model").with_tokens([name])
    assert tok.decode(tok.encode(name + rest)) == name + rest


@pytest.mark.parametrize("first_steps", [[], [{"type": "WhitespaceSplit"}]])
def test_the_metaspace_decoder_keeps_the_real_spaces_of_the_first_token(first_steps):
    steps = hf.in_turn(*first_steps, hf.metaspace("always", split=True))
    pair = hf.both(hf.build("split", [("New York", "")], pre_tokenizer=steps))
    hf.assert_same(*pair, "New York is")
