import json
import os
from pathlib import Path

import pytest

import bpecore
from bpecore.analysis import report, report_html
from bpecore.cli import main

COMMAND = ["report", "my.model", "--on", "a.txt"]


@pytest.fixture
def data(prose, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text(prose[:9000], "utf-8")
    tok = bpecore.train("a.txt", vocab_size=450)
    tok.save("my.model")
    return report(tok, "a.txt")


def test_the_page_and_the_json_hold_the_same_data(data, capsys):
    assert main([*COMMAND, "-o", "page.html", "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out) == data
    assert Path("page.html").read_text("utf-8") == report_html(data, title="my.model")
    assert err.startswith("wrote page.html: of 450 tokens, 0 unreachable, ")
    assert main([*COMMAND, "-o", "data.json", "--json"]) == 0
    assert json.loads(Path("data.json").read_text()) == data


@pytest.mark.parametrize(
    ("path", "title"),
    [
        ("llama/tokenizer.model", "llama/tokenizer.model"),
        ("hub/models--meta--llama/snapshots/0f3a/tokenizer.model", "meta/llama"),
    ],
)
def test_a_model_with_a_common_file_name_is_named_by_its_folder(data, path, title):
    os.renames("my.model", path)
    assert main(["report", path, "--on", "a.txt", "-o", "page.html"]) == 0
    assert f"<h1>{title}</h1>" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "-o report.html, or --json"),
        (["-o", "a.txt"], "is also the input"),
        (["-o", "my.model"], "is not the kind of file"),
        (["-o", "no/page.html"], "no/page.html: No such file"),
        (["missing.txt", "-o", "page.html"], "missing.txt: No such file"),
        (["-o", "page.html", "--input-format", "tsv"], "is for training"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(data, capsys, flags, message):
    before = {name: Path(name).read_bytes() for name in os.listdir()}
    assert main([*COMMAND, *flags]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {name: Path(name).read_bytes() for name in os.listdir()} == before
