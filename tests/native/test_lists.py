"""The ints in lists of ids come from tables that the process shares, so each test has its own."""

import subprocess
import sys
from textwrap import dedent

import pytest

import bpecore

START = '''
import array, functools
import bpecore

def model(size):
    """A way to encode with so many ids, and a text that gives 0, 1, 2 and so on."""
    base = bpecore.train(texts=["ab"], vocab_size=256, mode="byte", pattern=None)
    added = [f"<{id}>" for id in range(256, size)]
    tok = base.with_special_tokens(added) if added else base
    text = bytes(range(256)) + "".join(added).encode()
    return functools.partial(tok.encode, allowed_special="all"), text
'''


def run(program):
    done = subprocess.run(
        [sys.executable, "-X", "dev", "-c", START + dedent(program)], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_ids_act_like_any_other_ints():
    program = """
        import copy, json, marshal, pickle
        encode, text = model(3000)
        ids, plain = encode(text), list(range(3000))
        uses = [repr, sum, set, sorted, json.dumps, pickle.dumps, copy.deepcopy]
        uses += [lambda x: marshal.loads(marshal.dumps(x)), lambda x: array.array("I", x)]
        uses += [lambda x: [(type(i), bool(i), hash(i), -i, i * i - 7, i << 70, +i) for i in x]]
        print(*(use(ids) == use(plain) for use in uses))
        print(all(ours is theirs for ours, theirs in zip(ids[:257], plain)))
    """
    assert run(program) == ["True"] * 11


def test_lists_outlive_their_tokenizer_and_the_growth_of_the_table():
    program = """
        import gc
        kept = {}
        for size in [300, 511, 512, 513, 1023, 1024, 400, 5000, 70_000, 256]:
            encode, text = model(size)
            kept[size] = [encode(text) for _ in range(3)]
            del encode
            gc.collect()
        print(*(lists == [list(range(size))] * 3 for size, lists in kept.items()))
    """
    assert run(program) == ["True"] * 10


def test_dropping_lists_never_uses_an_int_up():
    program = """
        import sys
        encode, text = model(2000)
        ids = encode(text)
        before = list(map(sys.getrefcount, ids))
        for _ in range(1000):
            encode(text)
        after = list(map(sys.getrefcount, ids))
        print(all(a == b or a > 2**60 for a, b in zip(after, before)), ids == list(range(2000)))
    """
    assert run(program) == ["True", "True"]


@pytest.mark.skipif(sys.version_info >= (3, 16), reason="the layout of an int is not known")
def test_models_share_one_table():
    program = """
        (large, _), (small, text) = model(3000), model(2000)
        print(all(a is b for a, b in zip(large(text), small(text), strict=True)))
    """
    assert run(program) == ["True"]


def test_the_first_few_lists_equal_the_later_ones():
    program = """
        encode, _ = model(20_000)
        print(all(encode(f"a<{id}>") == [97, id] for id in range(19_999, 256, -7)))
    """
    assert run(program) == ["True"]


def test_decoding_reads_ints_of_any_origin_alike():
    program = """
        import random
        old = model(400)[0](model(400)[1])  # from a table that the next model outgrows
        encode, text = model(3000)
        ours, tok, chance = encode(text), encode.func.__self__, random.Random(0)
        pools = [ours, ours[:257], old, [int(str(i)) for i in ours], [True, False]]
        def agree(ids):
            return tok.decode(ids) == tok.decode(array.array("I", ids))
        def some():
            return chance.choices(chance.choice(pools), k=chance.randrange(9))
        def refuses(item):
            try:
                tok.decode([*ours[250:260], item])
            except (TypeError, ValueError):
                return True
        print(all(agree(some() + some() + some()) for _ in range(2000)))
        print(all(map(refuses, [-1, -5, 3000, None, (), b"", b"a", "", "a", 1.0, int])))
    """
    assert run(program) == ["True", "True"]


def test_the_shortcut_finds_the_engine_of_a_subclass_and_misses_none():
    class Named(bpecore.Tokenizer):
        __slots__ = ("__dict__", "_a", "name")

    base = bpecore.train(texts=["ab"], vocab_size=257, mode="byte")
    tok = Named(base.to_bytes())
    assert (tok.encode("abc"), tok.decode([256, 99])) == ([256, 99], "abc")
    with pytest.raises(AttributeError):
        Named.__new__(Named).encode("abc")
