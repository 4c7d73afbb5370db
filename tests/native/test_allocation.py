"""Each allocation of the compiled module fails in turn, and Python sees a clean `MemoryError`.

The module is rebuilt over the counting allocator of the C tests, and driven in a child process.
"""

import ctypes
import gc
import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
from contextlib import chdir
from itertools import count
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WRAP = "-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=free"
TEXT = "The cat sat, café 中文 <s> " * 20 + "ab" * 400


class Heap(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in ("calls", "fail_at", "live", "peak")]


def stream(tok):
    decoder = tok.stream_decoder()
    return [*map(decoder.push, range(40, 200)), decoder.flush()]


def fail_each_allocation(folder):
    import bpecore
    from bpecore._native import _core

    heap = Heap.in_dll(ctypes.CDLL(_core.__file__), "heap")
    (corpus := folder / "corpus.txt").write_text(f"{TEXT}\n" * 3, "utf-8")

    def write_token_file(tok):
        bpecore.encode_files(tok, corpus, folder / "tokens.bin", threads=1)
        return (folder / "tokens.bin").read_bytes()

    def train(tok, **source):
        options = {"mode": tok.mode, "hard_vocab_limit": False, "threads": 1}
        return bpecore.train(vocab_size=300, **source, **options).to_bytes()

    jobs = {
        "load": lambda tok: bpecore.load(tok.to_bytes()).vocab_size,
        "encode": lambda tok: tok.encode(TEXT),
        "dropout": lambda tok: tok.encode(TEXT, dropout=0.1, seed=1, allowed_special="all"),
        "tokenize": lambda tok: tok.tokenize(TEXT),
        "batch": lambda tok: list(tok.encode_batch([TEXT, "a", TEXT * 9], threads=1)),
        "files": write_token_file,
        "decode": lambda tok: tok.decode(list(range(40, 200))),
        "stream": stream,
        "train on texts": lambda tok: train(tok, texts=[TEXT]),
        "train on files": lambda tok: train(tok, files=[corpus]),
    }
    for path in sorted((ROOT / "tests" / "data").glob("*-v1.model")):
        for name, job in jobs.items():
            expected = job(bpecore.load(path))
            gc.collect()
            gc.freeze()  # so that the collections below are quick
            live, errors = heap.live, 0
            for number in count(1):
                tok = bpecore.load(path)
                heap.calls, heap.fail_at = 0, number
                try:
                    result = job(tok)
                except MemoryError:
                    result, errors = MemoryError, errors + 1
                failed, heap.fail_at = heap.calls >= number, 0
                where = f"{path.name}, {name}, allocation {number}"
                # A failure to shrink a block need not be an error.
                assert result == expected or (failed and result is MemoryError), where
                assert job(tok) == expected, where
                del tok
                gc.collect()
                assert heap.live == live, where
                if not failed:
                    break
            assert errors, f"{name} allocates nothing"


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc")
def test_each_failed_allocation_is_a_memory_error_with_no_leak(tmp_path):
    package = tmp_path / "bpecore"
    shutil.copytree(ROOT / "bpecore", package, ignore=shutil.ignore_patterns("*.so"))
    with chdir(ROOT):
        runpy.run_path("csrc/python/build.py")["ffi"].emit_c_code(str(tmp_path / "core.c"))
    sources = [
        tmp_path / "core.c",
        *ROOT.glob("csrc/**/*.c"),
        ROOT / "tests/c/programs/allocator.c",
    ]
    flags = ["-shared", "-fPIC", WRAP, f"-I{ROOT / 'csrc'}", f"-I{sysconfig.get_path('include')}"]
    subprocess.run(["cc", *flags, *sources, "-o", package / "_native/_core.so"], check=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-P", __file__, tmp_path], env=environment, check=True)


if __name__ == "__main__":
    fail_each_allocation(Path(sys.argv[1]))
