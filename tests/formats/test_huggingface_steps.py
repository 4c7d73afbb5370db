"""Any sequence of Hugging Face's steps gives its ids and text, read and written back."""

import json
import re
from base64 import b64encode
from functools import cache
from random import Random

import hf_files as hf
import pytest
import tokenizers
from hypothesis import settings
from tokenizers import models, pre_tokenizers, trainers

import bpecore
from bpecore import ModelError
from bpecore._native import Core
from bpecore.formats.huggingface import steps, writer
from bpecore.steps import characters, normalization
from bpecore.steps.regex_parser import descendants, parse
from bpecore.tokenizer.internal import encoding_of

PARTS = [
    *[
        "the",
        "The",
        "and",
        "ing",
        "a",
        "b",
        "ab",
        "1",
        "23",
        "4567",
        "²",
        ".",
        ",",
        "?!",
        "'s",
        "-",
    ],
    *[" ", " ", " ", "  ", "\n", "\t", "\u3000", "▁", "_", "é", "e\u0301", "ﬁ", "İ", "Σ", "你好"],
    *["👍🏽", "\x01", "ᚠ", "<s>", "<New>"],
]
REGEXES = [r"\s+", r"\d", r"[a-e]+", r"\p{L}+|\d{1,2}", r"^.", r"\s$", "a(?=bc?)", "Ġ"]
MAY_BE_EMPTY = ["a*", r"\b"]  # Hugging Face can panic after it has replaced an empty match
STRINGS = [" ", " ", "▁", "a", "ab", ".", "-"]


def pattern(random, regexes=REGEXES):
    if random.random() < 0.5:
        return {"String": random.choice(STRINGS)}
    return {"Regex": random.choice(regexes)}


@cache
def nmt_nfkc():
    return b64encode(normalization.builtin_charsmap("nmt_nfkc")).decode()


def normalizer(random):
    left, right = random.choice([(True, True), (True, False), (False, True)])
    return random.choice(
        [
            {"type": random.choice(["NFC", "NFD", "NFKC", "NFKD"])},
            {"type": random.choice(["Lowercase", "StripAccents"])},
            {"type": "BertNormalizer"}
            | {option: random.random() < 0.6 for option in steps.BERT_OPTIONS}
            | random.choice([{}, {"strip_accents": None}]),
            {"type": "Strip", "strip_left": left, "strip_right": right},
            {"type": "Prepend", "prepend": random.choice(["▁", " ", "ab"])},
            {
                "type": "Replace",
                "pattern": pattern(random),
                "content": random.choice(["", " ", "▁"]),
            },
            {"type": "Precompiled", "precompiled_charsmap": nmt_nfkc()},
        ]
    )


def splitter(random):
    behavior, invert = random.choice(list(steps.BEHAVIORS)), random.random() < 0.3
    source = pattern(random, REGEXES + MAY_BE_EMPTY)
    split = {"type": "Split", "pattern": source, "behavior": behavior, "invert": invert}
    return random.choice(
        [
            split,
            split,
            {"type": "Punctuation", "behavior": behavior},
            {"type": random.choice(["Whitespace", "WhitespaceSplit", "BertPreTokenizer"])},
            {"type": "Digits", "individual_digits": random.random() < 0.5},
        ]
    )


@cache
def trained(in_bytes, suffix):
    """A small vocabulary whose tokens cross words, so that every split shows in the ids."""
    tok = tokenizers.Tokenizer(models.BPE())
    options = {"end_of_word_suffix": suffix} if suffix else {}
    if in_bytes:
        tok.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    random = Random(0)
    known = [part for part in PARTS if part not in ("ᚠ", "<s>", "<New>")]
    lines = ["".join(random.choices(known, k=random.randint(1, 4))) for _ in range(3000)]
    trainer = trainers.BpeTrainer(
        vocab_size=400, special_tokens=["<unk>"], show_progress=False, **options
    )
    tok.train_from_iterator(lines, trainer)
    model = json.loads(tok.to_str())["model"]
    # The trainer numbers the characters that have a suffix in no fixed order.
    return json.dumps(model | {"vocab": {name: i for i, name in enumerate(sorted(model["vocab"]))}})


def random_file(random):
    in_bytes, suffix = random.random() < 0.4, random.choice(["", "", "", "</w>"])
    model = json.loads(trained(in_bytes, suffix))
    model |= {"unk_token": "<unk>", "fuse_unk": random.random() < 0.5}
    model["ignore_merges"] = not suffix and random.random() < 0.2
    normalizers = [normalizer(random) for _ in range(random.choice([0, 1, 1, 2, 3]))]
    splitters = [splitter(random) for _ in range(random.choice([0, 1, 1, 2, 3]))]
    place = random.randint(0, len(splitters))
    if in_bytes:
        splitters.insert(place, hf.byte_level(random.random() < 0.5, random.random() < 0.5))
        decoder = hf.byte_level()
    else:
        scheme = random.choice(["always", "never", "first"])
        normalizers += random.choice([[], [], [hf.REPLACE], [hf.PREPEND, hf.REPLACE]])
        decoder = random.choice(
            [
                hf.RESTORE,
                {"type": "Fuse"},
                {"type": "BPEDecoder", "suffix": suffix} if suffix else hf.metaspace("never"),
                hf.in_turn(*hf.UNDO, hf.STRIP, key="decoders"),
            ]
        )
        if random.random() < 0.4:
            metaspace = hf.metaspace(scheme, split=random.random() < 0.5)
            splitters.insert(random.choice([0, place]), metaspace)
            decoder = random.choice([decoder, metaspace])
    added = []
    for name, special in (("<s>", True), ("<New>", False)):
        flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
        flags["normalized"] = random.random() < 0.2
        added.append(
            {"id": len(model["vocab"]) + len(added), "content": name, "special": special} | flags
        )
    return {
        "added_tokens": added,
        "normalizer": hf.in_turn(*normalizers, key="normalizers"),
        "pre_tokenizer": hf.in_turn(*splitters),
        "decoder": decoder,
        "model": model,
    }


def random_texts(random):
    return ["".join(random.choices(PARTS, k=random.randint(0, 9))) for _ in range(25)]


@pytest.mark.parametrize("seed", range(4))
def test_generated_files(seed):
    random, rounds, refused = Random(seed), settings().max_examples, 0
    for _ in range(rounds):
        content = random_file(random)
        try:
            ours, theirs = hf.both(content)
        except ModelError as error:
            assert "Metaspace" in str(error)
            refused += 1
            continue
        saved = bpecore.load(ours.to_bytes())
        exported = tokenizers.Tokenizer.from_str(
            json.dumps(writer.tokenizer_json(saved._model, []))
        )
        # Hugging Face decodes such a token as it was normalized.
        decoded = not any(token["normalized"] for token in content["added_tokens"])
        for text in random_texts(random):
            hf.assert_same(saved, theirs, text, decoded)
            hf.assert_same(saved, exported, text, decoded)
    assert refused < rounds / 4


FROM_THE_RIGHT = [
    r"\d{1,3}(?=(?:\d{3})*\b)",  # Tiny Aya
    r"(?=(\d{3})+(?!\d))",  # SuperBPE
    r"\p{N}{1,2}(?=(?:\p{N}{2})*(?:\P{N}|$))",
    r"(?=(?:[0-9]{4})+\.)",
]
# These look alike, but their groups need not reach the end of the digits.
NEAR_MISSES = [r"\d{1,3}(?=(?:\d{3})*\B)", r"(?=(\d{3})+(?!1))", r"\d{1,2}(?=(?:\d{3})*\b)"]


def words_by(split):
    content = {"pre_tokenizer": hf.in_turn(split, hf.byte_level(regex=False))}
    ours = bpecore.load(json.dumps(content | {"model": json.loads(trained(True, ""))}).encode())
    words = encoding_of(ours).words
    return ours, lambda text: [word.text.decode() for word in words(text.encode())]


@pytest.mark.parametrize("regex", FROM_THE_RIGHT + NEAR_MISSES)
def test_digits_that_are_grouped_from_the_right(regex):
    random, parts = Random(0), [*"1234567", "٣٣", "²", "a", "_", " ", ".", "\n"]
    texts = ["".join(random.choices(parts, k=random.randint(0, 30))) for _ in range(100)]
    for name in steps.BEHAVIORS:
        _, words = words_by(hf.split(regex, name))
        behavior = re.sub(r"\B(?=[A-Z])", "_", name).lower()
        theirs = pre_tokenizers.Split(tokenizers.Regex(regex), behavior).pre_tokenize_str
        for text in texts:
            assert words(text) == [word for word, _ in theirs(text)]


@pytest.mark.parametrize("regex", FROM_THE_RIGHT[:2])
def test_the_core_groups_a_million_digits(regex):
    ours, words = words_by(hf.split(regex))
    Core(ours.to_bytes())  # which refuses a regex that needs Python
    assert words("1" * 1_000_000) == ["1"] + ["111"] * 333_333
    assert words("1" * 1_000_000 + "a")[-1].endswith("a")  # where `\b` fails from every digit


def test_punctuation_is_that_of_hugging_face():
    sets = [characters.named(name) for name in ("P", "S")]
    text = characters.members(characters.union(*sets)) + "\U000111c9"  # a mark since Unicode 11
    words = pre_tokenizers.Punctuation("removed").pre_tokenize_str(text)
    ours = characters.union(*(node.among for node in descendants(parse(steps.PUNCTUATION))[1:]))
    assert set(characters.members(ours)) == set(text) - set("".join(word for word, _ in words))


@pytest.mark.parametrize("suffix", [None, "</w>"])
def test_the_tokenizer_of_hugging_faces_tutorial(tmp_path, suffix):
    options = {"end_of_word_suffix": suffix} if suffix else {}
    theirs = tokenizers.Tokenizer(models.BPE(unk_token="[UNK]", **options))
    theirs.pre_tokenizer = pre_tokenizers.Whitespace()
    trainer = trainers.BpeTrainer(
        vocab_size=600, special_tokens=["[UNK]", "[CLS]"], show_progress=False, **options
    )
    theirs.train_from_iterator(hf.TEXT.splitlines(), trainer)
    ours = bpecore.load(theirs.to_str().encode())
    ours.export(tmp_path, "huggingface")
    exported = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    for text in [*hf.AWKWARD, "Hello, y'all! How are you 😁😁 ?[CLS] [UNK]"]:
        hf.assert_same(ours, theirs, text)
        hf.assert_same(ours, exported, text)


@pytest.mark.filterwarnings("ignore:Hugging Face applies")
def test_our_export_of_a_normalizing_model_loads(tmp_path):
    options = {"normalization_rule_name": "nmt_nfkc", "remove_extra_whitespaces": True}
    tok = bpecore.train(texts=[hf.TEXT], vocab_size=600, **options)
    tok.export(tmp_path, "huggingface", exact=False)
    ours = bpecore.load(tmp_path)
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    for text in [*hf.AWKWARD, "ｶﾞ ﬁ e\u0301\u0301 ", *random_texts(Random(0))]:
        hf.assert_same(ours, theirs, text)


def test_what_precompiled_leaves_still_starts_the_text():
    precompiled = {"type": "Precompiled", "precompiled_charsmap": nmt_nfkc()}
    hf.assert_same(*hf.both(hf.build("first", normalizer=precompiled)), "\x01the")
