import io
import json
import sys
from pathlib import Path

import pytest

import bpecore
from bpecore.analysis import compare
from bpecore.cli import main


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("ab ab é", "utf-8")
    found = {
        "b.model": bpecore.train(texts=["ab"], vocab_size=257, mode="byte"),
        "c.model": bpecore.train(texts=["ab"], vocab_size=7, byte_fallback=False),
    }
    for name, tok in found.items():
        tok.save(name)
    return found


def test_tables(models, capsys):
    assert main(["compare", *models, "--on", "a.txt"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "file   model    tokens  bytes/token  tokens/word  fallback  unknown  round trip",
        "a.txt  b.model       6         1.33         2.00    33.33%    0.00%         yes",
        "       c.model       6         1.33         2.00     0.00%   16.67%          no",
        "",
        "vocabulary  and      shared tokens  of the first  of the second",
        "b.model     c.model              4          1.6%         100.0%",
    ]


def test_json_and_standard_input(models, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("a.txt").read_bytes())))
    assert main(["compare", *models, "--on", "-", "--json"]) == 0
    out = capsys.readouterr().out
    assert json.loads(out.replace('"-"', '"a.txt"')) == compare(models, "a.txt")


def test_a_pattern_goes_to_the_models_that_need_one(models, capsys):
    models["b.model"].export("ranks.tiktoken", "tiktoken")
    command = ["compare", "c.model", "ranks.tiktoken", "--on", "a.txt"]
    assert main(command) == 1
    assert "pattern" in capsys.readouterr().err
    assert main([*command, "--pattern", "gpt2"]) == 0


def test_a_file_name_stays_text(models, capsys):
    Path("\x1b[2J").touch()
    assert main(["compare", "b.model", "--on", "\x1b[2J"]) == 0
    assert capsys.readouterr().out.splitlines()[1].split()[:4] == ["\\x1b[2J", "b.model", "0", "-"]
