"""The sections in which bpecore meets every peer."""

import json
from pathlib import Path

import corpora
import models
import page
import tokie
from bench import Bench, Result, Task
from encoders import QUICKTOK_NAMES
from jobs import documents

TWO_MODELS = ("Llama 2", "o200k")  # one for each mode
SOME_MODELS = ("Llama 2", "o200k", "Qwen3")  # one for each kind of published file
MORE_MODELS = ("Llama 2", "GPT-2", "o200k", "Qwen3")
LONG_RUN_MODELS = ("GPT-2", "cl100k", "o200k", "Qwen3")
OTHER_TEXTS = {"code": 5e6, "multilingual": 1e7, "cjk": 5e6}
ENGLISH_BYTES, SHORT_BYTES = 4e7, 4e6

# The peers that tend to be fastest come first, so that the others are stopped sooner.
JSON_PEERS = ("gigatoken", "fastokens", "tokenizers", "snaptokens", "tokie", "iree")
LEADERS = JSON_PEERS[:3]
OTHER_ALGORITHMS = {  # for each model, its reference and then the peers that run it
    "T5": ["sentencepiece"],
    "XLM-R": ["tokenizers", "splintr", "tokie", "iree"],
    "BERT": ["tokenizers", "nanotoken", "splintr", "tokie", "iree"],
}
TRAINERS = {
    "codepoint": ["sentencepiece"],
    "byte": ["gigabpe", "gigatoken", "rustbpe", "ffbpe"],
    "unigram": ["sentencepiece"],
}


def reference(model: str) -> str:
    if model == "Llama 2":
        return "sentencepiece"
    return "tokenizers" if models.path(model).suffix == ".json" and model != "GPT-2" else "tiktoken"


def tasks(job: str, model: str, **arguments: object) -> dict[str, Task]:
    """Return the job for each library, the reference first."""
    paths = {reference(model): models.path(model)}
    paths |= dict.fromkeys(JSON_PEERS, models.as_json(model))
    if model != "Qwen3.5":  # the one published file that gigatoken cannot read
        paths["gigatoken"] = models.path(model)
    if model in QUICKTOK_NAMES:
        paths["quicktok"] = models.path(model)
    paths["bpecore"] = models.path(model)
    task = {"job": job, "model": model, **arguments}
    return {name: task | {"path": path} for name, path in paths.items()}


def among_leaders(model: str, **arguments: object) -> dict[str, Task]:
    """Return the job of encoding for fewer peers, since loading each takes most of a row's time."""
    entries = tasks("encode", model, **arguments)
    return {name: entries[name] for name in (reference(model), *LEADERS, "bpecore")}


def encode(bench: Bench) -> str:
    label, corpus = bench.sized("english", ENGLISH_BYTES)
    for model in models.BPE:
        if model in MORE_MODELS:
            bench.race(model, tasks("encode", model, corpus=corpus))
        else:
            bench.race(model, among_leaders(model, corpus=corpus))
    return page.race_table(f"MB/s: {label}", bench.races, page.rate)


def texts(bench: Bench) -> str:
    for name, size in OTHER_TEXTS.items():
        label, corpus = bench.sized(name, size)
        for model in TWO_MODELS:
            bench.race(f"{model}: {label}", among_leaders(model, corpus=corpus))
    return page.race_table("MB/s", bench.races, page.rate)


def threads(bench: Bench) -> str:
    label, corpus = bench.sized("english", ENGLISH_BYTES)
    for model in TWO_MODELS:
        bench.race(model, among_leaders(model, corpus=corpus, cores=2))
    return page.race_table(f"MB/s on two cores: {label}", bench.races, page.rate)


def long_runs(bench: Bench) -> str:
    """Only gigatoken keeps a cache that is large enough to gain from a long run."""
    label, corpus = bench.sized(corpora.LONG)
    for model in LONG_RUN_MODELS:
        entries = tasks("long_run", model, corpus=corpus)
        bench.race(f"{model}: {label}", {name: entries[name] for name in ("gigatoken", "bpecore")})
    return page.race_table("MB/s, and peak memory", bench.races, rate_and_memory)


def rate_and_memory(result: Result) -> str:
    return f"{page.rate(result)}, {page.number(result['peak'])} MB"


def warm(bench: Bench) -> str:
    for text in ("english", "multilingual"):
        label, corpus = bench.sized(text)
        for model in ("GPT-2", "o200k"):
            entries = tasks("encode", model, corpus=corpus, warm=True)
            names = ("gigatoken", "bpecore")
            bench.race(f"{model}: {label}", {name: entries[name] for name in names})
    return page.race_table("MB/s on a second pass", bench.races, page.rate)


def algorithms(bench: Bench) -> str:
    for text in ("english", "multilingual"):
        label, corpus = bench.sized(text, 8e6)
        for model, peers in OTHER_ALGORITHMS.items():
            task = {"job": "encode", "model": model, "path": models.path(model), "corpus": corpus}
            bench.race(f"{model}: {label}", dict.fromkeys([*peers, "bpecore"], task))
    return page.race_table("MB/s", bench.races, page.rate)


def call(bench: Bench) -> str:
    for model in MORE_MODELS:
        bench.race(model, tasks("call", model, corpus=bench.corpus("english", SHORT_BYTES)))
    return page.race_table("µs a call", bench.races, page.microseconds)


def decode(bench: Bench) -> str:
    corpus, ids = bench.corpus("english", SHORT_BYTES), bench.folder / "ids.json"
    for model in SOME_MODELS:
        ids.write_text(json.dumps(list(models.load(model).encode_batch(documents(str(corpus))))))
        bench.race(model, tasks("decode", model, corpus=corpus, ids=ids))
    return page.race_table("MB/s", bench.races, page.rate)


def start(bench: Bench) -> str:
    ours, tokies = bench.folder / "own.model", bench.folder / "own.tkz"
    for model in MORE_MODELS:
        models.load(model).save(ours)
        tokie.Tokenizer.from_json(str(models.as_json(model))).save(str(tokies))
        entries = tasks("start", model)
        entries["bpecore"]["path"], entries["tokie"]["path"] = ours, tokies
        bench.race(model, entries)
    return page.race_table("ms, from its own format", bench.races, page.milliseconds)


def open_json(bench: Bench) -> str:
    for model in models.BPE:
        if models.path(model).suffix == ".json":
            task = {"job": "start", "model": model, "path": models.path(model)}
            bench.race(model, dict.fromkeys(["tokenizers", *JSON_PEERS, "bpecore"], task))
    return page.race_table("ms, from the published tokenizer.json", bench.races, page.milliseconds)


def training(mode: str, corpus: Path, size: int, peers: list[str]) -> dict[str, Task]:
    task = {"job": "train", "mode": mode, "corpus": corpus, "size": size, "cores": 2}
    return dict.fromkeys([*peers, "bpecore"], task)


def training_cost(result: Result) -> str:
    peak = "" if result.fault else f", {page.number(result['peak'])} MB"
    return f"{page.seconds(result)} s{peak}"


def train(bench: Bench) -> str:
    tables = []
    for mode, peers in TRAINERS.items():
        # On more English, sentencepiece's Unigram would take minutes.
        english = bench.sized("english", 1e7 if mode == "unigram" else ENGLISH_BYTES)
        other = bench.sized("multilingual", 1e7)
        races = {}
        for (label, corpus), names in [(english, peers), (other, peers[:1])]:
            entries = training(mode, corpus, bench.vocab_size, names)
            races[label] = bench.race(f"{mode}: {label}", entries)
        tables.append(page.race_table(mode.title(), races, training_cost))
    return "\n\n".join(tables)
