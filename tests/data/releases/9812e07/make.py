"""Writes this folder. Run it with commit 9812e07 installed, from outside the repository.

What it stores is what users of that release have on their disks, so never run it with a later one.
"""

import argparse
import importlib
import inspect
import json
import os
import pickle
import re
import sys
import tempfile
from pathlib import Path

import bpecore
from bpecore import sentencepiece as spm
from bpecore.cli import _commands

HERE = Path(__file__).parent
LINES = [
    "The ferry leaves at 0745 and the ferry returns at 1930.",
    "Le café ouvre tôt, et le cafe\u0301 ferme tard.",
    "ﬁve ﬁne ferries，１２３４５ passengers 渡し船 渡し船",
    "  the harbour's\tlights <mask> <|end|> went out <br> again  ",
]
TEXTS = [*LINES, "", " ", "\n".join(LINES), "Unseen: Ångström ② 👍🏽 1234567<br>x <mask>y"]
PUBLIC_MODULES = ["bpecore", "bpecore.analysis", "bpecore.sentencepiece", "bpecore.testing"]


def edited(tok, edit):
    """Return `tok` as it loads after an edit to its tokenizer.json."""
    with tempfile.TemporaryDirectory() as folder:
        tok.export(folder, "huggingface")
        path = Path(folder, "tokenizer.json")
        content = json.loads(path.read_bytes())
        edit(content)
        path.write_text(json.dumps(content))
        return bpecore.load(path)


def split(regex):
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}


def add_steps(content):
    content["normalizer"] = {"type": "NFKC"}
    patterns = [r"\p{N}{1,3}", "[一-龥ぁ-ゟ]+", r" ?\p{L}+|\s+(?!\S)|\s+"]
    to_bytes = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
    steps = [*map(split, patterns), {**to_bytes, "trim_offsets": False}]
    content["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    first = max(token["id"] for token in content["added_tokens"]) + 1
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    content["added_tokens"] += [
        {**plain, "id": first, "content": "<mask>", "lstrip": True, "special": True},
        {**plain, "id": first + 1, "content": "<br>", "normalized": True, "rstrip": True},
    ]


def make_models():
    corpus = {"texts": LINES * 3, "special_tokens": ["<|end|>"]}
    plain = bpecore.train(**corpus, vocab_size=300, mode="byte", pattern="gpt2")
    return {
        "plain": plain,
        "steps": edited(plain, add_steps),
        "regex": bpecore.train(**corpus, vocab_size=290, mode="byte", pattern=r"\w+|\W"),
        "codepoint": bpecore.train(**corpus, vocab_size=340),
    }


def make_pickles(models):
    tok = models["steps"]
    merges = []
    bpecore.train(texts=["abab"], vocab_size=258, mode="byte", on_merge=merges.append)
    options = {"document": "line", "allowed_special": "all"}
    bpecore.encode_files(tok, "corpus.txt", "tokens.bin", **options)
    bpecore.encode_files(tok, "corpus.txt", "tokens.npy", **options)
    proto = models["codepoint"].to_bytes()
    return {
        "Tokenizer": tok,
        "Batch": tok.encode_batch(TEXTS),
        "Token": tok.tokenize(LINES[0])[1],
        "Healing": models["plain"].heal("The ferry ret"),
        "Healing-codepoint": models["codepoint"].heal("Th"),
        "Merge": merges[0],
        "TokenFiles": bpecore.encode_files(tok, "corpus.txt", "shards/", shard_size=100, **options),
        "ModelError": bpecore.ModelError("a model"),
        "CorpusError": bpecore.CorpusError("a corpus"),
        "SentencePieceProcessor": spm.SentencePieceProcessor(model_proto=proto, add_bos=True),
        "SentencePieceProcessor-empty": spm.SentencePieceProcessor(),
        "SentencePieceNormalizer": spm.SentencePieceNormalizer(norm_map=[("ﬁ", "fi")]),
        "SentencePieceTrainer": spm.SentencePieceTrainer(),
        "ThreadPool": spm.ThreadPool(3),
        "functions": [
            getattr(module, name)
            for module in map(importlib.import_module, PUBLIC_MODULES)
            for name in module.__all__
        ],
    }


def arguments(function):
    """Return a function's signature with no annotations or defaults, or None for other things."""
    if not (inspect.isfunction(function) or inspect.ismethod(function)) and not hasattr(
        function, "__text_signature__"
    ):
        return None
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    return [
        f"{p.name} {p.kind.name} {'required' if p.default is p.empty else 'optional'}"
        for p in parameters
        if p.name != "self"
    ]


def python_names():
    names = {}
    for module in map(importlib.import_module, PUBLIC_MODULES):
        for name in module.__all__:
            thing = getattr(module, name)
            names[f"{module.__name__}:{name}"] = arguments(thing)
            if not inspect.isclass(thing):
                continue
            ours = [owner for owner in thing.__mro__ if owner.__module__.startswith("bpecore")]
            members = {member for owner in ours for member in vars(owner)}
            members |= set(getattr(thing, "__dataclass_fields__", ()))
            for member in sorted(member for member in members if not member.startswith("_")):
                signature = arguments(getattr(thing, member, None))
                names[f"{module.__name__}:{name}.{member}"] = signature
    names["bpecore:StreamDecoder"] = None  # only `Tokenizer.stream_decoder` can call it
    return names


def flags():
    found = {}
    for command in _commands():
        parser = argparse.ArgumentParser()
        importlib.import_module(f"bpecore.cli.{command}").add_arguments(parser)
        shown = [action for action in parser._actions if action.help != argparse.SUPPRESS]
        found[command] = sorted(flag for action in shown for flag in action.option_strings)
    return found


def c_header():
    text = (Path(bpecore.__file__).parent.parent / "csrc/bpecore.h").read_text()
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    functions = re.findall(r"^\w[^;(){}#\n]*\bbpe_\w+\([^;]*\);", text, flags=re.MULTILINE)
    return {
        "functions": [" ".join(function.split()) for function in functions],
        "constants": {name: int(value) for name, value in re.findall(r"(BPE_\w+) = (-?\d+)", text)},
    }


def write_json(name, content):
    """Write one line for each key of each section, so that the file can be read and searched."""
    sections = []
    for title, section in content.items():
        lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in section.items()]
        sections.append(f" {json.dumps(title)}: {{\n" + ",\n".join(lines) + "\n }")
    Path(name).write_text("{\n" + ",\n".join(sections) + "\n}\n")


def main():
    if not Path(bpecore.__file__).with_name("_healing.py").exists():
        sys.exit("this is not commit 9812e07")
    os.chdir(HERE)
    Path("corpus.txt").write_text("\n".join(LINES) + "\n", encoding="utf-8")
    models = make_models()
    results = {}
    for name, tok in models.items():
        tok.save(f"{name}.model")
        ids = [tok.encode(text, allowed_special="all") for text in TEXTS]
        results[name] = {
            "texts": TEXTS,
            "ids": [tok.encode(text) for text in TEXTS],
            "ids_with_special": ids,
            "decoded": [tok.decode(row) for row in ids],
            "tokens": [tok.id_to_token(i) for i in range(tok.vocab_size)],
            "merges": tok.merges,
            "special_tokens": tok.special_tokens,
            "markers": [tok.bos_id, tok.eos_id],
        }
    write_json("results.json", results)
    Path("pickles").mkdir(exist_ok=True)
    for name, thing in make_pickles(models).items():
        Path("pickles", f"{name}.pickle").write_bytes(pickle.dumps(thing))
    write_json("names.json", {"python": python_names(), "flags": flags(), "c": c_header()})


if __name__ == "__main__":
    main()
