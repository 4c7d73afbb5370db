"""Folders with side files, and what `transformers` makes of them."""

import json
import shutil
from pathlib import Path

import hf_files as hf
from transformers import AutoTokenizer

STOP = {"content": "<|stop|>", "special": True, "normalized": False}


def make(folder, main=None, **files):
    """Fill a folder. `main` is a file to copy. A keyword is a JSON file's stem."""
    folder.mkdir(parents=True, exist_ok=True)
    if main is not None:
        name = "tokenizer.model" if Path(main).suffix == ".model" else Path(main).name
        shutil.copyfile(main, folder / name)
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content), encoding="utf-8")
    return folder


def small(folder, family="gpt2", **files):
    """Make a folder around 800 tokens, followed by the special `<s>` and `</s>`."""
    return make(folder, tokenizer=hf.build(family), **files)


def copy(source, target):
    """Copy a folder that may be read-only, or may consist of links."""
    target.mkdir(parents=True)
    for file in Path(source).iterdir():
        shutil.copyfile(file, target / file.name)
    return target


def read(folder, name="tokenizer_config"):
    return json.loads((folder / f"{name}.json").read_bytes())


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def auto(folder):
    return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def roles(tok):
    """Return the ids of BOS, EOS, pad and unknown, of either library's tokenizer."""
    ending = "_id" if hasattr(tok, "with_config") else "_token_id"
    return [getattr(tok, role + ending) for role in ("bos", "eos", "pad", "unk")]


def assert_agree(tok, theirs, *texts):
    assert roles(tok) == roles(theirs)
    assert tok.vocab_size == len(theirs)
    for text in texts:
        assert tok.encode(text, allowed_special="all") == theirs.encode(
            text, add_special_tokens=False
        )
