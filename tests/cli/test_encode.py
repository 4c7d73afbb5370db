import io
import sys

import numpy as np
import pytest

import bpecore
from bpecore.cli import main
from bpecore.corpus import read_options

TEXT = "héllo wörld, " * 30 + "\n\n  the end<|endoftext|>\n"


@pytest.fixture(params=["codepoint", "byte"])
def tok(request, prose, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text(TEXT, "utf-8")
    options = {"mode": request.param, "special_tokens": ["<|endoftext|>"]}
    tok = bpecore.train(texts=[prose[:50_000]], vocab_size=500, **options)
    tok.save("my.model")
    return tok


def expected(tok, **options):
    documents = [TEXT] if tok.mode == "byte" else TEXT.splitlines()
    return [tok.encode(document, **options) for document in documents]


def printed(capsys):
    lines = capsys.readouterr().out.splitlines()
    return [[int(word) for word in line.split(" ")] if line else [] for line in lines]


@pytest.mark.parametrize("block_size", [16, 1 << 20])
def test_a_line_of_ids_for_each_document(tok, block_size, capsys, monkeypatch):
    monkeypatch.setattr(read_options, "BLOCK_SIZE", block_size)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    assert main(["encode", "my.model"]) == 0
    assert printed(capsys) == expected(tok)
    assert main(["encode", "my.model", "a.txt", "--eos", "--allowed-special=all", "a.txt"]) == 0
    assert printed(capsys) == expected(tok, eos=True, allowed_special="all") * 2


def test_a_token_file_with_progress(tok, capsys):
    assert main(["encode", "my.model", "a.txt", "-o", "t.npy", "--dtype=uint32", "--progress"]) == 0
    ids = tok.encode(TEXT)
    assert np.load("t.npy").tolist() == ids
    out, err = capsys.readouterr()
    assert not out and f"wrote t.npy: {len(ids)} tokens as uint32 from " in err
    assert "encoding: 100%" in err and "B/s" in err


def test_shards_are_kept_on_a_rerun(tok, capsys):
    for _ in range(2):
        assert main(["encode", "my.model", *["a.txt"] * 3, "-o", "v1.0/", "--shard-size=1K"]) == 0
    assert capsys.readouterr().err.endswith("in 2 shards (2 kept from an earlier run)\n")


def test_an_option_for_files_is_not_ignored(tok, capsys):
    assert main(["encode", "my.model", "a.txt", "--dtype=uint32"]) == 1
    assert "name one with -o" in capsys.readouterr().err
    assert main(["encode", "my.model", "a.txt", "-o", "t.bin", "--shard-size=1M"]) == 1
    assert "is for a folder" in capsys.readouterr().err


def test_a_marker_may_be_any_special_token(tok, capsys):
    tok.with_special_tokens(["<stop>"]).save("my.model")
    assert main(["encode", "my.model", "a.txt", "--eos-token=<stop>"]) == 0
    assert printed(capsys) == [[*ids, tok.vocab_size] for ids in expected(tok)]
    assert main(["encode", "my.model", "a.txt", "--bos-token=<stop>", "-o", "t.npy"]) == 0
    assert np.load("t.npy").tolist() == [tok.vocab_size, *tok.encode(TEXT)]


def test_a_rank_file_gets_its_pattern_and_specials(prose, tmp_path, capsys):
    tok = bpecore.train(texts=[prose[:50_000]], vocab_size=300, mode="byte", pattern=None)
    tok.export(ranks := str(tmp_path / "ranks"), "tiktoken")
    (path := tmp_path / "a.txt").write_text("of the<=>")
    flags = ["--pattern=none", "--special-tokens=<=>=305", "--allowed-special=<=>"]
    assert main(["encode", ranks, str(path), *flags]) == 0
    assert printed(capsys) == [[*tok.encode("of the"), 305]]
