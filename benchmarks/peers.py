"""The sections in which bpecore meets every peer: encode, call, decode, start and train."""

import json
from pathlib import Path

import corpora
import models
import page
import tokie
from bench import Bench, Race, Result, Task
from jobs import documents

import bpecore

JSON_ONLY = ("fastokens", "tokenizers", "tokie")
TRAINERS = {"codepoint": ["sentencepiece"], "byte": ["gigabpe", "gigatoken", "rustbpe", "ffbpe"]}


def tasks(bench: Bench, job: str, model: str, **arguments: object) -> dict[str, Task]:
    """Return the job for each library, the reference first."""
    reference = "sentencepiece" if model == "Llama 2" else "tiktoken"
    paths = dict.fromkeys((reference, "bpecore", "gigatoken"), models.path(model))
    paths |= dict.fromkeys(JSON_ONLY, models.as_json(model, bench.folder))
    task = {"job": job, "model": model, **arguments}
    return {name: task | {"path": path} for name, path in paths.items()}


def encode(bench: Bench) -> str:
    def race(model: str, corpus: str, cores: int) -> Race:
        entries = tasks(bench, "encode", model, corpus=bench.corpus(corpus), cores=cores)
        return bench.race(f"{model}, {corpus}" + ", two cores" * (cores - 1), entries)

    one = {f"{m}, {c}": race(m, c, 1) for m in models.PUBLISHED for c in corpora.NAMES}
    two = {f"{m}, english": race(m, "english", 2) for m in models.PUBLISHED}
    tables = {"MB/s, one core": one, "MB/s, two cores": two}
    return "\n\n".join(page.race_table(head, races, page.rate) for head, races in tables.items())


def call(bench: Bench) -> str:
    for model in models.PUBLISHED:
        bench.race(model, tasks(bench, "call", model, corpus=bench.corpus("english", 8e6)))
    return page.race_table("µs a call", bench.races, page.microseconds)


def decode(bench: Bench) -> str:
    corpus, ids = bench.corpus("english", 8e6), bench.folder / "ids.json"
    for model in models.PUBLISHED:
        batch = bpecore.load(models.path(model)).encode_batch(documents(str(corpus)))
        ids.write_text(json.dumps(list(batch)))
        bench.race(model, tasks(bench, "decode", model, corpus=corpus, ids=ids))
    return page.race_table("MB/s", bench.races, page.rate)


def start(bench: Bench) -> str:
    own, foreign = {}, {}
    for model in models.PUBLISHED:
        entries = tasks(bench, "start", model)
        if model != "Llama 2":
            home = "tokenizers" if model == "GPT-2" else "tiktoken"
            label = f"{model}, `{models.path(model).name}`"
            foreign[label] = bench.race(label, {name: entries[name] for name in (home, "bpecore")})
        ours, tokies = bench.folder / "own.model", bench.folder / "own.tkz"
        bpecore.load(models.path(model)).save(ours)
        tokie.Tokenizer.from_json(str(entries["tokie"]["path"])).save(str(tokies))
        entries["bpecore"]["path"], entries["tokie"]["path"] = ours, tokies
        own[model] = bench.race(model, entries)
    tables = {"ms, from its own format": own, "ms, from the published file": foreign}
    return "\n\n".join(page.race_table(*table, page.milliseconds) for table in tables.items())


def training(mode: str, corpus: Path, size: int, peers: list[str], cores: int) -> dict[str, Task]:
    task = {"job": "train", "mode": mode, "corpus": corpus, "size": size, "cores": cores}
    return dict.fromkeys([*peers, "bpecore"], task)


def training_cost(result: Result) -> str:
    peak = "" if result.fault else f", {result['peak']:,.0f} MB"
    return f"{page.seconds(result)} s{peak}"


def train(bench: Bench) -> str:
    tables, memory = [], []
    for mode, peers in TRAINERS.items():
        races, shares = {}, []
        for corpus in corpora.NAMES:
            entries = training(mode, bench.corpus(corpus), bench.vocab_size, peers, cores=2)
            race = races[corpus] = bench.race(f"{mode}, {corpus}", entries)
            shares.append(race.results["bpecore"]["peak"] / race.results[race.best]["peak"])
        tables.append(page.race_table(f"{mode.title()} mode", races, training_cost))
        memory.append([f"{mode.title()} mode", *(f"{share:.0%}" for share in shares)])
    head = ["Our peak memory, as a share of the fastest peer's", *corpora.NAMES]
    return "\n\n".join([*tables, page.table(head, memory)])
