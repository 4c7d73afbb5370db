"""BPECORE_PORTABLE turns SIMD off, in the core and in the glue, and changes no result."""

import os
import pickle
import random
import subprocess
import sys

import pytest
import zoo

from bpecore._native import lib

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


SWITCHES = """
import pickle, sys
from bpecore import _native
core = pickle.load(sys.stdin.buffer)._core
print(bool(core.traits & _native.lib.BPE_TRAIT_SIMD), core.engine.uses_simd(), _native.USES_SIMD)
"""


@pytest.mark.skipif(not lib.bpe_glue_has_simd(), reason="there is no SIMD to turn off")
@pytest.mark.parametrize(("value", "simd"), [("1", b"False"), ("0", b"True"), ("", b"True")])
def test_the_variable_reaches_all_that_chooses_simd(value, simd):
    done = subprocess.run(
        [sys.executable, "-c", SWITCHES],
        input=pickle.dumps(zoo.get("gpt2")),
        env=os.environ | {"BPECORE_PORTABLE": value},
        stdout=subprocess.PIPE,
        check=True,
    )
    assert done.stdout.split() == [simd] * 3
