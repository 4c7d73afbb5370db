"""Inputs that are one huge word, or that no cache helps: their cost has to stay linear."""

import base64
import random
from collections.abc import Callable

import models
import page
from bench import Bench

MODELS = ("Llama 2", "GPT-2", "o200k")
HAN = [chr(code) for code in range(0x4E00, 0xA000)]

INPUTS: dict[str, Callable[[random.Random, int], str]] = {
    "one letter": lambda rng, size: "a" * size,
    "spaces": lambda rng, size: " " * size,
    "newlines": lambda rng, size: "\n" * size,
    "digits": lambda rng, size: "".join(rng.choices("0123456789", k=size)),
    "base64": lambda rng, size: base64.b64encode(rng.randbytes(size * 3 // 4)).decode(),
    "CJK": lambda rng, size: "".join(rng.choices(HAN, k=size // 3)),
}


def hard(bench: Bench) -> str:
    paths = [bench.folder / f"{model}.model" for model in MODELS]
    for model, path in zip(MODELS, paths, strict=True):
        models.load(model).save(path)
    texts, rows = {size: bench.folder / f"hard-{size}.txt" for size in (10**6, 10**7)}, []
    for name, make in INPUTS.items():
        for size, text in texts.items():
            text.write_text(make(random.Random(0), int(size * bench.scale)), "utf-8")
        cells, peaks = [], []
        for path in paths:
            tasks = ({"job": "one_text", "path": path, "corpus": text} for text in texts.values())
            small, large = bench.repeat(*tasks, runs=1)
            growth = large["seconds"] / small["seconds"]
            cells.append(f"{page.milliseconds(large)} ({growth:.0f}x)")
            peaks.append(large["peak"])
        rows.append([name, *cells, page.number(max(peaks))])
    return page.table(["ms for 10 MB (against 1 MB)", *MODELS, "Peak memory, MB"], rows)
