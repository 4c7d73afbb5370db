"""Writes this folder. Run it with commit 43305ba installed, from outside the repository.

What it stores is what users of that release have on their disks, so never run it with a later one.
"""

import argparse
import importlib
import os
import pickle
import runpy
import sys
from pathlib import Path

import bpecore
from bpecore import sentencepiece as spm
from bpecore import tiktoken

HERE = Path(__file__).resolve().parent
FIRST = runpy.run_path(str(HERE.parent / "9812e07" / "make.py"))
LINES, TEXTS = FIRST["LINES"], FIRST["TEXTS"]
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}<|end|>{% endfor %}"


def make_models():
    models = FIRST["make_models"]()
    config = {"eos_token": "<|end|>", "pad_token": "<|end|>", "chat_template": TEMPLATE}
    return {
        "steps": models["steps"],
        "regex": models["regex"],
        "compact": models["plain"].with_config(**config),
        "codepoint": models["codepoint"].with_config(**config),
    }


def make_pickles(models):
    tok = models["steps"]
    merges = []
    bpecore.train(texts=["abab"], vocab_size=258, mode="byte", on_merge=merges.append)
    options = {"document": "line", "allowed_special": "all"}
    bpecore.encode_files(tok, "corpus.txt", "lines.bin", **options)
    bpecore.encode_files(models["codepoint"], "corpus.txt", "default.bin")
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"he": 256}
    proto = models["codepoint"].to_bytes()
    return {
        "Tokenizer": tok,
        "Batch": tok.encode_batch(TEXTS),
        "Token": tok.tokenize(LINES[0])[1],
        "Healing": models["compact"].heal("The ferry ret"),
        "Healing-codepoint": models["codepoint"].heal("Th"),
        "Merge": merges[0],
        "TokenFiles": bpecore.encode_files(tok, "corpus.txt", "shards/", shard_size=100, **options),
        "SentencePieceProcessor": spm.SentencePieceProcessor(model_proto=proto, add_bos=True),
        "SentencePieceNormalizer": spm.SentencePieceNormalizer(norm_map=[("ﬁ", "fi")]),
        "Encoding": tiktoken.Encoding(
            "small", pat_str=r"\w+|\W", mergeable_ranks=ranks, special_tokens={"<|end|>": 257}
        ),
    }


def results_of(tok):
    ids = [tok.encode(text, allowed_special="all") for text in TEXTS]
    return {
        "texts": TEXTS,
        "ids": [tok.encode(text) for text in TEXTS],
        "ids_with_special": ids,
        "decoded": [tok.decode(row) for row in ids],
        "tokens": [tok.id_to_token(i) for i in range(tok.vocab_size)],
        "merges": tok.merges,
        "special_tokens": tok.special_tokens,
        "markers": [tok.bos_id, tok.eos_id],
        "config": dict(tok.config),
    }


def flags():
    found = {}
    for path in sorted(Path(bpecore.__file__).parent.glob("cli/[a-z]*.py")):
        parser = argparse.ArgumentParser()
        importlib.import_module(f"bpecore.cli.{path.stem}").add_arguments(parser)
        shown = [action for action in parser._actions if action.help != argparse.SUPPRESS]
        found[path.stem] = sorted(flag for action in shown for flag in action.option_strings)
    return found


def main():
    if not Path(bpecore.__file__).with_name("_hub.py").exists():
        sys.exit("this is not commit 43305ba")
    os.chdir(HERE)
    Path("corpus.txt").write_text("\n".join(LINES) + "\n", encoding="utf-8")
    models = make_models()
    for name, tok in models.items():
        tok.save(f"{name}.model", compact=name == "compact")
    FIRST["write_json"]("results.json", {name: results_of(tok) for name, tok in models.items()})
    Path("pickles").mkdir(exist_ok=True)
    for name, thing in make_pickles(models).items():
        Path("pickles", f"{name}.pickle").write_bytes(pickle.dumps(thing))
    FIRST["PUBLIC_MODULES"].append("bpecore.tiktoken")
    names = {"python": FIRST["python_names"](), "flags": flags(), "c": FIRST["c_header"]()}
    FIRST["write_json"]("names.json", names)


if __name__ == "__main__":
    main()
