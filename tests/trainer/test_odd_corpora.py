"""Corpora that have broken other trainers, in both modes."""

import gzip
import json
import os
import random

import pytest
import zoo
from routes import both_modes, encode, train

import bpecore
from bpecore import CorpusError
from bpecore.model import Kind
from bpecore.sentencepiece import SentencePieceTrainer


def first_merge(tok):
    return b"".join(map(tok.token_bytes, tok.merges[0]))


@both_modes
def test_a_model_trained_on_nuls_loads(mode):
    tok = bpecore.load(train(mode, texts=["a\0\0b\0"] * 9).to_bytes())
    assert tok.decode(tok.encode("a\0\0b")) == "a\0\0b"


@both_modes
def test_a_trained_model_has_newlines(mode, tmp_path):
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


@both_modes
def test_one_long_line(mode, tmp_path):
    line = "".join(random.Random(0).choices("ACGT", k=200_000)) + "Z" * 600
    (path := tmp_path / "in.txt").write_text(line)
    tok = train(mode, [path], size=500)
    assert tok == train(mode, texts=[line], size=500)
    assert tok.count(line) < 70_000
    assert tok.token_to_id("ZZ") is not None  # its very end was read


@both_modes
def test_a_corpus_that_is_not_utf8(mode, tmp_path):
    path = tmp_path / "in.txt"
    path.write_text("café\n", "utf-8")
    expected = train(mode, [path])
    path.write_text("café\n", "utf-16")
    assert train(mode, [path]) == expected
    path.write_text("café\n", "latin-1")
    assert train(mode, [path], encoding="latin-1") == expected
    with pytest.raises(CorpusError, match=r"(?i)in\.txt.*\b3\b.*encoding=NAME"):
        train(mode, [path])
    with pytest.raises(CorpusError, match=r"(?i)in\.txt.*\b3\b.*encoding=NAME"):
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
