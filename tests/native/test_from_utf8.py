"""Decoded text is widened to a str with SIMD. Its twin is CPython's `bytes.decode`."""

import random
import sys

import pytest

import bpecore

EDGES = "\0\x7f\x80\xff\u0100\u07ff\u0800\ud7ff\ue000\ufeff\uffff"
ALPHABETS = ["a", "aé", "я", "語", "я語 a", "a" * 9 + "€", EDGES, EDGES + "\U00010000"]
DAMAGE = [b"\x80", b"\xc0\x80", b"\xc4", b"\xe0\x9f\xbf", b"\xe8\xaa", b"\xed\xa0\x80", b"\xff"]


@pytest.fixture(scope="module")
def tok():
    """Each byte is its own id."""
    return bpecore.train(texts=["ab"], vocab_size=256, mode="byte", pattern=None)


def assert_same(ours, theirs):
    """A str that is wider than it needs to be can still print alike."""
    assert (ours, hash(ours), sys.getsizeof(ours)) == (theirs, hash(theirs), sys.getsizeof(theirs))


@pytest.mark.parametrize("alphabet", ALPHABETS, ids=ascii)
def test_text_of_every_length_comes_back(tok, alphabet):
    chance = random.Random(0)
    for size in [*range(200), 5000]:
        data = "".join(chance.choices(alphabet, k=size)).encode()
        assert_same(tok.decode(list(data)), data.decode())


def test_every_character_of_16_bits_comes_back(tok):
    data = "".join(chr(c) for c in range(0xFFFF, -1, -1) if c >> 11 != 0x1B).encode()
    assert_same(tok.decode(list(data)), data.decode())


@pytest.mark.parametrize("errors", ["replace", "ignore", "surrogateescape", "backslashreplace"])
def test_damage_at_any_place_goes_to_the_error_handler(tok, errors):
    whole = ("я語 a" * 25).encode()
    for at in range(len(whole) + 1):
        for data in [whole[:at], *(whole[:at] + bad + whole[at:] for bad in DAMAGE)]:
            assert_same(tok.decode(list(data), errors=errors), data.decode(errors=errors))


def test_one_text_does_not_overwrite_another(tok):
    texts = [letter * 40 for letter in "яж語"]
    assert [tok.decode(list(text.encode())) for text in texts] == texts
