"""How speed follows corpus size, vocabulary size and threads, and how far it is from a copy."""

import corpora
import models
import page
import peers
from bench import CORES, Bench, Race


def encoding(bench: Bench, title: str, model: str, **arguments: object) -> Race:
    """Race the reference and gigatoken, the two peers that read a rank file."""
    entries = peers.tasks(bench, "encode", model)
    names = ("tiktoken", "gigatoken", "bpecore")
    return bench.race(title, {name: entries[name] | arguments for name in names})


def by_corpus_size(bench: Bench) -> str:
    encode, train = {}, {}
    for size in (1e5, 1e6, 1e7, corpora.path("english").stat().st_size):
        corpus = bench.corpus("english", size)
        label = f"{corpus.stat().st_size / 1e6:.2g} MB"
        encode[label] = encoding(bench, f"encode {label}", "GPT-2", corpus=corpus)
        if size >= 1e7:
            entries = peers.training("byte", corpus, bench.vocab_size, ["gigabpe"], cores=2)
            train[label] = bench.race(f"train {label}", entries)
    return "\n\n".join(
        [
            page.race_table("Corpus size: encode with GPT-2, MB/s", encode, page.rate),
            page.race_table("Corpus size: train, s", train, page.seconds),
        ]
    )


def by_vocab_size(bench: Bench) -> str:
    corpus, encode, train = bench.corpus("english", 3e7), {}, {}
    ranks, path = models.path("o200k").read_bytes().splitlines(True), bench.folder / "first.ranks"
    for size in (1_000, 8_000, 32_000, len(ranks)):
        path.write_bytes(b"".join(ranks[:size]))
        encode[f"{size:,}"] = encoding(bench, f"encode {size:,}", "o200k", corpus=corpus, path=path)
    for size in (bench.vocab_size // 8, bench.vocab_size, bench.vocab_size * 4):
        entries = peers.training("byte", corpus, size, ["gigabpe"], cores=2)
        train[f"{size:,}"] = bench.race(f"train {size:,}", entries)
    return "\n\n".join(
        [
            page.race_table("Vocabulary size: encode with o200k's first, MB/s", encode, page.rate),
            page.race_table("Vocabulary size: train, s", train, page.seconds),
        ]
    )


def by_threads(bench: Bench) -> str:
    counts = sorted({1, 2, len(CORES)} | {n for n in (4, 8, 16, 32) if n < len(CORES)})
    corpus, rows = bench.corpus("english"), []
    encode = peers.tasks(bench, "encode", "GPT-2", corpus=corpus)
    train = peers.training("byte", corpus, bench.vocab_size, ["gigabpe"], cores=1)
    for label, entries, names, unit in [
        ("encode with GPT-2, MB/s", encode, ("bpecore", "gigatoken"), page.rate),
        ("train, s", train, ("bpecore", "gigabpe"), page.seconds),
    ]:
        for name in names:
            tasks = (entries[name] | {"library": name, "cores": n} for n in counts)
            one, *more = bench.repeat(*tasks, agree=True)
            gains = (f"{unit(r)} ({one['seconds'] / r['seconds']:.2f}x)" for r in more)
            rows.append([f"{name}: {label}", unit(one), *gains])
    return page.table(["Threads", *map(str, counts)], rows)


def scaling(bench: Bench) -> str:
    return "\n\n".join(part(bench) for part in (by_corpus_size, by_vocab_size, by_threads))


def copy(bench: Bench) -> str:
    corpus, path = bench.corpus("english"), models.path("GPT-2")
    tasks = {
        "Copy into used memory": {"job": "copy", "fresh": False},
        "Copy into new memory": {"job": "copy", "fresh": True},
        "`decode_bytes` of an array": {"job": "from_array", "path": path},
        "`encode_batch`": {"job": "encode", "library": "bpecore", "model": "GPT-2", "path": path},
    }
    results = bench.repeat(*(task | {"corpus": corpus} for task in tasks.values()))
    rows = [
        [label, page.rate(r), *(f"{r['seconds'] / base['seconds']:.2f}x" for base in results[:2])]
        for label, r in zip(tasks, results, strict=True)
    ]
    return page.table(["One core", "MB/s", "Time against used", "Time against new"], rows)
