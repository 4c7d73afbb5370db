"""Each scanner against the regex it stands for. Equal ids can hide a wrong split."""

import random
from functools import cache
from itertools import pairwise, product

import pytest
import reference

import bpecore
from bpecore import _native
from bpecore._native import ffi, lib
from bpecore.steps import _patterns
from bpecore.trainer._byte import bytes_alone

NAMES = (*reference.PATTERNS, "digits-gpt2")
ASCII = [*"aZsStTlLvVeErRdDmM'''   \n\n\r\t\v1239/.-\0\x1c\x7f@[`{", "'ll", "'RE", "'ve", "\r\n"]
WIDE = [*"éÉǅʰſ中あ\u0301\u20dd٣²Ⅷ\x85\xa0\u2003\u2028\u3000’。🦊𝐀𝐚𠮷𝟘\U000e0100\ufffd\ue000"]
BROKEN = [b"\xff", b"\x80", b"\xc3", b"\xe4\xb8", b"\xf0\x9f\xa6", b"\xed\xa0\x80", b"\xc0\xaf"]
ALPHABETS = {
    "ascii": [part.encode() for part in ASCII],
    "unicode": [part.encode() for part in ASCII + WIDE * 2],
    "broken": [part.encode() for part in ASCII + WIDE] + BROKEN * 3,
}
EVERY_CHARACTER = "".join(chr(c) for c in range(0x110000) if not 0xD800 <= c < 0xE000)


@cache
def scanners(name):
    """The scanner with SIMD, where the processor has it, and without."""
    digits = (_patterns.EACH_DIGIT,) * name.startswith("digits-")
    patterns = digits + _patterns.resolve(name.removeprefix("digits-"))
    tok = bpecore.Tokenizer(bytes_alone(patterns).to_bytes())
    plain = reference.portable(tok)
    assert not plain._core.traits & (lib.BPE_TRAIT_SIMD | lib.BPE_TRAIT_NEEDS_PYTHON)
    return tok, plain


def word_ends(tok, data):
    ends = ffi.new("uint64_t[]", len(data) + 1)
    count = lib.bpe_word_ends(tok._core.model, data, len(data), ends)
    return memoryview(ffi.buffer(ends, 8 * count)).cast("Q")


def check(name, data):
    expected = reference.split(name, data)
    for tok in scanners(name):
        assert [data[a:b] for a, b in pairwise([0, *word_ends(tok, data)])] == expected, data


@pytest.mark.parametrize("alphabet", ALPHABETS)
@pytest.mark.parametrize("name", NAMES)
def test_dense_text(name, alphabet):
    rng = random.Random(f"{name} {alphabet}")
    for size in [*range(1, 200)] * 4 + [255, 256, 257, 511, 513, 1000, 4095, 4097] * 3 + [70_000]:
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


@pytest.mark.parametrize(("spelling", "name"), _patterns._SCANNERS.items())
def test_a_regex_gets_a_scanner_only_if_it_splits_alike(spelling, name):
    rng = random.Random(0)
    for _ in range(500):
        data = b"".join(rng.choices(rng.sample(ALPHABETS["unicode"], 8), k=12))
        assert reference.split(spelling, data) == reference.split(name, data)
