import io
import json
import sys

import pytest

import bpecore
from bpecore.cli import main


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    options = {"mode": "byte", "special_tokens": ["<|end|>"]}
    bpecore.train(counts={" hi": 2, "日": 1}, vocab_size=261, **options).save("my.model")


def test_ids_stand_under_their_tokens(capsys):
    assert main(["show", "my.model", "日 hi\té\nx"]) == 0
    assert capsys.readouterr() == (
        "日  ·hi → \\xc3 \\xa9 ↵\n259 257 9 195  169  10\nx\n120\n\n"
        "7 tokens, 8 characters, 11 bytes\n",
        "",
    )


def test_steps(capsys):
    main(["show", "my.model", " hi", "--steps"])
    assert capsys.readouterr().out.startswith("· h i\n·h i   · + h = 256\n·hi    ·h + i = 257\n")


def test_long_text_wraps(capsys):
    main(["show", "my.model", " hi" * 50])
    assert max(map(len, capsys.readouterr().out.splitlines())) == 79


@pytest.mark.parametrize(
    ("terminal", "no_color", "flags", "coloured"),
    [
        (True, "", [], True),
        (True, "1", [], False),
        (False, "", [], False),
        (False, "1", ["--color=always"], True),
        (True, "", ["--color=never"], False),
    ],
)
def test_colour(capsys, monkeypatch, terminal, no_color, flags, coloured):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv("NO_COLOR", no_color)
    main(["show", "my.model", "hi", "--steps", *flags])
    assert ("\x1b[" in capsys.readouterr().out) is coloured


def test_an_escape_sequence_stays_text(capsys):
    text = "\x1b[2J\x9b\u202e\r·"
    options = {"mode": "byte", "pattern": None, "hard_vocab_limit": False}
    bpecore.train(texts=[text], vocab_size=300, **options).save("my.model")
    main(["show", "my.model", text, "--steps"])
    out = capsys.readouterr().out
    assert "\\x1b[2J\\u009b\\u202e\\r\\u00b7" in out and out.isascii()


def test_warnings(capsys):
    main(["show", "my.model", "<|end|> "])
    space, special = capsys.readouterr().err.splitlines()
    assert "ends in a space" in space and "--allowed-special all" in special
    main(["show", "my.model", "<|end|>", "--allowed-special", "all"])
    assert capsys.readouterr() == ("<|end|>\n260\n\n1 token, 7 characters, 7 bytes\n", "")


def test_any_bytes_from_standard_input_as_json(capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\xff")))
    main(["show", "my.model", "-", "--json"])
    tokens = json.loads(capsys.readouterr().out)["tokens"]
    assert tokens == [{"id": 255, "text": "\\xff", "partial": True}]
