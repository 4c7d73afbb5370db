"""`load` tells formats by content, and says what is wrong with anything else."""

import gzip
import hashlib
import json
import os
import subprocess
import sys

import hf_files as hf
import pytest
import small_files
from hypothesis import given
from hypothesis import strategies as st

import bpecore
from bpecore import ModelError
from bpecore.cli import main
from bpecore.formats.reading import _json_depth

FOLDERS = small_files.folders()
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:9e55\nsize 499723\n"
RESAVED = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "blank lines": lambda data: b"\n" + data + b"\n\n",
}


def write(folder, files):
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder / next(iter(files))


@pytest.mark.parametrize("format", FOLDERS)
def test_each_format_loads_however_it_was_saved(tmp_path, format):
    options = {"pattern": "gpt2"} if format == "ranks" else {}
    tok = bpecore.load(write(tmp_path, FOLDERS[format]), **options)
    assert tok.id_to_token(tok.encode("ab")[-1]) == "ab"
    for resave in RESAVED.values():
        path = write(tmp_path, {name: resave(data) for name, data in FOLDERS[format].items()})
        assert bpecore.load(path, **options).to_bytes() == tok.to_bytes()
    (tmp_path / "saved.json").write_bytes(tok.to_bytes())  # the name plays no part
    assert bpecore.load(tmp_path / "saved.json").to_bytes() == tok.to_bytes()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (POINTER, "git lfs pull"),
        (b"\n<!DOCTYPE html><title>404</title>", "HTML"),
        (b"Entry not found", "starts with b'Entry not found'"),
        (b'{"error": "Unauthorized"}', "no tokenizer.json"),
        (gzip.compress(b"a"), "gzip"),
        (b"[PAD]\n[unused0]\n", "WordPiece"),
        (b'{"model": {"vocab": [["a", 0.0]]}}', "Unigram model with no unk_id"),
        (b'{"model": {"vocab": {}, "max_input_chars_per_word": 100}}', "unk_token"),
        (FOLDERS["bytes"]["f"][:900], "truncated"),
        (b'{"a":' + b"[" * 100_000, "nested more than 64"),
        (b"\x0a\x0e\x0a\x05<unk>\x15", "truncated"),
    ],
    ids=range(12),
)
def test_other_files_are_refused_with_name_and_cause(tmp_path, data, cause):
    with pytest.raises(ModelError, match=f"tokenizer.model: .*{cause}"):
        bpecore.load(write(tmp_path, {"tokenizer.model": data}))


@given(
    st.recursive(st.text('[]{}"\\a'), lambda x: st.lists(x) | st.dictionaries(st.text('["\\'), x))
)
def test_json_depth_equals_the_obvious_recursion(value):
    def depth(value):
        items = value.values() if isinstance(value, dict) else value
        return 0 if isinstance(value, str) else 1 + max(map(depth, items), default=0)

    assert _json_depth(json.dumps(value).encode()) == depth(value)


def test_a_huge_file_is_refused_unread(tmp_path):
    os.truncate(write(tmp_path, {"weights": b""}), 1 << 30)
    with pytest.raises(ModelError, match="at most 256 MiB"):
        bpecore.load(tmp_path / "weights")


def test_folders(tmp_path):
    with pytest.raises(FileNotFoundError):
        bpecore.load(tmp_path / "missing")
    with pytest.raises(ModelError, match=r"holds no tokenizer\.json"):
        bpecore.load(tmp_path)
    write(tmp_path, {"a.model": FOLDERS["minbpe"]["f"]})
    assert bpecore.load(tmp_path).vocab_size == 259
    write(tmp_path, {"b.model": b""})
    with pytest.raises(ModelError, match=r"a\.model, b\.model"):
        bpecore.load(tmp_path)
    write(tmp_path, {"tokenizer.json": FOLDERS["codepoints"]["f"]})
    write(tmp_path, {"tokenizer_config.json": b'{"eos_token": "<x>"}'})
    tok = bpecore.load(tmp_path)
    assert tok.id_to_token(tok.eos_id) == "<x>"


def test_sha256():
    data = FOLDERS["minbpe"]["f"]
    digest = hashlib.sha256(data).hexdigest()
    assert bpecore.load(data, sha256=digest.upper()).vocab_size == 259
    with pytest.raises(ModelError, match=f"not {digest}"):
        bpecore.load(data[:-7], sha256=digest)
    with pytest.raises(ValueError, match="64 hexadecimal"):
        bpecore.load(data, sha256="")


def test_options_are_never_ignored():
    saved = bpecore.load(FOLDERS["minbpe"]["f"]).to_bytes()
    tok = bpecore.load(saved, pattern="[a]", special_tokens=["<t>"])
    assert tok.encode("ab<t>", allowed_special="all") == [97, 98, 259]
    with pytest.raises(ModelError, match="takes no pattern"):
        bpecore.load(FOLDERS["codepoints"]["f"], pattern="gpt2")


def test_a_model_file_loads_without_the_formats(tmp_path):
    bpecore.load(FOLDERS["tekken"]["f"]).save(tmp_path / "m")
    code = "import sys, bpecore; bpecore.load(sys.argv[1]); print('bpecore.formats' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "m"]).strip() == b"False"


def test_convert(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, FOLDERS["pair"])
    assert main(["convert", ".", "a.tiktoken"]) == 0
    assert "pattern (gpt2)" in capsys.readouterr().err
    assert main(["convert", "a.tiktoken", "out", "--to", "huggingface", "--pattern", "gpt2"]) == 0
    assert main(["convert", "out", "b.model"]) == 0
    assert bpecore.load("b.model").encode(hf.MIXED + "abc") == bpecore.load(".").encode(
        hf.MIXED + "abc"
    )
    assert main(["convert", "b.model", "what"]) == 1
    assert "add --to" in capsys.readouterr().err
    with pytest.raises(ValueError, match="unknown format 'hf'"):
        bpecore.load("b.model").export("x", "hf")


@pytest.mark.parametrize(
    ("path", "hint"),
    [
        ("Qwen/Qwen2.5-7B", "write hf://Qwen/Qwen2.5-7B"),
        ("bert-base-uncased", "write hf://bert-base-uncased"),
        ("gpt-4o", "write tiktoken://gpt-4o"),
        ("models/mine.model", "directory: 'models"),
    ],
)
def test_a_missing_path_that_looks_like_a_name_suggests_the_prefix(
    tmp_path, monkeypatch, path, hint
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FileNotFoundError, match=hint):
        bpecore.load(path)


@pytest.mark.parametrize("name", ["gpt2/tokenizer.json", "gpt2/vocab.json", "p50k_base.tiktoken"])
def test_opening_imports_no_writer_and_no_heavy_library(model_path, name):
    code = "import sys, bpecore; bpecore.load(sys.argv[1]).encode('a'); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code, model_path(name)], text=True)
    imported = {module.rpartition(".")[2] for module in output.split()}
    assert "registry" in imported
    assert not imported & {"writer", "writing", "folder", "stores", "readers", "regex", "filelock"}
