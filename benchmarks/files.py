"""The speed and the memory of work on files: token files and training."""

import gzip
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import corpora
import models
import page
import pyarrow.parquet
import zstandard
from bench import Bench
from jobs import documents

SHORT_RECORD = 200  # characters
IN_MEMORY = "/dev/shm"  # token files go here, so that no disk is timed
CORPUS_BYTES, COPIES = 5e7, 10


def records(texts: list[str]) -> list[dict[str, object]]:
    return [{"id": i, "text": text, "meta": {"source": "bench"}} for i, text in enumerate(texts)]


def json_lines(texts: list[str]) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records(texts)).encode()


def shards(texts: list[str], folder: Path) -> Iterator[tuple[str, Path]]:
    """Write the texts in each form that a dataset's shard takes."""
    lines = json_lines(texts)
    parts = [
        text[i : i + SHORT_RECORD] for text in texts for i in range(0, len(text), SHORT_RECORD)
    ]
    table = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist(records(texts)), table, row_group_size=1000
    )
    for label, name, data in [
        ("JSON Lines", "shard.jsonl", lines),
        (f"The same, {SHORT_RECORD} characters a record", "short.jsonl", json_lines(parts)),
        ("`.jsonl.gz`", "shard.jsonl.gz", gzip.compress(lines, 3)),
        ("`.jsonl.zst`", "shard.jsonl.zst", zstandard.compress(lines, 3)),
        ("Parquet", "shard.parquet", table.getvalue()),
    ]:
        (folder / name).write_bytes(data)
        yield label, folder / name


def file(bench: Bench) -> str:
    label, corpus = bench.sized("english")
    task = {"job": "token_file", "path": models.path("cl100k"), "cores": 2}
    task["size"] = corpus.stat().st_size / 1e6
    with tempfile.TemporaryDirectory(dir=IN_MEMORY) as folder:
        task["output"] = Path(folder, "tokens.bin")
        for form, source in shards(documents(str(corpus)), Path(folder)):
            bench.race(form, dict.fromkeys(("gigatoken", "bpecore"), task | {"source": source}))
            source.unlink()
    return page.race_table(f"MB/s of text: {label}", bench.races, page.rate)


def large(bench: Bench) -> str:
    once = bench.corpus("english", CORPUS_BYTES)
    often = corpora.resize(once, COPIES * once.stat().st_size, bench.folder / "copies.txt")
    training = {"job": "train", "library": "bpecore", "size": bench.vocab_size}
    jobs = {
        "Text to a token file": {
            "job": "to_file",
            "path": models.path("cl100k"),
            "output": bench.folder / "tokens.bin",
        },
        "Training, codepoint mode": training | {"mode": "codepoint"},
        "Training, byte mode": training | {"mode": "byte"},
    }
    gigabytes, rows = [path.stat().st_size / 1e9 for path in (once, often)], []
    for label, job in jobs.items():
        tasks = (job | {"corpus": path, "cores": 2} for path in (once, often))
        one, many = bench.repeat(*tasks, runs=1)
        cost = (many["cpu"] - one["cpu"]) / (gigabytes[1] - gigabytes[0])
        figures = (one["peak"], many["peak"], cost, cost * 1000 / 3600)
        rows.append([label, *map(page.number, figures)])
    often.unlink()
    peaks = [f"Peak MB on {size * 1000:.0f} MB" for size in gigabytes]
    head = ["Job", *peaks, "CPU seconds for each further GB", "Core-hours for 1 TB, estimated"]
    return page.table(head, rows)
