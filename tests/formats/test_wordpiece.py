"""WordPiece, and BPE with WordPiece's prefix, give Hugging Face's ids, offsets and text."""

import json
import shutil
from random import Random

import hf_files as hf
import pytest
import tokenizers
import transformers
import zoo
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import decoders, models, normalizers, pre_tokenizers, trainers

import bpecore
from bpecore import ModelError, testing

PARTS = [*"aabbc#  .'É中,?", "ab", "##", "n't", "'s", "do not", "e\u0301", "\n", "\0", "ᚠ"]
PARTS += ["[UNK]", "[CLS]", "<New>", "<new>", "abcabcabcabc" * 3]
SPECIALS = ["[UNK]", "[CLS]", "[SEP]"]


def random_text(random, most=12):
    return "".join(random.choices(PARTS, k=random.randint(0, most)))


def random_wordpiece(random):
    prefix = random.choice(["##", "##", "#", "é", ""])
    known = [part for part in PARTS if part not in ("ᚠ", "\0", *SPECIALS)]
    words = [*known, *("".join(random.choices(known, k=random.randint(2, 4))) for _ in range(40))]
    names = [mark + word for word in words for mark in ("", prefix) if random.random() < 0.8]
    vocab = {name: i for i, name in enumerate(dict.fromkeys([*SPECIALS, *names]))}
    longest = random.choice([0, 3, 20, 100, 100])
    theirs = tokenizers.Tokenizer(
        models.WordPiece(
            vocab,
            unk_token="[UNK]",
            continuing_subword_prefix=prefix,
            max_input_chars_per_word=longest,
        )
    )
    if random.random() < 0.6:
        theirs.normalizer = normalizers.BertNormalizer(lowercase=random.random() < 0.5)
    splits = [pre_tokenizers.BertPreTokenizer(), pre_tokenizers.WhitespaceSplit(), None]
    theirs.pre_tokenizer = random.choice(splits)
    theirs.decoder = random.choice([None, *(decoders.WordPiece(prefix, c) for c in (True, False))])
    theirs.add_special_tokens(random.choice([SPECIALS, SPECIALS[1:]]))
    theirs.add_tokens(["<new>"])
    return theirs


def test_generated_models():
    random = Random(0)
    for _ in range(150):
        theirs = random_wordpiece(random)
        ours = bpecore.load(bpecore.load(theirs.to_str().encode()).to_bytes())
        assert ours.algorithm == "wordpiece"
        for _ in range(20):
            hf.assert_same(ours, theirs, random_text(random))
            ids = random.choices(range(ours.vocab_size), k=6)
            assert ours.decode(ids) == theirs.decode(ids, skip_special_tokens=False)
            assert ours.decode(ids, skip_special=True) == theirs.decode(ids)


def trained(model, trainer, **options):
    theirs = tokenizers.Tokenizer(model)
    theirs.normalizer = normalizers.BertNormalizer()
    theirs.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    theirs.decoder = decoders.WordPiece()
    options |= {"vocab_size": 700, "special_tokens": SPECIALS, "show_progress": False}
    theirs.train_from_iterator(hf.TEXT.splitlines(), trainer(**options))
    return theirs


def assert_same_on_samples(theirs):
    ours, random = bpecore.load(theirs.to_str().encode()), Random(0)
    for text in [
        *hf.AWKWARD,
        hf.TEXT[:5000],
        "the" * 400,
        *(random_text(random) for _ in range(50)),
    ]:
        hf.assert_same(ours, theirs, text)
    return ours


@pytest.mark.parametrize("suffix", ["", "</w>"])
@pytest.mark.parametrize("fuse_unk", [False, True])
def test_bpe_with_a_subword_prefix(suffix, fuse_unk):
    marks = {"continuing_subword_prefix": "##"} | ({"end_of_word_suffix": suffix} if suffix else {})
    model = models.BPE(unk_token="[UNK]", fuse_unk=fuse_unk, **marks)
    assert assert_same_on_samples(trained(model, trainers.BpeTrainer, **marks)).algorithm == "bpe"


def test_byte_level_bpe_with_a_subword_prefix():
    theirs = tokenizers.Tokenizer(models.BPE(unk_token="[UNK]", continuing_subword_prefix="##"))
    theirs.pre_tokenizer = pre_tokenizers.ByteLevel()
    theirs.decoder = decoders.ByteLevel()
    options = {"continuing_subword_prefix": "##", "special_tokens": SPECIALS, "vocab_size": 700}
    theirs.train_from_iterator([hf.TEXT], trainers.BpeTrainer(show_progress=False, **options))
    assert_same_on_samples(theirs)


def test_bpe_that_strips_accents():
    theirs = trained(models.BPE(unk_token="[UNK]"), trainers.BpeTrainer)
    theirs.normalizer = normalizers.Sequence([normalizers.NFD(), normalizers.StripAccents()])
    theirs.decoder = None
    assert_same_on_samples(theirs)


def test_char_bpe_tokenizer():
    theirs = tokenizers.CharBPETokenizer()
    theirs.train_from_iterator([hf.TEXT], vocab_size=700, show_progress=False)
    assert_same_on_samples(tokenizers.Tokenizer.from_str(theirs.to_str()))


@pytest.mark.parametrize("algorithm", ["wordpiece", "bpe"])
def test_offsets_are_those_of_hugging_face(algorithm):
    if algorithm == "wordpiece":
        theirs = trained(models.WordPiece(unk_token="[UNK]"), trainers.WordPieceTrainer)
    else:
        model = models.BPE(unk_token="[UNK]", continuing_subword_prefix="##")
        theirs = trained(model, trainers.BpeTrainer, continuing_subword_prefix="##")
    ours = bpecore.load(theirs.to_str().encode())
    text = f"Café  NAÏVE,你好\tunspellᚠable ## {'long' * 30}\u200b. " + hf.TEXT[:2000]
    assert [(t.start, t.end) for t in ours.tokenize(text)] == theirs.encode(text).offsets


@pytest.mark.parametrize("name", zoo.BERT_LIKE)
@given(data=st.data())
def test_the_round_trip_check_knows_what_is_lost(name, data):
    assert testing.check_round_trip(zoo.get(name), "The Café.") == "normalization"
    testing.check_round_trip(zoo.get(name), data.draw(zoo.texts(name)))


def test_subwords_merge_from_prefixed_characters():
    symbols_of = zoo.get("subwords")._model.symbols_of
    assert symbols_of("aé".encode()) == [b"a", "##é".encode()]
    assert symbols_of(b"##ab") == [b"##a", b"##b"]


def test_a_model_with_a_subword_prefix_is_no_base_for_training():
    with pytest.raises(ValueError, match="starts its subwords with '##'"):
        bpecore.train(texts=[hf.TEXT], vocab_size=2000, base=zoo.get("subwords"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"unk_token": "[MISSING]"}, "unknown token '\\[MISSING\\]' is not in the vocabulary"),
        ({"unk_token": None}, "'unk_token' is missing"),
        ({"max_input_chars_per_word": -1}, "out of range"),
        ({"continuing_subword_prefix": "# "}, "a space"),
    ],
)
def test_a_model_that_cannot_run_is_refused(changes, message):
    content = json.loads(random_wordpiece(Random(0)).to_str())
    content["model"] |= changes
    with pytest.raises(ModelError, match=message):
        bpecore.load(json.dumps(content).encode())


# ---- Folders ----

VOCAB = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    "cafe",
    "café",
    "Café",
    "中",
    "##文",
    "文",
    "s",
]
SAMPLE = "Café cafés 中文 [MASK] s[SEP]"


def write_folder(folder, lines=VOCAB, model_type="bert", **config):
    (folder / "vocab.txt").write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="")
    if model_type:
        (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
    if config:
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def assert_same_as_auto_tokenizer(folder, texts):
    ours, theirs = bpecore.load(folder), transformers.AutoTokenizer.from_pretrained(folder)
    for text in texts:
        ids = theirs(text)["input_ids"]
        assert ours.encode(text, allowed_special="all", bos=True, eos=True) == ids
        assert ours.decode(ids) == theirs.backend_tokenizer.decode(ids, skip_special_tokens=False)
    assert (ours.pad_id, ours.unk_id) == (theirs.pad_token_id, theirs.unk_token_id)
    assert set(ours.special_tokens.values()) >= set(theirs.all_special_ids)


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"do_lower_case": False},
        {"do_lower_case": False, "strip_accents": True},
        {"strip_accents": False, "tokenize_chinese_chars": False},
        {"tokenizer_class": "DistilBertTokenizerFast", "unk_token": "[PAD]", "sep_token": "s"},
    ],
)
def test_a_vocab_txt_follows_its_configuration(tmp_path, config):
    assert_same_as_auto_tokenizer(write_folder(tmp_path, **config), [SAMPLE])
    assert bpecore.load(tmp_path / "vocab.txt") == bpecore.load(tmp_path)


def test_the_configuration_wins_over_the_normalizer_of_a_tokenizer_json(tmp_path):
    transformers.AutoTokenizer.from_pretrained(write_folder(tmp_path)).save_pretrained(tmp_path)
    write_folder(tmp_path, do_lower_case=False)
    assert_same_as_auto_tokenizer(tmp_path, [SAMPLE])
    assert bpecore.load(tmp_path).encode("Café") == [VOCAB.index("Café")]


def test_odd_lines_of_a_vocab_txt_keep_their_ids(tmp_path):
    lines = [*VOCAB[:5], "", "cafe", "s \r", "\u2028", "\x1c", "cafe", "##s", "x\x85y", "中"]
    assert_same_as_auto_tokenizer(write_folder(tmp_path, lines), [SAMPLE])


def test_a_lone_vocab_txt_keeps_case_if_it_has_capitals():
    assert bpecore.load(b"[UNK]\nthe\nThe\n").encode("The") == [2]
    assert bpecore.load(b"[UNK]\nthe\n").encode("The") == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model_type": "roformer"}, "roformer"),
        ({"tokenizer_class": "BertJapaneseTokenizer"}, "BertJapaneseTokenizer"),
        ({"lines": VOCAB[2:]}, "unknown token"),
        ({"do_lower_case": "no"}, "do_lower_case"),
    ],
)
def test_a_vocab_txt_that_would_give_other_ids_is_refused(tmp_path, options, message):
    with pytest.raises(ModelError, match=message):
        bpecore.load(write_folder(tmp_path, **options))


@pytest.mark.parametrize(
    "repo",
    [
        "google-bert/bert-base-uncased",
        "google-bert/bert-base-cased",
        "sentence-transformers/all-MiniLM-L6-v2",
        "sentence-transformers/all-mpnet-base-v2",
    ],
)
def test_published_models(repo, tmp_path):
    for name in ("config.json", "tokenizer_config.json", "vocab.txt", "tokenizer.json"):
        shutil.copy(hf.hub_file(repo, name), tmp_path)
    texts = [*hf.AWKWARD, hf.TEXT[:5000], SAMPLE, "a <mask> b", "x" * 100, "x" * 101]
    assert_same_as_auto_tokenizer(tmp_path, texts)
    (tmp_path / "tokenizer.json").unlink()
    assert_same_as_auto_tokenizer(tmp_path, texts)
