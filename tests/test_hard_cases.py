"""Inputs that have broken other tokenizers, in both modes and on every route.

These are covered where their feature is tested:

- The C route: tests/c, and test_c_library.py for published models.
- No partial file: cli/test_main.py, test_a_signal_stops_the_work_and_keeps_the_older_file.
- Files that earlier versions saved: test_model_file.py, test_saved_files_keep_their_ids.
- How time grows with the length of one word: the benchmarks.
"""

import gc
import gzip
import hashlib
import json
import multiprocessing
import os
import random
import re
import signal
import subprocess
import sys
import time
from base64 import b64encode
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import reference
import zoo

import bpecore
from bpecore import CorpusError, ModelError
from bpecore.model import Kind
from bpecore.sentencepiece import SentencePieceProcessor, SentencePieceTrainer

both_modes = pytest.mark.parametrize("mode", ["byte", "codepoint"])
measures_memory = pytest.mark.skipif(
    sys.platform != "linux" or "san" in os.environ.get("LD_PRELOAD", ""),
    reason="needs /proc, and no sanitizer",
)
BYTES = [bytes([byte]) for byte in range(256)]


def small(mode):
    return zoo.get("o200k" if mode == "byte" else "llama")


@cache
def drop_in(tok):
    return SentencePieceProcessor(model_proto=tok.to_bytes())


@pytest.fixture
def encode(tmp_path):
    """Encode on every route, and return the ids that they agree on."""

    def on_every_route(tok, text, **options):
        ids = tok.encode(text, **options)
        assert tok.encode_batch([text, "x"], threads=2, **options)[0] == ids
        assert tok.count(text, **options) == len(ids)
        if len(ids) < 200_000:
            assert [token.id for token in tok.tokenize(text, **options)] == ids
        raw = isinstance(text, bytes)
        source = tmp_path / ("in" if raw else "in.jsonl")
        source.write_bytes(text if raw else json.dumps({"text": text}).encode())
        reading = {"document": "file", "encoding": "binary"} if raw else {}
        bpecore.encode_files(tok, source, tmp_path / "out.npy", **reading, **options)
        assert np.load(tmp_path / "out.npy").tolist() == ids
        if tok.mode == "codepoint" and not raw and re.search("[\ud800-\udfff]", text):
            for given, error in ((text, RuntimeError), ([text], TypeError)):
                with pytest.raises(error, match="surrogate"):  # as sentencepiece does
                    drop_in(tok).encode(given)
        elif tok.mode == "codepoint" and not options:
            assert drop_in(tok).encode(text) == drop_in(tok).encode([text])[0] == ids
        return ids

    return on_every_route


def train(mode, *files, size=30, **options):
    options = {"hard_vocab_limit": False, **options}
    return bpecore.train(*files, vocab_size=259 + size, mode=mode, **options)


def first_merge(tok):
    return b"".join(map(tok.token_bytes, tok.merges[0]))


def rank_file(tokens):
    return b"".join(b"%b %d\n" % (b64encode(token), rank) for rank, token in enumerate(tokens))


def run_python(code, *arguments):
    prelude = r"""
import bpecore, pathlib, random, re, sys
def megabytes(name="VmHWM"):
    status = pathlib.Path("/proc/self/status").read_text()
    return int(re.search(name + r":\s*(\d+)", status)[1]) >> 10
"""
    command = [sys.executable, "-W", "error", "-c", prelude + code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


# ---- Encoding ----


@both_modes
@pytest.mark.parametrize("unit", ["q", " ", "\n", "-", "12", "中文"], ids=repr)
def test_one_run_of_a_million_characters(mode, unit, encode):
    tok, text = small(mode), unit * (10**6 // len(unit)) + "x"
    assert tok.decode(encode(tok, text)) == text


@both_modes
def test_one_word_of_ten_million_letters(mode):
    tok = train(mode, texts=["q" * 8], **{"add_dummy_prefix": False} if mode == "codepoint" else {})
    eight, one = map(tok.token_to_id, ["q" * 8, "q"])
    assert tok.encode("q" * (10**7 + 1)) == [eight] * (10**7 // 8) + [one]


@both_modes
def test_a_million_tiny_documents(mode):
    tok = small(mode)
    batch, ids = tok.encode_batch(["", "a"] * 500_000, threads=2), tok.encode("a")
    assert batch.ids.tolist() == ids * 500_000
    assert np.diff(batch.offsets).tolist() == [0, len(ids)] * 500_000


@pytest.mark.parametrize("name", ["llama2.model", "gpt2", "o200k_base.tiktoken"])
def test_a_long_run_has_exact_ids(name, published, model_path, encode):
    for text in ("q" * 10**5, " " * 5000 + "x"):
        assert encode(published(name), text) == reference.encoder(model_path(name))(text)


@pytest.mark.parametrize("name", ["regex", "nfc", "metaspace"])
def test_a_long_run_of_spaces_through_the_pipeline(name):
    tok, text = zoo.get(name), "x" + " " * 10**5 + "x"
    assert tok.decode(tok.encode(text)) == text


@both_modes
def test_surrogates_follow_one_rule(mode, encode):
    for odd, repaired in (("a\ud800b", "a\ufffdb"), ("\ud83d\ude42", "🙂")):
        assert encode(small(mode), odd) == small(mode).encode(repaired)
        assert train(mode, texts=[odd]) == train(mode, texts=[repaired])


@both_modes
def test_arbitrary_bytes(mode, encode):
    tok, data = small(mode), b"caf\xe9 \xff"
    assert tok.decode_bytes(encode(tok, data, lossless=True)) == data
    expected = data if mode == "byte" else "caf\ufffd \ufffd".encode()
    assert tok.decode_bytes(encode(tok, data)) == expected


def test_a_token_that_merges_cannot_reach(published, model_path, encode):
    tok, theirs = published("llama3.tiktoken"), reference.encoder(model_path("llama3.tiktoken"))
    assert encode(tok, " soubor") == [127539]
    # The ids below these are cl100k's, which merges do reach.
    texts = [tok.token_bytes(i).decode(errors="ignore") for i in range(100_000, 128_000)]
    assert tok.encode_batch(texts) == list(map(theirs, texts))


@both_modes
@pytest.mark.parametrize("text", ["<s>go</s> on", " <s> go </s>  ", "<s></s>", "a<s>b"])
def test_spaces_next_to_special_tokens(mode, text, encode):
    ids = encode(small(mode), text, allowed_special="all")
    assert small(mode).bos_id in ids
    assert small(mode).decode(ids) == text


@both_modes
def test_a_literal_u2581(mode, encode):
    tok = small(mode)
    assert tok.decode(encode(tok, "a▁b", lossless=True)) == "a▁b"
    assert tok.decode(encode(tok, "a▁b")) == ("a▁b" if mode == "byte" else "a b")


@measures_memory
@both_modes
def test_memory_levels_off_on_distinct_long_strings(mode, tmp_path):
    small(mode).save(tmp_path / "m")
    code = """
tok = bpecore.load(sys.argv[1])
letters = bytes(97 + b % 26 for b in range(256))
for _ in range(4):
    for _ in range(500):
        tok.encode(random.randbytes(10_000).translate(letters))
    print(megabytes())
"""
    _, early, _, late = map(int, run_python(code, tmp_path / "m"))
    assert late <= early + 4 and late < 80


# ---- Decoding ----


def test_an_unassigned_id():
    data = rank_file(BYTES + [b"a" + byte for byte in BYTES[:44]])
    tok = bpecore.load(data, pattern="gpt2", special_tokens={"<x>": 305})
    assert tok.decode([305]) == "<x>"
    for decode in (tok.decode, tok.decode_bytes):
        with pytest.raises(ValueError, match="id 302 at position 1 has no token"):
            decode([5, 302])
    for look_up in (tok.stream_decoder().push, tok.id_to_token, tok.token_bytes):
        with pytest.raises(ValueError, match="id 302 has no token"):
            look_up(302)


@both_modes
@pytest.mark.parametrize("bad", [-100, 10**9, 2**32 + 5, 10**30])
def test_an_id_out_of_range(mode, bad):
    tok, ids = small(mode), [5, bad, 10**9]
    for given in (ids, np.array(ids), *([np.array(ids, "i4")] if bad < 2**31 else [])):
        for decode in (tok.decode, tok.decode_bytes):
            with pytest.raises(ValueError, match=f"id {bad} at position 1 is out of range"):
                decode(given)
    if mode == "codepoint":
        with pytest.raises((IndexError, TypeError)):  # as sentencepiece does
            drop_in(tok).decode(ids)


def test_streaming_llama_2(published):
    tok = published("llama2.model")
    stream = tok.stream_decoder()
    assert [*map(stream.push, tok.encode("go on now")), stream.flush()] == ["go", " on", " now", ""]
    ids = [748, 29871, 243, 162, 169, 141]
    assert [*map(stream.push, ids), stream.flush()] == ["go", " ", "", "", "", "🦊", ""]
    assert list(map(stream.push_bytes, ids)) == [b"go", b" ", b"\xf0", b"\x9f", b"\xa6", b"\x8a"]


# ---- Threads and processes ----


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


# ---- Model files ----


def test_a_rank_file_is_never_given_a_pattern_by_guess(published, encode):
    with pytest.raises(ValueError, match="pattern"):
        bpecore.load(rank_file([*BYTES, b"ab"]))
    assert encode(published("llama3.tiktoken"), "1234567") == [4513, 10961, 22]


def test_a_rank_file_named_tokenizer_model(published, model_path, tmp_path):
    (tmp_path / "tokenizer.model").write_bytes(model_path("llama3.tiktoken").read_bytes())
    assert bpecore.load(tmp_path / "tokenizer.model") == published("llama3.tiktoken")


def test_a_git_lfs_pointer(tmp_path):
    path = tmp_path / "tokenizer.model"
    path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:9e55\nsize 499723\n")
    with pytest.raises(ModelError, match=r"pointer.*git lfs pull"):
        bpecore.load(path)
    with pytest.raises(RuntimeError, match=r"pointer.*git lfs pull"):
        SentencePieceProcessor(str(path))


def test_the_limit_on_ids():
    data = rank_file(BYTES)
    assert bpecore.load(data + b"YWI= 1999999\n", pattern="gpt2").encode("ab") == [1_999_999]
    for rank in (2_000_000, 10**12):
        with pytest.raises(ModelError, match="0 to 1,999,999"):
            bpecore.load(data + b"YWI= %d\n" % rank, pattern="gpt2")


def test_a_partly_downloaded_rank_file(model_path):
    data = model_path("p50k_base.tiktoken").read_bytes()
    line_end = data.index(b"\n", len(data) // 4) + 1
    for cut in range(line_end - 12, line_end + 1):
        with pytest.raises(ValueError, match=r"truncated|cut|pattern"):
            bpecore.load(data[:cut])
    for cut in (line_end - 2, line_end + 3):
        with pytest.raises(ModelError):
            bpecore.load(data[:cut], pattern="gpt2")
    with pytest.raises(ModelError, match="sha256"):
        bpecore.load(data[:line_end], pattern="gpt2", sha256=hashlib.sha256(data).hexdigest())


def test_a_model_that_lost_its_last_field(model_path):
    data = model_path("llama2.model").read_bytes()[:-20]
    with pytest.raises(ModelError, match="truncated: it has no normalizer spec"):
        bpecore.load(data)
    with pytest.raises(Exception, match="truncated: it has no normalizer spec"):
        SentencePieceProcessor(model_proto=data)


@pytest.mark.parametrize("name", ["llama", "unknown"])
def test_a_nul_piece(name, encode):
    model = zoo.get(name)._model
    kinds = model.kinds + bytes([Kind.NORMAL])
    model = replace(model, tokens=[*model.tokens, b"\0"], kinds=kinds, scores=[*model.scores, -999])
    tok = bpecore.load(model.to_bytes())
    assert tok.decode(encode(tok, "a\0b")) == "a\0b"


@both_modes
def test_a_model_trained_on_nuls_loads(mode):
    tok = bpecore.load(train(mode, texts=["a\0\0b\0"] * 9).to_bytes())
    assert tok.decode(tok.encode("a\0\0b")) == "a\0\0b"


def test_a_replaced_file_is_read_again(tmp_path):
    path = tmp_path / "m"
    for token in (b"ab", b"cd"):
        path.write_bytes(rank_file([*BYTES, token]))
        os.utime(path, (0, 0))
        assert bpecore.load(path, pattern=None).token_bytes(256) == token
    for name in ("llama", "suffix"):
        zoo.get(name).save(path)
        assert bpecore.load(path) == zoo.get(name)
        assert SentencePieceProcessor(str(path)).encode("a b") == zoo.get(name).encode("a b")


def test_wide_ids_in_a_16_bit_file(published, tmp_path):
    (source := tmp_path / "in.txt").write_text("a")
    with pytest.raises(ValueError, match="uint16"):
        bpecore.encode_files(
            published("llama3.tiktoken"), source, tmp_path / "t.bin", dtype="uint16"
        )
    assert os.listdir(tmp_path) == ["in.txt"]


# ---- Training ----


@both_modes
def test_a_trained_model_has_newlines(mode, tmp_path, encode):
    (path := tmp_path / "in.txt").write_text("ab\ncd\n" * 50)
    for tok in (train(mode, texts=[path.read_text()]), train(mode, [path])):
        ids = encode(tok, "ab\ncd")
        assert tok.decode(ids) == "ab\ncd"
        assert Kind.UNKNOWN not in map(tok._core.kind, ids)


@both_modes
@pytest.mark.parametrize("weight", [2**32 + 1, 2**53 + 1])
def test_counts_past_32_bits(mode, weight, tmp_path):
    options = {"add_dummy_prefix": False, "character_coverage": 1} if mode == "codepoint" else {}
    assert first_merge(train(mode, counts={"cd": 5, "yz": weight}, **options)) == b"yz"
    assert first_merge(train(mode, counts={"cd": weight - 1, "yz": weight}, **options)) == b"yz"
    (path := tmp_path / "in.tsv").write_text(f"cd\t5\nyz\t{weight}\n")
    assert first_merge(train(mode, [path], input_format="tsv", **options)) == b"yz"


@measures_memory
@both_modes
def test_training_memory_follows_distinct_words(mode):
    code = """
import resource
text = " ".join("".join(random.choices("abcdefgh", k=8)) for _ in range(1000))
for copies in (2_000, 16_000):  # 18 MB and 144 MB
    texts = (text[:-1] + text[-1] for _ in range(copies))
    bpecore.train(texts=texts, vocab_size=500, mode=sys.argv[1], threads=2)
    print(megabytes())
limit = (megabytes("VmSize") + 30) << 20
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
letters = bytes(97 + b % 26 if b > 8 else 32 for b in range(256))
try:
    texts = iter(lambda: random.randbytes(100_000).translate(letters), None)
    bpecore.train(texts=texts, vocab_size=500, mode=sys.argv[1], threads=1)
except MemoryError:
    print(0)
"""
    short, long, _ = map(int, run_python(code, mode))
    assert long < short + 30


@both_modes
def test_one_long_line(mode, tmp_path):
    line = "".join(random.Random(0).choices("ACGT", k=200_000)) + "Z" * 600
    (path := tmp_path / "in.txt").write_text(line)
    tok = train(mode, [path], size=500)
    assert tok == train(mode, texts=[line], size=500)
    assert tok.count(line) < 70_000
    assert tok.token_to_id("ZZ") is not None  # its very end was read


def test_the_limit_on_learned_tokens():
    """Once every pair is rare, each merge lengthens the first token, so their sizes add up fast."""
    text = random.Random(0).randbytes(30_000)
    with pytest.raises(ValueError, match="limit"):
        train("byte", texts=[text], size=30_000, pattern=None)


@both_modes
def test_a_corpus_that_is_not_utf8(mode, tmp_path):
    path = tmp_path / "in.txt"
    path.write_text("café\n", "utf-8")
    expected = train(mode, [path])
    path.write_text("café\n", "utf-16")
    assert train(mode, [path]) == expected
    path.write_text("café\n", "latin-1")
    assert train(mode, [path], encoding="latin-1") == expected
    with pytest.raises(CorpusError, match=r"(?i)in\.txt.*\b3\b.*(latin-1|1252)"):
        train(mode, [path])
    with pytest.raises(CorpusError, match=r"(?i)in\.txt.*\b3\b.*(latin-1|1252)"):
        bpecore.encode_files(expected, path, tmp_path / "t.bin")
    assert train(mode, [path], encoding="binary").token_to_id("af" if mode == "codepoint" else "ca")


@both_modes
def test_a_compressed_corpus(mode, tmp_path):
    records = "".join(json.dumps({"text": line}) + "\n" for line in zoo.LINES[:100])
    (path := tmp_path / "corpus.jsonl.gz").write_bytes(gzip.compress(records.encode()))
    assert train(mode, [path], size=200) == train(mode, texts=zoo.LINES[:100], size=200)


@both_modes
def test_no_pairs_left(mode, tmp_path):
    with pytest.raises(CorpusError, match="empty"):
        bpecore.train(texts=[""], vocab_size=300, mode=mode)
    reachable = train(mode, texts=["ab"]).vocab_size
    with pytest.raises(ValueError, match=f"300 cannot be reached.* at most {reachable} tokens"):
        bpecore.train(texts=["ab"], vocab_size=300, mode=mode)
    assert bpecore.train(texts=["ab"], vocab_size=reachable, mode=mode).vocab_size == reachable


def test_no_pairs_left_in_the_drop_in(tmp_path):
    with pytest.raises(Exception, match="at most 9 tokens"):
        SentencePieceTrainer.train(
            sentence_iterator=iter(["ab"]),
            model_prefix=str(tmp_path / "m"),
            model_type="bpe",
            vocab_size=300,
        )
    assert os.listdir(tmp_path) == []


@both_modes
def test_ties_give_one_model(mode):
    orders = [["xy", "pq"]] + [["pq", "xy"]] * (mode == "codepoint")
    runs = [(texts, threads) for texts in orders for threads in (1, 8)] * 2
    assert len({train(mode, texts=texts, threads=threads) for texts, threads in runs}) == 1


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
@both_modes
def test_ctrl_c_is_heard_in_every_phase_of_training(mode):
    """A signal's handler is where Ctrl-C raises, so no long stretch may pass without one."""
    letters = bytes(97 + b % 26 if b > 30 else 32 for b in range(256))
    text, heard = random.Random(0).randbytes(1_500_000).translate(letters), []

    def handler(*_):
        heard.append(time.process_time())  # unlike the clock, it stands still on a busy machine
        if len(heard) == stop_at:
            raise KeyboardInterrupt

    gc.disable()  # Python drops what is raised in a collector callback, and Hypothesis has one
    older = signal.signal(signal.SIGPROF, handler)
    signal.setitimer(signal.ITIMER_PROF, 0.005, 0.005)
    try:
        stop_at, start = None, time.process_time()
        train(mode, texts=[text], size=10_000)
        assert max(np.diff([start, *heard, time.process_time()])) < 1
        for stop_at in (1, len(heard) // 8 + 1, len(heard) // 3 + 1):  # noqa: B007
            with pytest.raises(KeyboardInterrupt):
                heard.clear()
                train(mode, texts=[text], size=10_000)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, older)
        gc.enable()
