import io
import json
import sys
from pathlib import Path

import pytest
from containers import as_jsonl

import bpecore
from bpecore.cli import main

TEXT = "def f(x):\n    return x  # héllo<|endoftext|>\n" * 9


@pytest.fixture(scope="module", params=["codepoint", "byte"])
def tok(request, prose):
    options = {"mode": request.param, "special_tokens": ["<|endoftext|>"]}
    return bpecore.train(texts=[prose[:50_000]], vocab_size=500, **options)


@pytest.fixture(autouse=True)
def files(tok, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tok.save("my.model")
    Path("src").mkdir()
    Path("src/a.py").write_bytes(TEXT.encode())
    Path("src/empty.py").touch()
    Path("src/logo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
    Path("r.jsonl").write_text(as_jsonl(["one", "two\nthree"]))


def test_a_row_for_each_file_and_a_total(tok, capsys):
    code, records = len(tok.encode(TEXT)), len(tok.encode("one") + tok.encode("two\nthree"))
    assert main(["count", "my.model", "src", "r.jsonl"]) == 0
    out, err = capsys.readouterr()
    assert out.replace("\\", "/").splitlines() == [
        f"{code:3} src/a.py",
        "  0 src/empty.py",
        f"{records:3} r.jsonl",
        f"{code + records:3} total",
    ]
    assert err.count("\n") == 1 and "logo.png, which is a binary file" in err


@pytest.mark.parametrize("name", ["rows.csv", "notes.txt", "src/notes.txt"])
def test_a_text_file_with_a_nul_is_not_left_out_of_the_total(name, capsys):
    Path(name).write_bytes(b"id,text\n1,padded\0\n")
    assert main(["count", "my.model", name.split("/")[0]]) == 1
    assert "a NUL byte" in capsys.readouterr().err


def test_standard_input_as_json(tok, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    assert main(["count", "my.model", "--json"]) == 0
    count = len(tok.encode(TEXT))
    expected = {"files": [{"path": "-", "tokens": count}], "skipped": [], "total": count}
    assert json.loads(capsys.readouterr().out) == expected


@pytest.mark.parametrize("file", ["src/a.py", "r.jsonl"])
@pytest.mark.parametrize("flags", [[], ["--allowed-special=all"], ["--document=line"]])
def test_count_and_compare_agree_with_a_token_file(file, flags, capsys):
    assert main(["encode", "my.model", file, "-o", "t.bin", *flags]) == 0
    written = Path("t.bin").stat().st_size // 2
    assert main(["count", "my.model", file, "--json", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["total"] == written
    assert main(["compare", "my.model", "--on", file, "--json", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["results"][0]["tokens"] == written


def test_compare_allows_a_special_token_in_the_models_that_have_it(tok, capsys):
    tok.with_special_tokens(["return"]).save("other.model")
    compare = ["compare", "my.model", "other.model", "--on", "src/a.py", "--json"]
    assert main([*compare, "--allowed-special=return"]) == 0
    plain, allowed = (row["tokens"] for row in json.loads(capsys.readouterr().out)["results"])
    assert plain == len(tok.encode(TEXT))
    assert allowed == len(bpecore.load("other.model").encode(TEXT, allowed_special=["return"]))
    assert main([*compare, "--allowed-special=<|typo|>"]) == 1
    assert "<|typo|>" in capsys.readouterr().err
