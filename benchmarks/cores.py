"""The share of `encode_files` that more cores cannot speed up, and the speed that it allows."""

import ctypes
import gzip
import json
import os
import subprocess
import time
from pathlib import Path

import models
import page
from bench import Bench, Result
from jobs import Measurement, digest, documents, timed

THREADS = 8  # enough that files are read at once; a share of CPU time needs no core for each
FILES = 8
COPIES = 2  # of the corpus, for several hundred samples in three runs
CORES = (16, 64)


def write_inputs(texts: list[str], folder: Path) -> dict[str, Path]:
    import pyarrow.parquet

    records = [{"id": i, "text": text, "meta": {"source": "bench"}} for i, text in enumerate(texts)]
    lines = [json.dumps(record).encode() + b"\n" for record in records]
    plain, table, packed = folder / "a.jsonl", folder / "a.parquet", folder / "packed"
    plain.write_bytes(b"".join(lines) * COPIES)
    rows = pyarrow.concat_tables([pyarrow.Table.from_pylist(records)] * COPIES)
    pyarrow.parquet.write_table(rows, table, row_group_size=1000)
    packed.mkdir(exist_ok=True)
    step = -(-len(lines) * COPIES // FILES)
    halves = [gzip.compress(b"".join(lines[i : i + step]), 1) for i in range(0, len(lines), step)]
    for number, data in enumerate(halves * COPIES):
        (packed / f"{number}.jsonl.gz").write_bytes(data)
    return {"JSON Lines": plain, "Parquet": table, "Eight `.jsonl.gz` files": packed}


def sampled(path: str, corpus: str, output: str, sampler: str) -> Measurement:
    """The job: encode, and return each kind of work as a share of the CPU time."""
    import pyarrow.parquet  # noqa: F401 (imports are not sampled)

    from bpecore import corpus as reading
    from bpecore import encode_files, load
    from bpecore.corpus.reader import Reader

    tok, library = load(path), ctypes.CDLL(sampler)
    writes, pwrite = [], os.pwrite

    def timed_pwrite(*arguments):
        start = time.thread_time()
        size = pwrite(*arguments)
        writes.append(time.thread_time() - start)
        return size

    os.pwrite = timed_pwrite
    library.start()
    done, cost = timed(lambda: encode_files(tok, corpus, output, threads=THREADS))
    library.stop()
    os.remove(output)
    caller, gil, parallel = (ctypes.c_long * 3).in_dll(library, "samples")
    samples = caller + gil + parallel
    work = Reader(reading.Reading(), None, lambda _: None).work(reading.find(corpus))
    _, only_reading = timed(lambda: sum(1 for _ in work))
    shares = {
        "caller": caller / samples,
        "gil": gil / samples,
        "writing": sum(writes) / cost["cpu"],
        "reading": only_reading["cpu"] / cost["cpu"],
    }
    return cost | shares | digest(done.tokens)


def speed_up(result: Result, cores: int, readers: int) -> float:
    """Amdahl's law, capped by the files that can be read at once and by writes to one file."""
    share = result["caller"] + result["gil"]
    amdahl = share + (1 - share) / cores
    return 1 / max(amdahl, result["reading"] / readers, result["writing"])


def serial(bench: Bench) -> str:
    sampler = bench.folder / "sampler.so"
    source = Path(__file__).with_name("sampler.c")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", sampler], check=True)
    corpus = bench.corpus("english")
    inputs = write_inputs(documents(str(corpus)), bench.folder)
    os.sync()
    job = {"job": "sampled", "path": models.path("cl100k"), "sampler": sampler, "cores": 2}
    job["output"] = bench.folder / "tokens.bin"
    results = bench.repeat(*(job | {"corpus": path} for path in inputs.values()), agree=True)
    rows = []
    for label, result, readers in zip(inputs, results, (1, max(CORES), FILES), strict=True):
        shares = [f"{result['caller'] + result['gil']:.0%}", f"{result['writing']:.0%}"]
        rate = COPIES * corpus.stat().st_size / 1e6 / result["cpu"]
        estimates = [page.number(rate * speed_up(result, n, readers)) for n in CORES]
        rows.append([label, *shares, *estimates])
    head = ["Input", "Serial", "Writing"]
    return page.table(head + [f"MB/s on {n} cores, estimated" for n in CORES], rows)
