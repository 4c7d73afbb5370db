"""No command destroys its input, or a file of another kind."""

import os
import shlex
import shutil
import struct
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import bpecore
from bpecore.cli import main

needs_links = pytest.mark.skipif(os.name != "posix", reason="the system has no symbolic links")


@pytest.fixture(scope="module")
def originals(prose, tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    tok = bpecore.train(texts=[prose[:20_000]], vocab_size=320, mode="byte", pattern="gpt2")
    tok.save(folder / "m.model")
    tok.export(folder / "g", "huggingface")
    tok.export(folder / "m.gguf", "gguf")
    data = (folder / "m.gguf").read_bytes()  # its header now counts one tensor
    (folder / "m.gguf").write_bytes(data[:8] + struct.pack("<Q", 1) + data[16:] + b"weights")
    (folder / "data").mkdir()
    texts = {"a.txt": "\n" + prose[:3000], "b.txt": prose[3000:6000], "data/c.txt": "text"}
    texts |= {"t.jinja": "{{ 1 }}", "x.vocab": "notes", "x.idx": "notes", "data/merges.txt": "mine"}
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8")
    (folder / "pytorch_model.bin").write_bytes(b"PK\x03\x04" + bytes(60))
    return folder


@pytest.fixture(autouse=True)
def files(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def run(line):
    """Run a command line, which may end in a redirection as in a shell."""
    words = shlex.split(line)
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        if words[-2] in ("<", ">>"):
            stream, mode = ("stdin", "r") if words[-2] == "<" else ("stdout", "a")
            patch.setattr(sys, stream, stack.enter_context(open(words[-1], mode)))
            del words[-2:]
        return main(words)


INPUT, KIND = "is also the input", "is not the kind of file being written"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("edit m.gguf m.gguf --chat-template t.jinja", "holds a model's weights"),
        ("train -o a.txt b.txt --vocab-size 300 --mode byte", KIND),
        ("train - -o a.txt --vocab-size 300 --mode byte < a.txt", INPUT),
        ("train a.txt -o x.model --vocab --vocab-size 400", KIND),
        ("train a.txt -o x.model --vocab-size 300 --mode byte --trace >> a.txt", INPUT),
        ("report m.model -o a.txt --on b.txt", KIND),
        ("report g/ --on b.txt -o g/tokenizer.json", KIND),
        ("report g/ --on b.txt -o g/tokenizer.json --json", KIND),
        ("edit m.model s.model --shrink 300 --on a.txt --id-map a.txt", INPUT),
        ("edit m.model s.model --shrink 300 --on a.txt --id-map m.model", KIND),
        ("edit m.model s.model --shrink 300 --id-map ./s.model", "would both be"),
        ("convert m.model a.txt --to tiktoken", KIND),
        ("convert m.model x.model --to minbpe", KIND),
        ("convert m.model data --to gpt2", KIND),
        ("encode m.model a.txt -o pytorch_model.bin", KIND),
        ("encode m.model a.txt -o x.bin --index megatron", KIND),
        ("encode m.model data >> data/c.txt", INPUT),
        ("encode m.model a.txt >> a.txt", INPUT),
        ("encode m.model a.txt >> m.model", INPUT),
        ("decode m.model b.txt >> b.txt", INPUT),
        ("compare m.model --on '*.txt' >> b.txt", INPUT),
    ],
)
def test_it_is_refused_and_nothing_changes(line, message, capsys):
    before = everything()
    assert run(line) == 1
    assert message in capsys.readouterr().err
    assert everything() == before


def test_a_new_file_in_the_corpus_cannot_be_standard_output(capsys):
    assert run("encode m.model data >> data/ids.txt") == 1
    assert INPUT in capsys.readouterr().err and Path("data/ids.txt").read_bytes() == b""


@pytest.mark.parametrize("link", [os.link, pytest.param(os.symlink, marks=needs_links)])
def test_a_link_does_not_hide_an_input(link, capsys):
    link("a.txt", "l.bin")
    before = everything()
    assert run("encode m.model a.txt -o l.bin") == run("encode m.model b.txt -o l.bin") == 1
    first, second = capsys.readouterr().err.splitlines()
    assert INPUT in first and KIND in second and everything() == before


@pytest.mark.parametrize("name", ["g/tokenizer.json", "new.json", "new.GGUF", "new.tiktoken"])
def test_a_model_is_not_saved_under_another_formats_name(name, capsys):
    before = everything()
    with pytest.raises(ValueError, match="another format's name"):
        bpecore.load("m.model").save(Path(name))
    assert run(f"train missing.txt -o {name} --vocab-size 300") == 1  # before the corpus is read
    assert "another format's name" in capsys.readouterr().err and everything() == before


def test_python_never_replaces_weights_either():
    os.rename("m.gguf", "blob")
    tok, before = bpecore.load("blob"), everything()
    for write in (tok.save, lambda path: tok.export(path, "gguf")):
        with pytest.raises(ValueError, match="holds a model's weights"):
            write("blob")
    assert everything() == before


@pytest.mark.parametrize(
    "line",
    [
        "train a.txt -o new.model --vocab-size 400 --vocab",
        "train a.txt -o m.model --base m.model --vocab-size 330 --no-hard-vocab-limit",
        "edit m.model m.model --config pad_token=null --compact",
        "edit g g --config model_max_length=9",
        "edit m.model new.model --shrink 300 --id-map ids.json",
        "convert m.model new.gguf",
        "convert m.model new.tiktoken",
        "convert m.model new.model --to minbpe",
        "convert m.model new --to gpt2",
        "report g --on a.txt -o g/report.html",
        "report g --on a.txt -o new.json --json",
        "encode m.model a.txt -o new.bin --index megatron",
        "encode m.model a.txt -o new.npy --dtype uint32",
    ],
)
def test_an_empty_file_and_one_of_the_same_kind_are_replaced(line):
    for name in ("new.model", "new.bin", "new.json"):
        Path(name).touch()
    assert run(line) == 0
    assert run(line) == 0


@needs_links
@pytest.mark.parametrize("model", ["rev1", "rev1/tokenizer.model"])
def test_an_edit_replaces_links_and_leaves_the_blobs(model):
    names = ["tokenizer.json", "tokenizer_config.json"] if model == "rev1" else ["tokenizer.model"]
    shutil.copy("m.model", "g/tokenizer.model")
    for revision in ("rev1", "rev2"):
        os.mkdir(revision)
        for name in names:
            os.symlink(f"../g/{name}", f"{revision}/{name}")
    before = everything()
    assert run(f"edit {model} {model} --add-special-token <|tool|>") == 0
    assert "<|tool|>" in bpecore.load("rev1").special_tokens
    changed = {path for path, data in everything().items() if data != before.get(path)}
    assert changed == {Path("rev1", name) for name in names}
