"""The work that is timed. A process does one job, named in JSON, and prints its measurement.

Each job returns the seconds that it took for a unit of work, and a digest of its output. With
BENCH_LIMIT, in seconds for a unit, an alarm ends the process if the work takes longer.
"""

import json
import os
import signal
import sys
import time
import zlib
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from encoders import OPEN, Encoder, open_app_call
from trainers import TRAIN

T = TypeVar("T")
Measurement = dict[str, float]

THREADS = len(os.sched_getaffinity(0))
REFERENCES = ("sentencepiece", "tiktoken")
SAMPLE_BYTES = 1_500_000  # the references keep no cache, so this much shows their rate
LONG_RUN_BATCH = 16_000  # documents, which make about 64 MB
LEAST_LIMIT = 0.5  # seconds


def timed(work: Callable[[], T], units: float = 1) -> tuple[T, Measurement]:
    """Do the work; return its result, its seconds for each unit, and the peak memory so far."""
    if limit := float(os.environ.get("BENCH_LIMIT", 0)):
        allowed = max(limit * units, LEAST_LIMIT)
        print(json.dumps({"seconds": allowed / units}), flush=True)  # stands if the alarm comes
        signal.setitimer(signal.ITIMER_REAL, allowed)
    cpu, start = time.process_time(), time.perf_counter()
    result = work()
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    signal.alarm(0)
    with open("/proc/self/status") as status:
        kib = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    return result, {"seconds": seconds / units, "cpu": cpu / units, "peak": kib * 1024 / 1e6}


def digest(output: object) -> Measurement:
    return {"digest": zlib.crc32(json.dumps(output).encode())}


def megabytes(texts: list[str]) -> float:
    return sum(len(text.encode()) for text in texts) / 1e6


def sample_step(corpus: str) -> int:
    return max(1, os.path.getsize(corpus) // SAMPLE_BYTES)


def documents(corpus: str) -> list[str]:
    """Cut the corpus at the first line end after every 4,000 characters."""
    with open(corpus, encoding="utf-8", newline="\n") as file:
        return list(iter(lambda: file.read(4000) + file.readline(), ""))


def sampled_rows(tok: Encoder, result: object, step: int) -> list[list[int]]:
    return [row.tolist() if hasattr(row, "tolist") else row for row in tok.sample(result, step)]


def encode(library: str, model: str, path: str, corpus: str, warm: bool = False) -> Measurement:
    """With `warm`, it is a second pass over the corpus that is timed."""
    tok, step = OPEN[library](model, path, THREADS), sample_step(corpus)
    texts = documents(corpus)
    size = os.path.getsize(corpus) / 1e6
    if library in REFERENCES:
        texts, step = texts[::step], 1
        size = megabytes(texts)
    tok.batch(texts if warm else ["start", "threads"])
    result, cost = timed(lambda: tok.batch(texts), size)
    return cost | digest(sampled_rows(tok, result, step))


def long_run(library: str, model: str, path: str, corpus: str) -> Measurement:
    """One tokenizer takes the corpus in batches. Only those calls are timed."""
    os.environ["BENCH_LIMIT"] = "0"  # a limit is for one call
    tok, step = OPEN[library](model, path, THREADS), sample_step(corpus)
    seconds, sample = 0.0, []
    with open(corpus, encoding="utf-8", newline="\n") as file:
        remaining = iter(lambda: file.read(4000) + file.readline(), "")
        while texts := list(islice(remaining, LONG_RUN_BATCH)):
            result, cost = timed(lambda: tok.batch(texts))
            seconds += cost["seconds"]
            sample += sampled_rows(tok, result, step)
            del result
    return {"seconds": seconds / (os.path.getsize(corpus) / 1e6), "peak": cost["peak"]} | digest(
        sample
    )


def call(library: str, model: str, path: str, corpus: str) -> Measurement:
    one = OPEN[library](model, path, THREADS).encode
    lines = Path(corpus).read_text("utf-8").split("\n")
    lines = [line[:100] for line in lines if len(line) > 20][:100_000]
    one("lazy imports")
    _, cost = timed(lambda: sum(map(len, map(one, lines))), len(lines))
    return cost | digest(list(map(one, lines[::50])))


def decode(library: str, model: str, path: str, corpus: str, ids: str) -> Measurement:
    tok, rows = OPEN[library](model, path, THREADS), json.loads(Path(ids).read_bytes())
    tok.decode(tok.encode("lazy imports"))
    texts, cost = timed(lambda: list(map(tok.decode, rows)), os.path.getsize(corpus) / 1e6)
    return cost | digest(texts)


def app_call(library: str, name: str, path: str, corpus: str, ids: str) -> Measurement:
    one, texts = open_app_call(library, name, path), documents(corpus)
    if name in ("offsets", "batch"):
        one("lazy imports" if name == "offsets" else ["lazy imports"])
    if name == "offsets":  # libraries count in different units, so only the tokens are counted
        counts, cost = timed(lambda: [len(one(text)) for text in texts], megabytes(texts))
        return cost | digest(counts)
    if name == "batch":
        lines = [line[:100] for line in "".join(texts).split("\n") if len(line) > 20]
        inputs = [lines[at : at + 8] for at in range(0, len(lines), 8)]
    else:
        inputs = json.loads(Path(ids).read_bytes())
    results, cost = timed(lambda: list(map(one, inputs)), len(inputs))
    return cost | digest("".join(filter(None, results)) if name == "stream" else results)


def start(library: str, model: str, path: str) -> Measurement:
    ids, cost = timed(lambda: OPEN[library](model, path, THREADS).encode("Hello, world!"))
    return cost | digest(ids)


def train(library: str, mode: str, corpus: str, size: int) -> Measurement:
    result, cost = timed(lambda: TRAIN[library](mode, corpus, size, THREADS))
    return cost | digest(result)


def token_file(library: str, path: str, source: str, output: str, size: float) -> Measurement:
    """`size` is the MB of text in `source`."""
    import pyarrow.parquet  # noqa: F401 (imports are not timed)

    if library == "bpecore":
        from bpecore import encode_files

        tok = load(path)
        _, cost = timed(lambda: encode_files(tok, source, output, threads=THREADS), size)
    else:
        import awkward
        import gigatoken

        tok = gigatoken.Tokenizer.from_tiktoken(path, "cl100k")
        is_table = source.endswith(".parquet")
        kind = gigatoken.ParquetFileSource if is_table else gigatoken.JsonlFileSource

        def work() -> None:
            ids = awkward.to_numpy(awkward.flatten(tok.encode_files(kind([source]))))
            ids.astype("uint32", copy=False).tofile(output)

        _, cost = timed(work, size)
    written = Path(output).read_bytes()
    os.remove(output)
    return cost | {"digest": zlib.crc32(written)}


def dropin(library: str, path: str, corpus: str, unit: str, batched: bool) -> Measurement:
    module = import_module("bpecore.sentencepiece" if library == "bpecore" else library)
    tok, step = module.SentencePieceProcessor(model_file=path), sample_step(corpus)
    texts = (
        documents(corpus) if unit == "documents" else Path(corpus).read_text("utf-8").split("\n")
    )
    if library in REFERENCES:
        texts, step = texts[::step], 1

    def work() -> list[list[int]]:
        sample = []
        for at in range(0, len(texts), 1000):
            some = texts[at : at + 1000]
            rows = tok.encode(some, num_threads=1) if batched else list(map(tok.encode, some))
            sample += rows[-at % step :: step]
        return sample

    sample, cost = timed(work, megabytes(texts))
    return cost | digest(sample)


def tiktoken_dropin(library: str, path: str, pattern: str, corpus: str, size: int) -> Measurement:
    module = import_module("bpecore.tiktoken" if library == "bpecore" else library)
    encode = module.Encoding(
        "local",
        pat_str=pattern,
        mergeable_ranks=import_module("bpecore.tiktoken.load").load_tiktoken_bpe(path),
        special_tokens=load(path).special_tokens,
    ).encode
    lines = Path(corpus).read_text("utf-8").split("\n")
    lines = [line[:size] for line in lines if len(line) > 20][:100_000]
    encode("lazy imports")
    _, cost = timed(lambda: sum(map(len, map(encode, lines))), len(lines))
    return cost | digest(list(map(encode, lines[::50])))


def in_transformers(library: str, folder: str, corpus: str, use: str) -> Measurement:
    if library == "fastokens":
        import_module(library).patch_transformers()
    tok = import_module("transformers").AutoTokenizer.from_pretrained(folder)
    if library == "bpecore":
        tok = import_module("bpecore.transformers").accelerate(tok)
    if library == "gigatoken":
        tok = import_module(library).Tokenizer(tok).as_hf()
    tok(["lazy imports"])
    texts = documents(corpus)
    if use == "call":
        lines = Path(corpus).read_text("utf-8").split("\n")
        texts = [line[:100] for line in lines if len(line) > 20][:30_000]
        _, cost = timed(
            lambda: sum(len(tok(line)["input_ids"]) for line in texts), megabytes(texts)
        )
        return cost | digest([tok(line)["input_ids"] for line in texts[::50]])
    if use == "map":
        datasets = import_module("datasets")
        datasets.disable_progress_bars()
        rows = datasets.Dataset.from_dict({"text": texts})
        work = partial(rows.map, lambda batch: tok(batch["text"]), batched=True)
        done, cost = timed(work, megabytes(texts))
        return cost | digest(done[::50]["input_ids"])
    batches = [texts[at : at + 1000] for at in range(0, len(texts), 1000)]
    samples, cost = timed(lambda: [tok(b)["input_ids"][::50] for b in batches], megabytes(texts))
    return cost | digest(samples)


# The jobs below have no peer.


def load(path: str) -> Any:
    import bpecore

    return bpecore.load(path)


def one_text(path: str, corpus: str) -> Measurement:
    tok, text = load(path), Path(corpus).read_text("utf-8")
    ids, cost = timed(lambda: tok.encode(text))
    if tok.decode(ids) != text:
        sys.exit("the ids do not decode to the text")
    return cost | digest(len(ids))


def in_chunks(path: str, corpus: str, spaces: bool, cut: bool) -> Measurement:
    tok, text = load(path), Path(corpus).read_text("utf-8")
    if not spaces:
        text = "".join(text.split())
    tok.chunk("lazy imports é" * 9, 9)
    work = partial(tok.chunk, text, 512) if cut else partial(tok.encode, text)
    result, cost = timed(work, megabytes([text]))
    if cut and "".join(result) != text:
        sys.exit("the chunks do not join to the text")
    return cost | digest(len(result))


def to_file(path: str, corpus: str, output: str) -> Measurement:
    from bpecore import encode_files

    tok = load(path)
    done, cost = timed(lambda: encode_files(tok, corpus, output, threads=THREADS))
    os.remove(output)
    return cost | digest(done.tokens)


def stage(corpus: str, output: str, base: str | None = None, **options: Any) -> Measurement:
    from bpecore import train

    options |= {"mode": "byte", "document": "line", "base": base and load(base)}
    tok, cost = timed(lambda: train(corpus, threads=THREADS, **options))
    tok.save(output)
    return cost | digest(tok.merges)


if __name__ == "__main__":
    task = json.loads(sys.argv[1])
    print(json.dumps(globals()[task.pop("job")](**task)), flush=True)
    os._exit(0)  # some libraries take long to free their tables
