"""Ids: against the reference libraries, against the slow twins, and alike on every route."""

import pickle
import random
from array import array
from itertools import pairwise

import pytest
import reference
import zoo
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import bpecore
from bpecore import testing
from bpecore._native.block import Block
from bpecore.model import Kind, Model

BYTES = [bytes([byte]) for byte in range(256)]
few = settings(max_examples=settings().max_examples // 3)

# ---- Published models ----


@pytest.mark.parametrize("name", reference.MODELS)
def test_published_ids_on_generated_text(name, published, model_path):
    tok, theirs = published(name), reference.encoder(model_path(name))
    plain = reference.portable(tok)

    @given(st.lists(testing.texts(tok) | st.text(), min_size=1, max_size=3).map("".join))
    def check(text):
        assert tok.encode(text) == plain.encode(text) == theirs(text)

    check()


@pytest.mark.parametrize("name", reference.MODELS)
def test_published_ids_on_prose_long_words_and_own_tokens(name, published, model_path, prose):
    tok, theirs, rng = published(name), reference.encoder(model_path(name)), random.Random(0)
    ids = [i for i in range(tok.vocab_size) if tok._core.kind(i) == Kind.NORMAL]
    tokens = [tok.token_bytes(i).decode(errors="ignore") for i in rng.sample(ids, 20_000)]
    wide = [token for token in tokens if not token.isascii()]
    pools = ["q", " ", "\n", "=-", "ab", "ACGT", "0123456789", "的一是不了人我在有他", "🦊é", wide]
    texts = [prose[:150_000], "".join(tokens), "".join(filter(str.isalpha, prose[:9000]))]
    texts += ["".join(rng.choices(pool, k=size)) for pool in pools for size in (17, 70, 600, 3000)]
    for text in texts + tokens[:3000]:
        assert tok.encode(text) == tok.encode(text) == theirs(text)  # the second from the cache


@pytest.mark.parametrize("name", reference.SENTENCEPIECE_MODELS)
def test_published_codepoint_models_on_any_bytes_and_ids(name, published):
    tok = published(name)
    theirs = reference.as_sentencepiece(tok)

    @given(zoo.any_bytes(), st.lists(st.integers(0, 1100) | st.integers(0, 31_999), max_size=12))
    def check(data, ids):
        assert tok.encode(data) == theirs.encode(data)
        assert tok.decode(ids, skip_special=True) == theirs.decode(ids)

    check()


@pytest.mark.parametrize("name", ["llama", "phrases", "unknown", "nfkc", "suffix"])
@given(data=st.data())
def test_sentencepiece_gives_the_same_ids_from_our_file(name, data):
    tok, text = zoo.get(name), data.draw(zoo.texts(name))
    assert tok.encode(text) == reference.as_sentencepiece(tok).encode(text)


# ---- Random models against the twins ----


def random_merges(rng, letters):
    """Pairs that make distinct tokens, in an order that training need not be able to give."""
    tokens, merges = list(letters), []
    longest = rng.choice([3, 6, 20, 700])
    for _ in range(rng.choice([3, 10, 40, 150])):
        left, right = rng.choice(tokens), rng.choice(tokens)
        if left + right not in tokens and len(left + right) <= longest:
            tokens.append(left + right)
            merges.append((left, right))
    if rng.random() < 0.5:
        rng.shuffle(merges)
    return merges


def random_words(rng, tokens):
    """Short words, and long ones that take several of the merger's windows."""
    empty = tokens[0][:0]
    for size in (1, 2, 3, 5, 8, 15, 16, 17, 33, 64, 65, 200, 513, rng.randrange(1000, 3000)):
        pool = rng.choice([tokens, tokens[:3], rng.choices(tokens, k=2)])
        yield empty.join(rng.choices(pool, k=size))[:size]
    yield (rng.choice(tokens) * 1500)[:1500] + rng.choice(tokens)
    yield from rng.choices(tokens, k=5)


def score_model(scores):
    model = Model(
        mode="codepoint",
        tokens=[token.encode() for token in ["<unk>", *scores]],
        kinds=bytes([Kind.UNKNOWN] + [Kind.NORMAL] * len(scores)),
        scores=[0.0, *scores.values()],
        trainer_spec={"model_type": 2},
        normalizer_spec={"add_dummy_prefix": False, "remove_extra_whitespaces": False},
    )
    return bpecore.Tokenizer(model.to_bytes())


def byte_model(tokens, **fields):
    kinds = bytes([Kind.NORMAL]) * len(tokens)
    return bpecore.Tokenizer(Model(mode="byte", tokens=tokens, kinds=kinds, **fields).to_bytes())


@pytest.mark.parametrize("rule", ["rank", "list"])
@pytest.mark.parametrize("seed", range(40))
def test_random_byte_models_merge_like_the_twin(seed, rule):
    rng = random.Random(seed)
    letters = [bytes([b]) for b in rng.choice([b"a", b"ab", b"abc", b"a \0\xff", "é中".encode()])]
    merges = random_merges(rng, letters)
    made = [left + right for left, right in merges]
    ids = {token: i for i, token in enumerate(BYTES + rng.sample(made, len(made)))}
    if rule == "rank":
        tok = byte_model(list(ids), whole_words=True)
    else:
        tok = byte_model(list(ids), merges=[(ids[left], ids[right]) for left, right in merges])
    twin, table = getattr(reference, f"merge_by_{rule}"), ids if rule == "rank" else merges
    for word in random_words(rng, letters + made):
        assert tok.encode(word) == [ids[token] for token in twin(table, word)]


@pytest.mark.parametrize("seed", range(60))
def test_random_score_models_merge_like_the_twin(seed):
    rng = random.Random(seed)
    letters = list(rng.choice(["a", "ab", "ab▁", "a▁", "中文é▁", "a🦊b"]))
    made = [left + right for left, right in random_merges(rng, letters)]
    spread = rng.choice([1, 4, 1000])  # a small one makes ties
    scores = {token: -1.0 - rng.randrange(spread) for token in letters + made}
    tok = score_model(scores)
    for word in random_words(rng, list(scores)):
        found = [tok.id_to_token(i) for i in tok.encode(word.replace("▁", " "))]
        assert found == reference.merge_by_score(scores, word)


@pytest.mark.parametrize("size", [511, 512, 513, 1500, 3001])
def test_a_merge_at_the_end_of_a_long_word_can_change_its_start(size):
    """Each pair outranks the one to its left, so a window's first guess is wrong half the time."""
    letters = [chr(0x4E00 + k) for k in range(size)]
    scores = {a + b: float(k) for k, (a, b) in enumerate(pairwise(letters))}
    scores |= dict.fromkeys(letters, -1.0)
    tok, word = score_model(scores), "".join(letters)
    assert [token.text for token in tok.tokenize(word)] == reference.merge_by_score(scores, word)
    assert tok.encode(word) == [token.id for token in tok.tokenize(word)]


@pytest.mark.parametrize("name", ["gpt2", "o200k", "cl100k"])
@few
@given(data=st.data())
def test_ids_are_those_of_each_word_merged_alone(name, data):
    tok, text = (
        zoo.get(name),
        data.draw(zoo.any_bytes() | st.sampled_from(zoo.LINES).map(str.encode)),
    )
    merges = [(tok.token_bytes(left), tok.token_bytes(right)) for left, right in tok.merges]
    words = reference.split(name, text)
    expected = [token for word in words for token in reference.merge_by_list(merges, word)]
    assert [tok.token_bytes(i) for i in tok.encode(text)] == expected


# ---- Every route gives the same ids ----


@pytest.mark.parametrize("name", zoo.NAMES)
@few
@given(data=st.data(), allowed=st.sampled_from([(), "all"]))
def test_cutting_at_a_boundary_changes_no_id(name, data, allowed):
    margin = zoo.LINES[3] * 4 + "x" * 200  # no boundary lies close to either end
    text = (margin + data.draw(zoo.texts(name)) + margin).encode()
    tok = zoo.get(name)
    encoding, cut = tok._encoding(allowed_special=allowed, bos=True, eos=True), len(margin)
    whole = tok.encode(text, allowed_special=allowed, bos=True, eos=True)
    while 0 < (cut := encoding.boundary(text, cut + 1)) < len(text) - len(margin):
        head, _ = encoding.block(Block(text[:cut], array("Q", [cut]), unfinished=True))
        tail, _ = encoding.block(Block(text[cut:], array("Q", [len(text) - cut]), continued=True))
        assert [*head, *tail] == whole


@pytest.mark.parametrize("name", zoo.NAMES)
@few
@given(data=st.data(), markers=st.booleans(), allowed=st.sampled_from([(), "all"]))
def test_a_batch_equals_single_calls(name, data, markers, allowed):
    tok, texts = zoo.get(name), data.draw(st.lists(zoo.texts(name) | zoo.any_bytes(), max_size=4))
    options = {"bos": markers, "eos": markers, "allowed_special": allowed}
    batch, single = tok.encode_batch(texts, **options), [tok.encode(t, **options) for t in texts]
    assert list(batch) == single
    assert list(batch.ids) == [i for ids in single for i in ids]
    assert pickle.loads(pickle.dumps(batch)) == batch


@pytest.mark.parametrize("name", [n for n in zoo.NAMES if n not in ("regex", "metaspace")])
def test_huge_texts_in_a_batch_on_any_threads(name, prose):
    tok = zoo.get(name)
    mixed = "".join(zoo.LINES[-40:]) + "<s> x<|end|>"
    texts = ["", prose, *zoo.LINES, mixed * (600_000 // len(mixed)), "", "q" * 600_000, "end"]
    options = {"bos": True, "eos": True, "allowed_special": "all"}
    single = [tok.encode(text, **options) for text in texts]
    for threads in (1, 2, 7):
        assert tok.encode_batch(texts, threads=threads, **options) == single


def test_a_batch_large_enough_for_long_tasks_equals_its_texts(prose):
    tok, chance = zoo.get("gpt2"), random.Random(0)
    sizes = [0, 5000, 300_000, 600_000, 2_200_000] * 4
    texts = [(prose * (size // len(prose) + 1))[:size] for size in chance.sample(sizes, 20)]
    single = list(map(tok.encode, texts))
    for threads in (1, 2):
        assert tok.encode_batch(texts, threads=threads) == single


@pytest.mark.parametrize("name", ["gpt2", "llama", "regex"])
@given(st.lists(st.sampled_from([*"a é中🦊", "\ud83d", "\ude42", "\ud800", "\udfff", "word " * 9])))
def test_a_str_is_its_utf8_with_surrogates_repaired(name, parts):
    tok, text = zoo.get(name), "".join(parts)
    repaired = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    ids = tok.encode(repaired.encode())
    assert tok.encode(text) == tok.encode(repaired) == tok.encode_batch([text])[0] == ids
    assert tok.count(text) == len(ids)
    assert [token.id for token in tok.tokenize(text)] == ids


class Subclass(str):
    """Its characters lie apart from its header, so they are not read in place."""


@pytest.mark.parametrize("last", [0x7F, 0xFF, 0xFFFF, 0x10FFFF])
def test_every_character_at_every_width_of_str(last):
    tok, chance = zoo.get("gpt2"), random.Random(last)
    chars = [chr(c) for c in range(last + 1) if not 0xD800 <= c < 0xE000]
    edges = [c for c in "\0a\x7f\x80\xff\u0100\u07ff\u0800\ud7ff\ue000\uffff" if c <= chars[-1]]
    texts = ["".join(chars[i : i + 4099]) + chars[-1] for i in range(0, len(chars), 4099)]
    texts += ["".join(chance.choices(edges, k=size % 70)) + chars[-1] for size in range(700)]
    for kind in (str, Subclass):
        batch = tok.encode_batch(map(kind, texts))
        assert [tok.decode_bytes(ids) for ids in batch] == [text.encode() for text in texts]


# ---- Round trips ----


@pytest.mark.parametrize("name", zoo.BYTE_EXACT)
@given(zoo.any_bytes() | st.binary())
def test_any_bytes_come_back_in_byte_mode(name, data):
    tok = zoo.get(name)
    ids = tok.encode(data)
    assert tok.decode_bytes(ids) == data
    assert tok.decode(ids) == tok.decode(array("I", ids)) == data.decode(errors="replace")


@pytest.mark.parametrize("name", ["llama", "phrases"])
@given(data=st.data(), allowed=st.sampled_from([(), "all"]))
def test_any_text_without_u2581_comes_back_with_byte_fallback(name, data, allowed):
    tok, text = zoo.get(name), data.draw(zoo.texts(name) | st.text()).replace("▁", "")
    assume(not allowed or "<unk>" not in text)  # that is the unknown token, which spells nothing
    assert tok.decode(tok.encode(text, allowed_special=allowed)) == text


@pytest.mark.parametrize("name", ["gpt2", "ranks", "llama", "regex"])
def test_dropout_keeps_the_text_and_follows_its_seed(name):
    tok, text = zoo.get(name), "".join(zoo.LINES[:50])
    ids = tok.encode(text, dropout=0.3, seed=1)
    assert tok.decode(ids) == text
    assert len(tok.encode(text)) < len(ids) < len(tok.encode(text, dropout=1.0))
    assert ids == tok.encode(text, dropout=0.3, seed=1) != tok.encode(text, dropout=0.3, seed=2)
    assert tok.encode(text, dropout=0.3) != tok.encode(text, dropout=0.3)
    assert tok.encode_batch([text] * 2, dropout=0.3, seed=1) == [ids, ids]
