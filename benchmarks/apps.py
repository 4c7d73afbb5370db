"""The calls that an app makes: offsets, streams, look-ups, small batches and chunks."""

import json

import models
import page
from bench import Bench
from jobs import documents

MODELS = ("GPT-2", "Qwen3")
TEXTS = ("english", "multilingual")
CALL_BYTES, MOST_IDS = 2e6, 200_000
# For each call: its title, its unit, and the peers that have it, the reference first
CALLS = {
    "offsets": ("Offsets, MB/s", page.rate, ["tokie", "iree"]),
    "stream": ("A stream's next id, µs", page.microseconds, ["tokenizers"]),
    "lookup": ("An id's spelling, µs", page.microseconds, ["tokenizers", "fastokens"]),
    "batch": ("Eight lines to lists, µs", page.microseconds, ["tokenizers", "tokie", "fastokens"]),
}
CHUNK_MODELS = ("Llama 2", "o200k", "Qwen3")
CHUNK_SIZES = (1e7, 1e8)


def apps(bench: Bench) -> str:
    races: dict[str, dict] = {call: {} for call in CALLS}
    ids = bench.folder / "ids.json"
    for model in MODELS:
        for text in TEXTS:
            corpus, label = bench.corpus(text, CALL_BYTES), f"{model}: {text}"
            all_ids = models.load(model).encode("".join(documents(str(corpus))))
            ids.write_text(json.dumps(all_ids[:MOST_IDS]))
            task = {"job": "app_call", "path": models.as_json(model), "corpus": corpus, "ids": ids}
            for call, (_, _, peers) in CALLS.items():
                tasks = dict.fromkeys([*peers, "bpecore"], task | {"name": call})
                races[call][label] = bench.race(f"{call}: {label}", tasks)
    tables = (page.race_table(title, races[call], unit) for call, (title, unit, _) in CALLS.items())
    return "\n\n".join(tables)


def chunks(bench: Bench) -> str:
    """`chunk` has no peer, so it is compared with `encode` of the same text."""
    paths = [bench.folder / f"{model}.model" for model in CHUNK_MODELS]
    for model, path in zip(CHUNK_MODELS, paths, strict=True):
        models.load(model).save(path)
    rows = []
    for text, spaces in (("english", True), ("english", False), ("cjk", False)):
        for size in CHUNK_SIZES:
            label, corpus = bench.sized(text, size)
            cells = []
            for path in paths:
                task = {"job": "in_chunks", "path": path, "corpus": corpus, "spaces": spaces}
                runs = 1 if size == max(CHUNK_SIZES) else None
                whole, parts = bench.repeat(task | {"cut": False}, task | {"cut": True}, runs=runs)
                cells.append(f"{parts['seconds'] / whole['seconds']:.1f}x ({page.rate(parts)})")
            rows.append([label if spaces else f"{label}, no whitespace", *cells])
    return page.table(["Time against `encode` (MB/s)", *CHUNK_MODELS], rows)
