"""One tokenizer in several threads and processes."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
import zoo
from routes import both_modes, run_python, small

import bpecore
from bpecore.sentencepiece import SentencePieceProcessor


@pytest.mark.parametrize("name", ["o200k", "llama", "regex"])
def test_threads_with_different_options(name):
    tok, text = zoo.get(name), "<s>▁" + "".join(zoo.LINES[:200]) + "<|end|>"
    options = [{}, {"bos": True}, {"eos": True}, {"lossless": True}, {"allowed_special": "all"}]
    options += [{"allowed_special": {"<s>"}}, *({"dropout": 0.1, "seed": seed} for seed in (1, 2))]

    def work(chosen):
        ids = tok.encode(text, **chosen)
        return ids, tok.decode(ids), tok.encode_batch([text], **chosen)[0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, options * 8)) == list(map(work, options)) * 8


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@both_modes
def test_a_forked_child(mode, tmp_path):
    small(mode).save(tmp_path / "m")
    code = """
import os, signal, threading
tok, texts = bpecore.load(sys.argv[1]), ["some words to encode " * 500] * 100
work = lambda: tok.encode_batch(texts, threads=4)
if tok.mode == "codepoint":
    from bpecore.sentencepiece import SentencePieceProcessor
    assert SentencePieceProcessor(sys.argv[1]).encode(texts, num_threads=4) == work()
before = work()
assert threading.active_count() == 1
if not os.fork():
    signal.alarm(120)
    os._exit(work() != before)
print(os.wait()[1])
"""
    assert run_python(code, tmp_path / "m") == ["0"]


def test_a_spawned_worker_with_the_file_gone(tmp_path):
    text, options = "<s>some words<|end|>", {"allowed_special": "all", "eos": True}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for name in ("o200k", "regex", "llama"):
            zoo.get(name).save(path := tmp_path / "m")
            tok = bpecore.load(path)
            processor = name == "llama" and SentencePieceProcessor(str(path), add_bos=True)
            path.unlink()
            assert pool.submit(tok.encode, text, **options).result() == tok.encode(text, **options)
        assert pool.submit(processor.encode, text).result() == tok.encode(text, bos=True)
