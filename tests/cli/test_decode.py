import os
import sys
from pathlib import Path

import pytest

import bpecore
from bpecore.cli import main

TEXT = " héllo wörld 🦊\n\n  the end \x1b[2J\n" * 9


@pytest.fixture(params=["codepoint", "byte"])
def tok(request, prose, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text(TEXT, "utf-8")
    options = {"mode": request.param, "special_tokens": ["<|endoftext|>"]}
    tok = bpecore.train(texts=[prose[:50_000]], vocab_size=500, **options)
    tok.save("my.model")
    return tok


@pytest.mark.parametrize("ids", ["-", "t.bin", "t.npy", "shards"])
@pytest.mark.parametrize("flags", [[], ["--document=line"], ["--document=file"]])
def test_decode_undoes_encode(tok, ids, flags, capsys):
    sharding = ["--shard-size=50"] if ids == "shards" else []
    assert main(["encode", "my.model", "a.txt", "-o", ids, "--eos", *flags, *sharding]) == 0
    Path("ids.txt").write_text(capsys.readouterr().out)
    assert main(["decode", "my.model", ids.replace("-", "ids.txt"), "--skip-special", *flags]) == 0
    assert capsys.readouterr().out == TEXT


@pytest.mark.parametrize("ids", ["t.bin", "shards"])
def test_a_token_file_gives_back_files_and_lines_with_no_flag(tok, ids, capsys):
    Path("b.txt").write_text("no line feed\nat the end")
    bpecore.encode_files(tok, ["a.txt", "b.txt"], ids)
    assert main(["decode", "my.model", ids]) == 0
    assert capsys.readouterr().out == TEXT + "no line feed\nat the end"
    if tok.mode == "codepoint":
        bpecore.encode_files(tok, "a.txt", ids, document="line")
        assert main(["decode", "my.model", ids]) == 0
        assert capsys.readouterr().out == TEXT
        bpecore.encode_files(tok, texts=["a\nb", "c"], output=ids)
        assert main(["decode", "my.model", ids]) == 0
        assert capsys.readouterr().out == "a\nb\nc\n"


def test_a_python_list_and_bytes_that_are_not_utf8(tok, capsysbinary):
    Path("ids").write_text(str(tok.encode(b"caf\xe9", lossless=True)))
    assert main(["decode", "my.model", "ids", "--document=file"]) == 0
    assert capsysbinary.readouterr().out == b"caf\xe9"


def test_a_token_file_without_offsets_is_one_document(tok, capsys):
    bpecore.encode_files(tok, "a.txt", "t.bin", document="file")
    os.unlink("t.bin.offsets")
    assert main(["decode", "my.model", "t.bin", "--document=file"]) == 0
    assert capsys.readouterr().out == TEXT


def test_a_terminal_gets_no_escape_sequence(tok, capsys, monkeypatch):
    Path("ids").write_text(str(tok.encode("a\tb\x1b[2J")))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert main(["decode", "my.model", "ids"]) == 0
    assert capsys.readouterr().out == "a\tb\\x1b[2J\n"


@pytest.mark.parametrize("bad", ["x", "1.5", "-100", "500", "9" * 30, "1_0", "-", "1-2", "--1"])
def test_a_bad_id_is_located(tok, bad, capsys):
    Path("ids").write_text(f"300\n300 {bad}\n")
    assert main(["decode", "my.model", "ids"]) == 1
    err = capsys.readouterr().err
    assert err.startswith("bpecore: error: ids, line 2: ") and bad in err


@pytest.mark.parametrize("damaged", ["t.bin", "t.bin.offsets", "t.npy", "shards/shards.json"])
def test_a_cut_off_token_file_is_refused(tok, damaged, capsys):
    output = damaged.removesuffix(".offsets").partition("/")[0]
    bpecore.encode_files(tok, "a.txt", output)
    os.truncate(damaged, os.path.getsize(damaged) - 8)
    assert main(["decode", "my.model", output]) == 1
    assert "encode again" in capsys.readouterr().err


def test_ids_with_no_token_can_be_left_out(tok, capsys):
    Path("ids").write_text(str([-100, *tok.encode("one"), 500]))
    assert main(["decode", "my.model", "ids", "--skip-invalid", "--document=file"]) == 0
    assert capsys.readouterr().out == "one"
