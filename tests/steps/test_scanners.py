"""Each scanner against the regex it stands for. Equal ids can hide a wrong split."""

import base64
import json
import random
from functools import cache
from itertools import combinations, pairwise, product

import pytest
import reference
import tokenizers
from tokenizers import Regex, pre_tokenizers

import bpecore
from bpecore import _native
from bpecore._native import ffi, lib
from bpecore.model import known_patterns
from bpecore.steps import pattern_names
from bpecore.trainer.byte import bytes_alone

LLAMA3, QWEN2, O200K = (reference.PATTERNS[name] for name in ("llama3", "qwen2", "o200k"))
CONTRACTIONS = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
# Changed patterns, written here as a user would, under the name that each should get.
CHANGED = {
    "llama3+digits=2": LLAMA3.replace("{1,3}", "{1,2}"),
    "cl100k+digits=any": reference.PATTERNS["cl100k"].replace("{1,3}+", "++"),
    "qwen2+no-contractions": QWEN2.replace(CONTRACTIONS + "|", ""),
    "qwen2+no-newlines": QWEN2.replace(r"\p{N}|", r"\p{N}{1}|").replace(r"]+[\r\n]*", r"\r\n]+"),
    "o200k+digits=9+no-newlines": O200K.replace("{1,3}", "{1,9}").replace(r"[\r\n/]*", ""),
}
SOURCES = {name: [pattern] for name, pattern in (reference.PATTERNS | CHANGED).items()}
SOURCES |= reference.SEQUENCES
NAMES = (*reference.PATTERNS, *reference.SEQUENCES)
ASCII = [*"aZsStTlLvVeErRdDmM'''   \n\n\r\t\v1239/.-\0\x1c\x7f@[`{", "'ll", "'RE", "'ve", "\r\n"]
WIDE = [*"éÉǅʰſ中あ\u0301\u20dd٣²Ⅷ\x85\xa0\u2003\u2028\u3000’。🦊𝐀𝐚𠮷𝟘\U000e0100\ufffd\ue000"]
# Han of every class, the edges of DeepSeek's set and its characters that are no letters, a format
# character, an unassigned one, and scripts that are classed by their bytes.
WIDE += [*"々〇⼀\U00016ff0龥龦㐀\u3040\u3099゛・ーヿ\u200d\u0378€яЯ한"]
BROKEN = [b"\xff", b"\x80", b"\xc3", b"\xe4\xb8", b"\xf0\x9f\xa6", b"\xed\xa0\x80", b"\xc0\xaf"]
ALPHABETS = {
    "ascii": [part.encode() for part in ASCII],
    "unicode": [part.encode() for part in ASCII + WIDE * 2],
    "scripts": [part.encode() for part in "aZs'.  \n1/中文あー한яЯé\u0301。" * 2],
    "broken": [part.encode() for part in ASCII + WIDE] + BROKEN * 3,
}
EVERY_CHARACTER = "".join(chr(c) for c in range(0x110000) if not 0xD800 <= c < 0xE000)


@cache
def scanners(name):
    """The scanner with SIMD, where the processor has it, and without."""
    patterns = pattern_names.resolve(SOURCES[name])
    assert known_patterns.scanner_for(patterns) == name
    tok = bpecore.Tokenizer(bytes_alone(patterns).to_bytes())
    plain = reference.portable(tok)
    assert not plain._core.traits & (lib.BPE_TRAIT_SIMD | lib.BPE_TRAIT_USES_ENGINE)
    return tok, plain


def word_ends(tok, data):
    ends = ffi.new("uint64_t[]", len(data) + 1)
    count = lib.bpe_word_ends(tok._core.model, data, len(data), ends)
    return memoryview(ffi.buffer(ends, 8 * count)).cast("Q")


def words(tok, data):
    return [data[start:end] for start, end in pairwise([0, *word_ends(tok, data)])]


def check(name, data, expected=None):
    expected = expected or reference.split(CHANGED.get(name, name), data)
    for tok in scanners(name):
        assert words(tok, data) == expected, data


def short_texts(seed, count=400):
    rng = random.Random(seed)
    return [b"".join(rng.choices(rng.sample(ALPHABETS["unicode"], 6), k=9)) for _ in range(count)]


def hugging_face_words(patterns, text):
    steps = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in patterns]
    return [word.encode() for word, _ in pre_tokenizers.Sequence(steps).pre_tokenize_str(text)]


@pytest.mark.parametrize("alphabet", ALPHABETS)
@pytest.mark.parametrize("name", SOURCES)
def test_dense_text(name, alphabet):
    rng = random.Random(f"{name} {alphabet}")
    for size in [*range(1, 200)] * 2 + [255, 256, 257, 511, 513, 1000, 4095, 4097] * 2 + [20_000]:
        # Few symbols at a time, in runs, so that every state meets the edge of a 64-byte block.
        pool = rng.sample(ALPHABETS[alphabet], rng.choice([2, 3, 4, 6, 10, 30]))
        lengths = rng.choice([[1], [1], [1, 1, 2, 3, 4], [1] * 12 + [31, 63, 64, 65, 130]])
        runs = zip(rng.choices(pool, k=size), rng.choices(lengths, k=size), strict=True)
        check(name, b"".join(part * length for part, length in runs)[:size])


@pytest.mark.parametrize("name", NAMES)
def test_every_short_text_across_a_block_edge(name):
    for k, letters in enumerate(product("sL' \n1/\u0301", repeat=4)):
        text = "".join(letters).encode()
        check(name, text)
        check(name, (b"ab cd, " * 10)[: 60 + k % 5] + text + b"l ef" * (k % 2 * 20))


@pytest.mark.parametrize("name", NAMES)
def test_prose(name, prose):
    check(name, prose[:100_000].encode())


@pytest.mark.parametrize("name", NAMES)
def test_simd_knows_every_character(name):
    fast, plain = scanners(name)
    for glue in ("", "a", "A", "1", "."):
        data = glue.join(EVERY_CHARACTER[:0x33000] + EVERY_CHARACTER[0x33000::37]).encode()
        assert word_ends(fast, data).tobytes() == word_ends(plain, data).tobytes()


@pytest.mark.parametrize("name", NAMES)
def test_characters_that_are_classed_by_their_bytes_split_as_the_regex_does(name):
    latin_cyrillic_arabic_and_kana = (0x80, 0x400, 0x600, 0x3000)
    characters = [chr(start + i) for start in latin_cyrillic_arabic_and_kana for i in range(256)]
    check(name, "".join(f"a{c}a A{c}A {c}. " for c in characters).encode())


def test_every_code_point_has_its_unicode_16_class():
    """tiktoken drops the text that its pattern does not match, which leaves a class's members."""
    classes = {
        "upper": r"[\p{Lu}\p{Lt}]",
        "lower": r"\p{Ll}",
        "letter": r"[\p{Lm}\p{Lo}]",
        "mark": r"\p{M}",
        "number": r"\p{N}",
        "space": r"\s",
        "unassigned": r"\p{Cn}",
    }
    ours = {}
    for char in EVERY_CHARACTER:
        ours.setdefault(_native.char_class(ord(char)), []).append(char)
    for name, pattern in classes.items():
        theirs = reference.tiktoken_encoding(pattern + "{1,4}", {bytes([b]): b for b in range(256)})
        members = bytes(theirs.encode_ordinary(EVERY_CHARACTER)).decode()
        assert set(ours[name]) ^ set(members) == set(), name


@pytest.mark.parametrize("name", [*reference.PATTERNS, *CHANGED])
def test_words_equal_tiktokens(name):
    """With every part of every text in its vocabulary, tiktoken gives one token for each word."""
    texts = short_texts(name)
    parts = {bytes([byte]) for byte in range(256)}
    for text in map(bytes.decode, texts):
        parts |= {text[a:b].encode() for a, b in combinations(range(len(text) + 1), 2)}
    ranks = {part: rank for rank, part in enumerate(parts)}
    theirs = reference.tiktoken_encoding(SOURCES[name][0], ranks)
    for data in texts:
        check(name, data, theirs.decode_tokens_bytes(theirs.encode_ordinary(data.decode())))


@pytest.mark.parametrize("name", ["qwen3.5", "kimi", "deepseek"])
def test_words_equal_hugging_faces(name):
    data = b"".join(short_texts(name, 3000))
    check(name, data, hugging_face_words(SOURCES[name], data.decode()))


@pytest.mark.parametrize(("name", "glue"), [("kimi", "中"), ("deepseek", "."), ("deepseek", "あ")])
def test_han_and_symbols_are_hugging_faces_at_every_character(name, glue):
    text = glue.join(EVERY_CHARACTER[:0x33000] + EVERY_CHARACTER[0x33000::37])
    ours = words(scanners(name)[0], text.encode())
    theirs = hugging_face_words(SOURCES[name], text)
    assert (
        next((pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]), None) is None
    )


@pytest.mark.parametrize("name", SOURCES)
def test_a_text_cut_at_a_boundary_keeps_its_words(name):
    tok = scanners(name)[0]
    data = b"".join(short_texts(name, 3000))
    cuts = [0]
    while cuts[-1] < len(data):
        cuts.append(lib.bpe_boundary(tok._core.model, data, len(data), cuts[-1] + 1))
    assert len(cuts) > 1000
    assert [word for a, b in pairwise(cuts) for word in words(tok, data[a:b])] == words(tok, data)


@pytest.mark.parametrize("digits", ["1", "3", "4", "any"])
def test_a_regex_gets_a_scanner_only_if_it_splits_alike(digits):
    data = b"".join(short_texts(digits, 200)) + b" 1234567890 it's A'LL.\n/ \n "
    for spelling in {
        *known_patterns._SPELLINGS,
        *(regex for _, regex in known_patterns._variants(digits)),
    }:
        name = known_patterns.scanner_for([spelling])
        (usual,) = known_patterns.patterns_of(name)
        tok = bpecore.Tokenizer(bytes_alone([spelling]).to_bytes())
        assert words(tok, data) == reference.split(spelling, data), name
        assert words(tok, data) == reference.split(usual, data), name


@pytest.mark.parametrize(
    "pattern",
    [
        LLAMA3.replace("{1,3}", "{1,10}"),
        LLAMA3.replace("{1,3}", "{2,3}"),
        LLAMA3.replace("{1,3}", "{1,3}?"),
        LLAMA3.replace("?i:", "?:"),
        LLAMA3.replace(r"\p{N}{1,3}", r"\d{1,3}"),
        LLAMA3 + "|x",
        O200K.replace(CONTRACTIONS + "?", "", 1),
    ],
)
def test_a_near_miss_gets_no_scanner(pattern):
    assert known_patterns.scanner_for([pattern]) == ""


def test_pattern_takes_names_and_lists():
    def train(pattern):
        texts = ["x12345 中文。"] * 3
        tok = bpecore.train(
            texts=texts, vocab_size=300, mode="byte", pattern=pattern, hard_vocab_limit=False
        )
        return [tok.decode([token]) for token in tok.encode(texts[0])]

    assert train("deepseek") == ["x", "123", "45", " ", "中文", "。"]
    assert train(reference.SEQUENCES["deepseek"]) == train("deepseek")
    assert train("llama3+digits=2") == ["x", "12", "34", "5", " 中文", "。"]
    assert train([r"\d{4}", "gpt2"]) == ["x", "1234", "5", " 中文", "。"]
    for mistake in ("qwen3.6", "gpt2+digits=2", "llama3+digits=0", ["kimy"]):
        with pytest.raises(ValueError, match=r"unknown pattern .* qwen3\.5"):
            train(mistake)
    with pytest.raises(ValueError, match="empty list"):
        train([])
    with pytest.raises(ValueError, match="a list of them"):
        train(["gpt2", None])


def test_a_saved_model_with_ampersands_keeps_its_meaning():
    """The first release stored Kimi's `&&` as it came, and ran it as two ampersands."""
    assert known_patterns.scanner_for([reference.PATTERNS["kimi"]]) == ""


def test_hugging_face_reads_a_possessive_digit_group_as_a_repeated_one(tmp_path):
    pattern = LLAMA3.replace("{1,3}", "{1,2}+")
    tok = bpecore.train(
        texts=["1234"] * 3, vocab_size=259, mode="byte", pattern="llama3+digits=any"
    )
    tok.export(tmp_path, "huggingface")
    content = json.loads((tmp_path / "tokenizer.json").read_bytes())
    content["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"] = pattern
    theirs = tokenizers.Tokenizer.from_str(json.dumps(content))
    assert bpecore.load(json.dumps(content).encode()).encode("1234") == theirs.encode("1234").ids
    assert len(theirs.encode("1234").ids) == 1


@pytest.mark.parametrize(
    ("name", "file"), [("qwen3.5", "qwen3_6.tiktoken"), ("kimi", "tiktoken.model")]
)
def test_a_published_rank_file_gives_tiktokens_ids(name, file, family_folder, prose):
    path = family_folder(name) / file
    lines = map(bytes.split, path.read_bytes().splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    theirs = reference.tiktoken_encoding(reference.PATTERNS[name], ranks)
    text = prose[:50_000] + b"".join(short_texts(name, 2000)).decode()
    assert bpecore.load(path, pattern=name).encode(text) == theirs.encode_ordinary(text)


def test_deepseeks_file_gets_its_scanner_and_hugging_faces_ids(family_folder, prose):
    path = family_folder("deepseek") / "tokenizer.json"
    tok = bpecore.load(path)
    assert known_patterns.scanner_for(tok._model.patterns) == "deepseek"
    text = prose[:50_000] + b"".join(short_texts("deepseek", 2000)).decode()
    theirs = tokenizers.Tokenizer.from_file(str(path))
    assert tok.encode(text) == theirs.encode(text, add_special_tokens=False).ids
