"""The memory and the speed of work on files: token files, training, and the report."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path

import corpora
import models
import page
from bench import Bench, Result, Task
from jobs import documents

import bpecore

Row = tuple[str, str, str]  # what is measured, the result and the aim


def to_file(bench: Bench, model: str, corpus: Path, cores: int) -> Task:
    task = {"job": "to_file", "path": models.path(model), "corpus": corpus, "cores": cores}
    return task | {"output": bench.folder / "tokens.bin"}


def train(mode: str, corpus: Path, size: int, cores: int) -> Task:
    task = {"job": "train", "library": "bpecore", "mode": mode}
    return task | {"corpus": corpus, "size": size, "cores": cores}


def peaks(large: Result, small: Result) -> str:
    ratio = large["peak"] / small["peak"]
    return f"{large['peak']:.0f} MB against {small['peak']:.0f} MB: {ratio:.2f}x"


def rates(one: Result, other: Result) -> str:
    ratio = other["seconds"] / one["seconds"]
    return f"{page.rate(one)} MB/s against {page.rate(other)} MB/s: {ratio:.2f}x"


def memory(bench: Bench) -> Iterator[Row]:
    inputs = [bench.corpus("english", size) for size in (5e9, 5e8)]
    large, small = bench.repeat(*(to_file(bench, "cl100k", path, 2) for path in inputs), runs=1)
    inputs[0].unlink()
    level = large["peak"] < min(300, 1.2 * small["peak"])
    figure = page.verdict(peaks(large, small), level)
    yield "Peak memory, encoding 5 GB against 500 MB", figure, "under 300 MB, and 1.2x or less"
    inputs = [bench.corpus("english"), bench.folder / "tenfold.txt"]
    corpora.resize(inputs[0], 10 * inputs[0].stat().st_size, inputs[1])
    for mode in ("codepoint", "byte"):
        tasks = (train(mode, path, bench.vocab_size, 2) for path in inputs)
        one, ten = bench.repeat(*tasks, runs=1)
        figure = page.verdict(peaks(ten, one), ten["peak"] <= 1.2 * one["peak"])
        yield f"Peak memory, {mode} training on ten copies against one", figure, "1.2x or less"
    inputs[1].unlink()


def speed(bench: Bench) -> Iterator[Row]:
    corpus = bench.corpus("english")
    for model in ("Llama 2", "cl100k"):
        in_memory: Task = {"job": "encode", "library": "bpecore", "model": model}
        in_memory |= {"path": models.path(model), "corpus": corpus, "lines": model == "Llama 2"}
        file, batch = bench.repeat(to_file(bench, model, corpus, 1), in_memory)
        figure = page.verdict(rates(file, batch), batch["seconds"] >= 0.8 * file["seconds"])
        yield f"To a file against `encode_batch`, {model}, one core", figure, "0.8x or more"
    for model in ("Llama 2", "cl100k"):
        tasks = (to_file(bench, model, bench.corpus("english", 5e8), cores) for cores in (2, 1))
        two, one = bench.repeat(*tasks, agree=True)
        figure = page.verdict(rates(two, one), one["seconds"] >= 1.7 * two["seconds"])
        yield f"500 MB to a file, {model}, two cores against one", figure, "1.7x or more"


def costs(bench: Bench) -> Iterator[Row]:
    corpus, packed = bench.corpus("english"), bench.folder / "english.jsonl.gz"
    with gzip.open(packed, "wt", compresslevel=1) as file:
        file.writelines(json.dumps({"text": text}) + "\n" for text in documents(str(corpus)))
    text, jsonl, counting = bench.repeat(
        to_file(bench, "cl100k", corpus, 1),
        to_file(bench, "cl100k", packed, 1),
        train("byte", corpus, 256, 1),  # with no merge to learn, training is only counting
    )
    gigabytes = corpus.stat().st_size / 1e9
    for label, cpu in [
        ("Text to a token file", text["cpu"] * corpus.stat().st_size / 1e6),
        ("`.jsonl.gz` to a token file", jsonl["cpu"] * packed.stat().st_size / 1e6),
        ("Counting words for training", counting["cpu"]),
    ]:
        yield label, page.number(cpu / gigabytes), f"{cpu / gigabytes * 1000 / 3600:.1f}"


def large(bench: Bench) -> str:
    limits = page.table(["Measure", "Result", "Aim"], [*memory(bench), *speed(bench)])
    head = ["Cost", "CPU seconds per GB of text", "Core-hours for 1 TB, estimated"]
    return f"{limits}\n\n{page.table(head, list(costs(bench)))}"


def report(bench: Bench) -> str:
    corpus, output = bench.corpus("code"), bench.folder / "report.html"
    paths = {"Trained on this corpus": bench.folder / "code.model"}
    bpecore.train(corpus, vocab_size=bench.vocab_size).save(*paths.values())
    paths["Llama 2"], rows = models.path("Llama 2"), []
    for label, path in paths.items():
        task = {"job": "report", "path": path, "corpus": corpus, "output": output, "cores": 2}
        (result,) = bench.repeat(task, runs=1)
        size = output.stat().st_size / 1e6
        time = page.verdict(page.seconds(result), result["seconds"] < 30)
        rows.append([label, time, page.verdict(f"{size:.2f}", size < 2), f"{result['peak']:.0f}"])
    return page.table(["Model of 32,000 tokens", "Seconds", "Page, MB", "Peak memory, MB"], rows)
