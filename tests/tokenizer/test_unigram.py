"""Unigram models give the ids of sentencepiece for a `.model`, and of tokenizers for a JSON."""

import json
import math
import random
import struct

import hf_files
import pytest
import zoo

import bpecore
from bpecore import ModelError
from bpecore.formats.huggingface.parsing import read_score
from bpecore.model import Kind, Model

sentencepiece = pytest.importorskip("sentencepiece")
tokenizers = pytest.importorskip("tokenizers")

LETTERS = ["a", "b", "c", "▁", "é", "中", "🦊"]
BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
WHITESPACE_THEN_METASPACE = {
    "type": "Sequence",
    "pretokenizers": [{"type": "WhitespaceSplit"}, METASPACE],
}


def model_of(pieces, **fields):
    """`pieces` has a text, a score and a kind for each, and gets an unknown token before them."""
    texts, scores, kinds = zip(("<unk>", 0, Kind.UNKNOWN), *pieces, strict=True)
    return Model(
        mode="codepoint",
        algorithm="unigram",
        tokens=[text.encode() for text in texts],
        scores=scores,
        kinds=bytes(kinds),
        **{"normalizer_spec": {"add_dummy_prefix": False}} | fields,
    )


def spelled(model, text):
    tok = bpecore.Tokenizer(model.to_bytes())
    return " ".join(map(tok.id_to_token, tok.encode(text)))


def random_names(rng):
    """Few letters, so that paths tie. Some letters are in longer tokens only."""
    letters = rng.sample(LETTERS, rng.randint(2, 5))
    names = {"".join(rng.choices(letters, k=rng.randint(1, 4))) for _ in range(40)}
    return sorted(names)


def random_score(rng, scale):
    return scale * rng.choice([-1, -2, -3, -1.1, -2.2, -3.3, 0.7, -rng.random() * 9])


def random_texts(rng, names, extras=()):
    parts = [*(name.replace("▁", " ") for name in names), *LETTERS, " ", "z", *extras]
    for size in [0, 1, 3, 8, 8, 30, 30, 200, 2000]:
        yield "".join(rng.choices(rng.sample(parts, 8), k=size))


# ---- sentencepiece ----


def random_model(rng):
    scale = rng.choice([1, 1, 10, 300, 1e4, 1e30])
    kinds = [Kind.NORMAL] * 12 + [Kind.USER_DEFINED, Kind.UNUSED, Kind.CONTROL]
    names = random_names(rng)
    pieces = [(name, random_score(rng, scale), rng.choice(kinds)) for name in names]
    byte_fallback = rng.random() < 0.3
    if byte_fallback:
        pieces += [(name, 0, Kind.BYTE) for name in BYTE_PIECES]
    spec = {key: rng.random() < 0.6 for key in ("add_dummy_prefix", "remove_extra_whitespaces")}
    model = model_of(pieces, trainer_spec={"byte_fallback": byte_fallback}, normalizer_spec=spec)
    return model.to_bytes(), names


@pytest.mark.parametrize("seed", range(6))
def test_generated_models_give_sentencepieces_ids(seed):
    rng = random.Random(seed)
    for _ in range(50):
        data, names = random_model(rng)
        tok, reference = bpecore.load(data), sentencepiece.SentencePieceProcessor(model_proto=data)
        texts = list(random_texts(rng, names, ["<unk>", "<0x41>"]))
        expected = reference.encode(texts, num_threads=1)
        assert list(map(tok.encode, texts)) == expected
        assert list(tok.encode_batch(texts)) == expected  # now from the cache
        assert [token.id for token in tok.tokenize(texts[-2])] == expected[-2]


@pytest.mark.parametrize(
    ("normal", "user_defined", "text", "expected"),
    [
        ({"a": -1, "aa": -2}, [], "aaa", "a aa"),
        ({"abc": -1, "a": -5, "b": -5, "c": -5}, ["ab"], "abc", "abc"),
        ({"a": -1, "c": -1, "d": -1}, ["ab", "bcd"], "abcd", "a bcd"),
        ({"a": -1, "xy": -30}, [], "axzxa", "a <unk> a"),
    ],
)
def test_ties_and_user_defined_pieces(normal, user_defined, text, expected):
    pieces = [(name, score, Kind.NORMAL) for name, score in normal.items()]
    pieces += [(name, -50, Kind.USER_DEFINED) for name in user_defined]
    assert spelled(model_of(pieces), text) == expected


def test_the_text_before_a_word_settles_its_tie():
    pieces = [("i", -1.1), ("ii", -1.7), ("x", -0.37)]
    model = model_of([(name, score, Kind.NORMAL) for name, score in pieces])
    tok = bpecore.Tokenizer(model.to_bytes())
    reference = sentencepiece.SentencePieceProcessor(model_proto=model.to_bytes())
    texts = ["x" * count + "iii" for count in range(60)]
    assert list(map(tok.encode, texts)) == reference.encode(texts)
    assert {tuple(tok.encode(text)[-2:]) for text in texts} == {(1, 2), (2, 1)}


def test_a_control_piece_may_share_its_text():
    data = model_of([("ab", -1, Kind.NORMAL), ("ab", 0, Kind.CONTROL)]).to_bytes()
    tok, reference = bpecore.load(data), sentencepiece.SentencePieceProcessor(model_proto=data)
    assert tok.encode("ab") == reference.encode("ab") == [1]
    assert tok.token_to_id("ab") == reference.piece_to_id("ab") == 2


def test_a_sentencepiece_file_is_kept_as_it_is():
    data = model_of([("a", -1, Kind.NORMAL)]).to_bytes()
    tok = bpecore.load(data)
    assert (tok.algorithm, tok.to_bytes(), tok.to_bytes(compact=True)) == ("unigram", data, data)
    assert Model.from_bytes(data).to_bytes() == data


@pytest.mark.parametrize("double_scores", [False, True])
@pytest.mark.parametrize("score", [math.nan, math.inf, -math.inf])
def test_a_score_must_be_finite(score, double_scores):
    model = model_of([("a", score, Kind.NORMAL)], double_scores=double_scores)
    with pytest.raises(ModelError, match=r"score is not finite \(id 1\)"):
        bpecore.load(model.to_bytes())


@pytest.mark.parametrize(("number", "name"), [(3, "word"), (4, "char")])
def test_word_and_char_models_are_refused(number, name):
    model = model_of([("a", -1, Kind.NORMAL)], trainer_spec={"model_type": number})
    with pytest.raises(ModelError, match=f"does not run {name} models"):
        bpecore.load(model.to_bytes())


# ---- tokenizers ----


def added_token(i, content, special):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"id": i, "content": content, "special": special} | flags


def json_of(vocab, added=(), **steps):
    model = {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0.0], *vocab]}
    content = {"version": "1.0", "added_tokens": list(added), "model": model}
    return content | {"pre_tokenizer": METASPACE, "decoder": METASPACE} | steps


def load_both(content):
    text = json.dumps(content)
    return bpecore.load(text.encode()), tokenizers.Tokenizer.from_str(text)


def random_json(rng):
    names = random_names(rng)
    scale = rng.choice([1, 1, 1 / 3, 1e4])
    vocab = [[name, random_score(rng, scale)] for name in [*names, rng.choice(names), "<s>", "<t>"]]
    added = [added_token(len(vocab) - 1, "<s>", True), added_token(len(vocab), "<t>", False)]
    byte_fallback = rng.random() < 0.3
    if byte_fallback:
        vocab += [[name, -20.0] for name in BYTE_PIECES]
    added.append(added_token(len(vocab) + 1, "<u>", True))
    splitter = rng.choice([METASPACE, METASPACE | {"split": False}, WHITESPACE_THEN_METASPACE])
    content = json_of(vocab, added, pre_tokenizer=splitter, normalizer={"type": "NFKC"})
    if byte_fallback:
        content["model"]["byte_fallback"] = True
        content["decoder"] = {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, METASPACE]}
    # NFKC spells the last three as tokens, after the added tokens have been cut out.
    extras = ["<s>", "<t>", "<u>", "<0x41>", "\n", "\u2028", "＜s>", "＜t>", "＜u>"]
    return content, names, extras + ([] if byte_fallback else ["<unk>"])


@pytest.mark.parametrize("seed", range(4))
def test_generated_models_give_the_ids_of_tokenizers(seed):
    rng = random.Random(seed)
    for _ in range(30):
        content, names, extras = random_json(rng)
        tok, reference = load_both(content)
        texts = list(random_texts(rng, names, extras))
        expected = [reference.encode(text).ids for text in texts]
        assert [tok.encode(text, allowed_special="all") for text in texts] == expected
        assert list(tok.encode_batch(texts, allowed_special="all")) == expected
        tokens = tok.tokenize(texts[-2], allowed_special="all")
        assert [token.id for token in tokens] == expected[-2]
        assert Model.from_bytes(tok.to_bytes()).scores == tok._model.scores


def test_add_prefix_space_reaches_the_prefix_of_each_word():
    vocab = [["▁", -1.0], ["a", -1.0]]
    tok, _ = load_both(json_of(vocab, pre_tokenizer=WHITESPACE_THEN_METASPACE))
    assert tok.with_config(add_prefix_space=True).encode("a a") == [1, 2, 1, 2]
    assert tok.with_config(add_prefix_space=False).encode("a a") == [2, 2]


@pytest.mark.parametrize("is_special", [False, True])
@pytest.mark.parametrize("split", [METASPACE, WHITESPACE_THEN_METASPACE])
@pytest.mark.parametrize("name", ["a b", "▁a b▁"])
def test_an_added_token_keeps_its_spaces_at_the_start_of_a_text(name, split, is_special):
    vocab, added = [["▁", -1.0], ["a", -1.0]], [added_token(3, name, is_special)]
    tok, theirs = load_both(json_of(vocab, added, pre_tokenizer=split, decoder=METASPACE))
    assert tok.decode([3, 1, 2]) == theirs.decode([3, 1, 2], skip_special_tokens=False) == "a b a"


def test_a_special_token_in_the_vocab_stays_text_unless_allowed():
    vocab = [["<s>", 0.0], *([char, -5.0] for char in "▁<s>")]
    tok, _ = load_both(json_of(vocab, [added_token(1, "<s>", True)], normalizer={"type": "NFKC"}))
    for _ in range(2):  # neither result may reach the other through the cache
        assert tok.encode("＜s>", allowed_special="all") == [2, 1]
        assert tok.encode("＜s>") == tok.encode("<s>") == [2, 3, 4, 5]


def test_scores_are_read_as_tokenizers_reads_them():
    rng = random.Random(0)
    singles = [struct.unpack("f", struct.pack("f", -rng.random() * 20))[0] for _ in range(300)]
    numbers = [*map(repr, singles), "-1e-7", "-1.2345678901234567E+2", "3", "-0.5e1"]
    numbers += [f"{-rng.random() * 20:.{digits}f}" for digits in range(15, 30) for _ in range(9)]
    numbers += [f"{-rng.random():.16e}" for _ in range(50)]
    vocab = ",".join(f'["t{i}",{number}]' for i, number in enumerate(numbers))
    text = f'{{"model": {{"type": "Unigram", "unk_id": 0, "vocab": [{vocab}]}}}}'
    written = json.loads(tokenizers.Tokenizer.from_str(text).to_str())["model"]["vocab"]
    expected = [score for _, score in written]
    assert list(map(read_score, numbers)) == expected
    assert bpecore.load(text.encode())._model.scores == expected
    assert expected != list(map(float, numbers))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"unk_id": None}, "no unk_id"),
        ({"unk_id": 7}, "only 2 tokens"),
        ({"vocab": [["<unk>", 0], ["a", math.nan]]}, "finite score"),
        ({"vocab": [["<unk>", 0], ["a", 1e300]]}, "finite score"),
        ({"vocab": [["<unk>", 0], ["a"]]}, "a token and a finite score"),
        ({"vocab": [["<unk>", 30], ["a", 30]]}, "all are above 10"),
        ({"vocab": {"a": 0}}, "must be a list"),
        ({"byte_fallback": True}, "no token <0x00>"),
    ],
)
def test_a_damaged_json_is_refused(changes, cause):
    content = json_of([["a", -1.0]])
    content["model"] |= changes
    with pytest.raises(ModelError, match=cause):
        bpecore.load(json.dumps(content).encode())


# ---- Published models ----

PUBLISHED = {
    "t5.model": ("google-t5/t5-small", "spiece.model"),
    "t5.json": ("google-t5/t5-small", "tokenizer.json"),
    "flan.json": ("google/flan-t5-small", "tokenizer.json"),
    "xlmr.model": ("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model"),
    "xlmr.json": ("FacebookAI/xlm-roberta-base", "tokenizer.json"),
}
AWKWARD = ["Hello, world!", "  ﬁne  Ａ\n", "a𓀀𓀁 b", "a</s>b", "-------", "a (iii)", "I (iii)"]
AWKWARD += ["x\u0301ﬁ\u0301", "▁a ▁ ▁▁b\u3000c\u200b \r\n", "ｶﾞ 각 🇩🇪 क्षि"]


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_models(name, prose):
    path = str(hf_files.hub_file(*PUBLISHED[name]))
    tok, texts = bpecore.load(path), [*AWKWARD, *zoo.LINES[-300:], prose[:100_000]]
    if name.endswith(".model"):
        # The sum passes 100,000 in the last of these, and starts again.
        texts += ["the " * count + "ravine Based" for count in (3000, 5000, 13_000, 14_000, 40_000)]
        expected = sentencepiece.SentencePieceProcessor(model_file=path).encode(texts)
        assert list(tok.encode_batch(texts)) == expected
    else:
        reference = tokenizers.Tokenizer.from_file(path)
        expected = [reference.encode(text, add_special_tokens=False).ids for text in texts]
        assert list(tok.encode_batch(texts, allowed_special="all")) == expected


# ---- Features ----

both_kinds = pytest.mark.parametrize("name", ["unigram", "unigram-json"])


@both_kinds
def test_what_needs_merges_says_so(name):
    tok = zoo.get(name)
    with pytest.raises(ValueError, match="a Unigram model has no merges"):
        _ = tok.merges
    with pytest.raises(ValueError, match="dropout skips merges"):
        tok.encode("text", dropout=0.1)


@both_kinds
def test_edits_keep_the_old_ids(name):
    tok, text = zoo.get(name), "".join(zoo.LINES[:50])
    edited = tok.with_special_tokens(["<a>"]).with_tokens(["<b>"]).rename({"<a>": "<c>"})
    assert edited.algorithm == "unigram"
    assert edited.encode(text) == tok.encode(text)
    ids = edited.encode("x<c>y<b>z", allowed_special="all")
    assert [i for i in ids if i >= tok.vocab_size] == [tok.vocab_size, tok.vocab_size + 1]


@both_kinds
def test_shrinking_drops_the_lowest_scores(name):
    old = zoo.get(name)
    new = old.shrink(old.vocab_size - 100)
    moved, scores = new.ids_from(old), old._model.scores
    longer = [i for i in range(old.vocab_size) if old._model.kinds[i] == Kind.NORMAL]
    longer = [i for i in longer if len(old.id_to_token(i)) > 1]
    dropped = set(range(old.vocab_size)) - moved.keys()
    assert len(dropped) == 100 and dropped <= set(longer)
    assert max(scores[i] for i in dropped) <= min(scores[i] for i in longer if i in moved)
    assert [new._model.scores[moved[i]] for i in moved] == [scores[i] for i in moved]


@both_kinds
def test_shrinking_on_a_corpus_keeps_its_tokens(name, tmp_path):
    old, text = zoo.get(name), "the assert statement is a convenient way"
    (tmp_path / "corpus.txt").write_text(text)
    new = old.shrink(old.vocab_size - 300, on=tmp_path / "corpus.txt")
    moved = new.ids_from(old)
    assert new.encode(text) == [moved[i] for i in old.encode(text)]
