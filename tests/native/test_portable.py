"""Lists and text go through the glue in place and with SIMD. BPECORE_PORTABLE takes the twins."""

import os
import pickle
import random
import subprocess
import sys

import pytest
import zoo

PROGRAM = """
import pickle, sys
tok, texts, rows = pickle.load(sys.stdin.buffer)
pickle.dump((list(map(tok.encode, texts)), list(map(tok.decode, rows))), sys.stdout.buffer)
"""


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_the_portable_glue_gives_the_same_lists_and_text(name):
    tok, chance = zoo.get(name), random.Random(0)
    alphabets = ["ab \n", "aé ", "яж ", "語 a", "a\ud83d\ude00\U0001f600\x7f\x80\u07ff\u0800\uffff"]
    texts = ["".join(chance.choices(a, k=size)) for a in alphabets for size in range(70)]
    rows = [[0, True, *chance.choices(range(tok.vocab_size), k=size)] for size in range(70)]
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        input=pickle.dumps((tok, texts, rows)),
        env=os.environ | {"BPECORE_PORTABLE": "1"},
        stdout=subprocess.PIPE,
        check=True,
    )
    ours = list(map(tok.encode, texts)), list(map(tok.decode, rows))
    assert pickle.loads(done.stdout) == ours


def test_setting_the_glue_up_again_changes_nothing():
    again = "import importlib, bpecore._native; importlib.reload(bpecore._native)"
    tok, text = zoo.get("gpt2"), "aé語 " * 20
    done = subprocess.run(
        [sys.executable, "-c", again + PROGRAM],
        input=pickle.dumps((tok, [text], [])),
        stdout=subprocess.PIPE,
        check=True,
    )
    assert pickle.loads(done.stdout) == ([tok.encode(text)], [])


@pytest.mark.parametrize("id", [-5, -300, 2**30 + 5, 2**32 + 5, 2**60 + 5, 2**64 + 5])
def test_an_int_is_never_taken_for_its_lowest_digit(id):
    with pytest.raises(ValueError, match=f"id {id} at position 1"):
        zoo.get("gpt2").decode([5, id])
