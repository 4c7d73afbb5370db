"""Model files that are cut short, misnamed or replaced."""

import hashlib
import os

import pytest
import zoo
from routes import BYTES, encode, rank_file

import bpecore
from bpecore import ModelError
from bpecore.sentencepiece import SentencePieceProcessor


def test_a_rank_file_is_never_given_a_pattern_by_guess(published):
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
