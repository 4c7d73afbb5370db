"""Lists of ids hold ordinary ints, which a tokenizer keeps for reuse, and any ints can be read."""

import gc
import random
import sys
from array import array

import pytest

import bpecore

SIZE = 3000
ADDED = [f"<{id}>" for id in range(256, SIZE)]
TEXT = bytes(range(256)) + "".join(ADDED).encode()  # gives 0, 1, 2 and so on


@pytest.fixture
def tok():
    base = bpecore.train(texts=["ab"], vocab_size=256, mode="byte", pattern=None)
    return base.with_special_tokens(ADDED)


def every_id(tok):
    return tok.encode(TEXT, allowed_special="all")


def test_an_int_is_made_once(tok):
    first, second = every_id(tok), every_id(tok)
    assert first == list(range(SIZE))
    assert all(type(a) is int and a is b for a, b in zip(first, second, strict=True))


def test_references_are_counted_like_any_others(tok):
    """Neither a list nor a dead tokenizer may leave a reference behind, or take one too many."""
    own = bpecore.Tokenizer(tok.to_bytes())
    ours, ordinary = every_id(own)[2000:], [int(str(id)) for id in range(2000, SIZE)]
    usual = list(map(sys.getrefcount, ordinary))
    for _ in range(10):
        own.decode(every_id(own))
    assert list(map(sys.getrefcount, ours)) == [count + 1 for count in usual]
    del own
    gc.collect()
    assert list(map(sys.getrefcount, ours)) == usual
    assert ours == ordinary


def test_decoding_reads_ints_of_any_origin_alike(tok):
    class Id(int):
        pass

    ours, chance = every_id(tok), random.Random(0)
    pool = [*ours, *(int(str(id)) for id in ours), *[0, True, False, Id(700)] * 50]
    for _ in range(500):
        ids = chance.choices(pool, k=chance.randrange(20))
        assert tok.decode(ids) == tok.decode(array("I", ids))


@pytest.mark.parametrize("item", [None, (), b"a", "a", 1.0, int])
def test_nothing_else_is_taken_for_an_int(tok, item):
    with pytest.raises(TypeError, match="at position 1 is not an integer"):
        tok.decode([5, item])


@pytest.mark.parametrize("id", [-1, -300, 2**30 + 5, 2**32 + 5, 5 - 2**32, 2**60 + 5, 2**64 + 5])
def test_an_int_is_never_taken_for_its_lowest_bits(tok, id):
    with pytest.raises(ValueError, match=f"id {id} at position 1"):
        tok.decode([5, id])
