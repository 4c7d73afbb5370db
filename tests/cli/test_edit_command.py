"""`bpecore edit`."""

import json

import folders
import hf_files as hf
import pytest

import bpecore
from bpecore.cli import main


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders.small(tmp_path / "model", tokenizer_config={"eos_token": "</s>", "custom": 1})
    (tmp_path / "corpus.txt").write_text(hf.MIXED, encoding="utf-8")
    (tmp_path / "chat.jinja").write_bytes(b"\xef\xbb\xbfa\r\nb")


def test_every_edit_equals_its_call(tmp_path):
    command = """
        edit model new.model --add-token <tool> --add-special-token <pad> --rename </s> <end>
        --config pad_token=<pad> --config model_max_length=512 --config add_bos_token=True
        --chat-template chat.jinja --shrink 600 --on corpus.txt --id-map ids.json
    """
    assert main(command.split()) == 0
    old = bpecore.load("model")
    shrunk = old.shrink(600, on=["corpus.txt"])
    tok = shrunk.rename({"</s>": "<end>"}).with_special_tokens(["<pad>"]).with_tokens(["<tool>"])
    keys = {"pad_token": "<pad>", "model_max_length": 512, "add_bos_token": True}
    assert bpecore.load("new.model") == tok.with_config(**keys, chat_template="a\nb")
    ids = json.loads((tmp_path / "ids.json").read_text())
    assert {int(i): new for i, new in ids.items()} == shrunk.ids_from(old)


def test_a_template_that_is_not_text_is_named(tmp_path, capsys):
    (tmp_path / "chat.jinja").write_bytes(b"caf\xe9")
    assert main(["edit", "model", "new.model", "--chat-template", "chat.jinja"]) == 1
    assert "error: chat.jinja: " in capsys.readouterr().err


@pytest.mark.parametrize("command", ["convert", "edit --add-token <tool>"])
def test_an_export_with_other_ids_needs_the_flag(tmp_path, capsys, command):
    options = [*command.split(), "--pattern", "kimi", "model"]
    assert main([*options, "out.gguf"]) == 1
    assert "--inexact" in capsys.readouterr().err
    assert not (tmp_path / "out.gguf").exists()
    assert main([*options, "out.gguf", "--inexact"]) == 0
    assert "warning: llama.cpp gives other ids" in capsys.readouterr().err
    assert bpecore.load("out.gguf").eos_id == 801
    assert main([*options, "out.model", "--inexact"]) == 1


def test_a_folder_is_edited_in_place():
    assert main(["edit", "model", "model", "--add-token", "<tool>"]) == 0
    tok = bpecore.load("model")
    assert (tok.encode("<tool>"), tok.config["custom"]) == ([802], 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "name an edit"),
        ("--add-token a --on corpus.txt", "go with --shrink"),
        ("--shrink 600 --field body", "--field goes with --on"),
        ("--rename <x> <y>", "no special, added or placeholder token '<x>'"),
        ("--config eos_token=<x>", "not a token"),
        ("--chat-template missing.jinja", "No such file"),
    ],
)
def test_mistakes_are_one_line_and_write_nothing(tmp_path, capsys, options, cause):
    assert main(["edit", "model", "new.model", *options.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "new.model").exists()
