"""The glue keeps nothing for the whole process, and needs no GIL."""

import importlib.util
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import zoo

import bpecore

THREADS = 8
MODEL = Path(__file__).parent.parent / "data" / "byte-v1.model"
USE = f"""
import bpecore
tok = bpecore.load({str(MODEL)!r})
def use(tok=tok, text="aé語 the cat " * 20):
    ids = tok.encode(text)
    assert ids == tok.encode(text, bos=0) == tok.encode_batch([text])[0]
    assert tok.decode(ids) == tok.decode(iter(ids)) == text
    return ids
"""


def run(program):
    done = subprocess.run(
        [sys.executable, "-X", "dev", "-c", program], capture_output=True, encoding="utf-8"
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.mark.parametrize("name", ["o200k", "llama"])
def test_eight_threads_on_one_tokenizer(name):
    texts = [*zoo.LINES[::8], "".join(zoo.LINES[-200:])]
    rows = [zoo.get(name).encode(text, eos=True) for text in texts]
    tok = bpecore.Tokenizer(zoo.get(name).to_bytes())  # so that they also race to its first use
    start = threading.Barrier(THREADS)

    def work(_):
        start.wait()
        for _ in range(20):
            assert [tok.encode(text, eos=True) for text in texts] == rows
            assert [tok.count(text, eos="</s>") for text in texts] == list(map(len, rows))
            assert [tok.decode(ids, skip_special=True) for ids in rows] == texts
            assert tok.encode_batch(texts, eos=True, threads=1) == rows

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, range(THREADS)))


def test_a_list_may_change_while_other_threads_decode_it():
    tok, ids = zoo.get("gpt2"), []
    word = tok.decode([700])

    def work(thread):
        for _ in range(1000):
            if thread % 2:
                ids.extend(int("700") for _ in range(100))
                ids.clear()
            else:
                assert not tok.decode(ids).replace(word, "")

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, range(THREADS)))


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this build has a GIL")
def test_the_gil_stays_off():
    assert run(USE + "use(); import sys; print(sys._is_gil_enabled())") == ["False"]


@pytest.mark.skipif(not importlib.util.find_spec("_testcapi"), reason="needs CPython's _testcapi")
@pytest.mark.parametrize("main_first", [True, False])
def test_a_sub_interpreter_leaves_the_main_one_working(main_first):
    """It works too, unless CPython refuses it cffi's modules, as a free-threaded build does."""
    other = f"try:\n exec({USE + 'use()'!r})\nexcept ImportError:\n pass"
    visit = f"import _testcapi\nprint(_testcapi.run_in_subinterp({other!r}))\n"
    program = USE + "use()\n" + visit if main_first else visit + USE
    assert run(program + "print(bool(use()))") == ["0", "True"]


def test_a_tokenizer_outlives_a_fresh_import_of_the_package():
    again = """
import gc, sys
old, ids = tok, tok.encode('the cat')
for name in [name for name in sys.modules if name.startswith("bpecore")]:
    del sys.modules[name]
"""
    check = "use(); gc.collect(); print(old.encode(old.decode(ids)) == ids)"
    assert run(USE + again + USE + check) == ["True"]
